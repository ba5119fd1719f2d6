package identity

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"slices"

	"github.com/procura/procura/mandate"
)

// SCAType is the vct of the test SCA attestations. Real banks each have their own.
const SCAType = "urn:procura:test:sca:1"

// IssueSCA acts as a bank, and puts an SCA attestation in w.
func (p *Provider) IssueSCA(w *Wallet) error {
	claims, err := w.Person.claims()
	if err != nil {
		return err
	}
	w.SCA, err = p.issue(SCAType, claims, nil, w.Key.Public())
	return err
}

// IssueRole acts as a company register, and puts in w an attestation that its
// person has a role at a legal person.
func (p *Provider) IssueRole(w *Wallet, role mandate.Representation) error {
	claims, err := members(role)
	if err != nil {
		return err
	}
	if claims["representative"], err = json.Marshal(w.Person); err != nil {
		return err
	}
	w.Role, err = p.issue(mandate.RepresentationType, claims, []string{"role", "powers"}, w.Key.Public())
	return err
}

func members[T any](value T) (claims map[string]jsontext.Value, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return claims, json.Unmarshal(text, &claims)
}

// ApproveEMandate is [Wallet.Approve] for a TS12 e-mandate.
func (w *Wallet) ApproveEMandate(m mandate.Mandate, form mandate.EMandate) (mandate.Root, error) {
	root, err := form.Root(&m)
	if err != nil {
		return mandate.Root{}, err
	}
	return w.complete(root)
}

// complete adds the presentations that root needs, with all their claims.
func (w *Wallet) complete(root mandate.Root) (mandate.Root, error) {
	approval, err := root.Approval()
	if err != nil {
		return mandate.Root{}, err
	}
	needed := []string{mandate.PIDCredential, approval.Credential}
	if approval.Principal != nil {
		needed = append(needed, mandate.RepresentationCredential)
	}
	claims := map[string][]string{}
	for _, id := range needed {
		claims[id] = slices.Collect(maps.Keys(w.credential(id).Disclosures))
	}
	request := Request{Audience: defaultAudience, Nonce: rand.Text(), TransactionData: []string{root.TransactionData}}
	presentations, err := w.presentEach(claims, approval.Credential, request)
	if err != nil {
		return mandate.Root{}, err
	}
	return root.With(presentations), nil
}

// credential returns what answers a DCQL query; the zero Credential if nothing does.
func (w *Wallet) credential(id string) Credential {
	return map[string]Credential{mandate.PIDCredential: w.PID, mandate.SCACredential: w.SCA, mandate.RepresentationCredential: w.Role}[id]
}

// presentEach presents the claims of several credentials, of which only the one
// called signer signs the transaction data.
func (w *Wallet) presentEach(claims map[string][]string, signer string, request Request) (_ map[string]string, err error) {
	presentations := make(map[string]string, len(claims))
	for id, names := range claims {
		credential, own := w.credential(id), request
		if credential.JWT == "" {
			return nil, errors.New("the wallet holds no " + id + " attestation")
		}
		if own.Claims = names; id != signer {
			own.TransactionData = nil
		}
		if presentations[id], err = w.present(credential, own); err != nil {
			return nil, err
		}
	}
	return presentations, nil
}

// authentication is what TS12 adds to the key binding of an SCA attestation.
type authentication struct {
	Code         string              `json:"jti,omitempty"`
	ResponseMode string              `json:"response_mode,omitempty"`
	Methods      []map[string]string `json:"amr,omitempty"`
}

// pretendToAuthenticate claims two factors. The test wallet checks neither.
func pretendToAuthenticate() authentication {
	return authentication{rand.Text(), "direct_post.jwt", []map[string]string{{"knowledge": "other"}, {"possession": "other"}}}
}
