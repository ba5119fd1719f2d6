package verifier

import (
	"strings"
	"time"
	"unicode/utf16"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/trust"
)

// EMandates are the settings for TS12 e-mandates. The zero value accepts those
// that are signed with the PID.
type EMandates struct {
	mandate.EMandatePolicy
	// SCA are the trusted issuers of SCA attestations. There is no usual vct, so
	// each source lists its own.
	SCA *trust.Issuers
	// IdentityClaims tie an attestation with another key than the PID's to the
	// same person, if each is equal in both.
	IdentityClaims []string
	// SameResponse accepts an attestation that nothing ties to the PID, if there
	// are no IdentityClaims. A platform can then combine two people's presentations.
	SameResponse bool
}

// A RootBinding says in which form, and with which credential, a root was signed.
type RootBinding struct {
	// Type is that of the transaction data, and Credential is "pid" or "sca".
	Type, Credential string

	// The rest is set for "sca". HolderBinding is what ties the attestation to
	// the PID: "cnf", "claims" or "same_response".
	SCAIssuer, HolderBinding string
	// AuthenticationCode is the key binding's jti.
	AuthenticationCode string
	// ResponseMode is how the wallet says that it answered. Only the platform
	// that asked can tell whether it is right.
	ResponseMode string
}

// RootBinding returns how the person signed the root.
func (g *Grant) RootBinding() RootBinding { return g.binding }

var scaKind = attestationKind("the SCA attestation")

func (e *EMandates) attest(g *Grant, pid *presented, approval *mandate.Approval, compact string, now time.Time) error {
	sca, err := scaKind.readAttestation(compact, e.SCA, pid, now)
	if err != nil {
		return err
	}
	if err := sca.approves(approval.Hash); err != nil {
		return err
	}
	code, _ := sca.binding.Get("jti").Str()
	mode, _ := sca.binding.Get("response_mode").Str()
	tie := sca.tieTo(pid, sca.claims, e.IdentityClaims)
	if tie == "" && e.SameResponse && len(e.IdentityClaims) == 0 && approval.Principal == nil {
		tie = tiedByResponse
	}
	switch length := len(utf16.Encode([]rune(code))); {
	case length < 16 || length > 256:
		return scaKind.refuse("its key binding must have a jti of 16 to 256 characters")
	case mode == "":
		return scaKind.refuse("its key binding must have a response_mode")
	case !twoFactors(sca.binding.Get("amr")):
		return scaKind.refuse("its key binding's amr must list at most 10 methods, from at least two of knowledge, possession and inherence")
	case tie == "":
		return scaKind.refuse(untied)
	}
	g.credentials = append(g.credentials, sca.credential)
	g.binding.SCAIssuer, g.binding.HolderBinding = sca.issuer, tie
	g.binding.AuthenticationCode, g.binding.ResponseMode = strings.Clone(code), strings.Clone(mode)
	return sca.checkRevocable()
}

// twoFactors reports whether amr states strong customer authentication.
func twoFactors(amr *jsontree.Node) bool {
	if !amr.Is(jsontree.Array) || len(amr.Children) > 10 {
		return false
	}
	factors := map[string]bool{}
	for _, method := range amr.Children {
		_, unknown := method.Unknown("knowledge", "possession", "inherence")
		if !method.Is(jsontree.Object) || unknown || len(method.Children) != 1 || !method.Children[0].Is(jsontree.String) {
			return false
		}
		factors[method.Children[0].Name] = true
	}
	return len(factors) >= 2
}
