package verifier

import (
	"crypto"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/sdjwt"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/trust"
)

// alwaysInClear are the claims that a holder must not be able to withhold.
var alwaysInClear = []string{"iss", "nbf", "exp", "iat", "cnf", "vct", "vct#integrity", "status"}

// A pid is what must be judged again on each call about a verified presentation.
type pid struct {
	signer *trust.Signer
	status *mandate.Status
	// holder is the thumbprint of the wallet's key.
	holder          string
	audience, nonce string
	expires         int64
	// The presentation is acceptable from notBefore and before notAfter, which
	// join the times of the credential and of its key binding, skew included.
	notBefore, notAfter float64
}

// A presentedPID is a pid with the claims that are needed only once.
type presentedPID struct {
	*pid
	issuer          string
	claims, binding *jsontree.Node
}

// current reports whether a fresh verification would still accept the PID.
func (p *pid) current(now time.Time) bool { return p.inTime(now) && p.signer.Current(now) == nil }

func (p *pid) inTime(now time.Time) bool {
	seconds := float64(now.Unix())
	return p.notBefore <= seconds && seconds < p.notAfter
}

func (v *Verifier) readPID(compact string, now time.Time) (*presentedPID, error) {
	presentation, err := sdjwt.Parse(compact)
	if err != nil {
		return nil, mandate.Malformed.RefuseAt(0, "the PID: %v", err)
	}
	issuer, _ := presentation.Signed.Get("iss").Str()
	if issuer == "" {
		return nil, mandate.Malformed.RefuseAt(0, "the PID must name its issuer in iss")
	}
	p := &presentedPID{pid: &pid{notAfter: math.Inf(1)}, issuer: strings.Clone(issuer)}
	p.signer, err = v.config.Issuers.Verify(p.issuer, presentation.Issuer, now)
	if errors.Is(err, trust.ErrSignature) {
		return nil, mandate.RootInvalid.RefuseAt(0, "the PID is not signed by its issuer").Because(err)
	}
	if err != nil {
		return nil, issuerRefusal(err)
	}
	if err := p.read(presentation, now); err != nil {
		code := mandate.RootInvalid
		if errors.Is(err, jsontree.ErrDuplicate) {
			code = mandate.Malformed
		}
		return nil, code.RefuseAt(0, "the PID: %v", err)
	}
	return p, nil
}

func issuerRefusal(err error) error {
	if errors.Is(err, trust.ErrUnavailable) {
		return mandate.StatusUnavailable.RefuseAt(0, "the PID provider's certificate cannot be checked now; sign the call again later").Because(err)
	}
	return mandate.PIDIssuerUntrusted.RefuseAt(0, "this service does not trust the PID's provider").Because(err)
}

func (p *presentedPID) read(presentation *sdjwt.Presentation, now time.Time) (err error) {
	if p.claims, err = presentation.Disclose(alwaysInClear...); err != nil {
		return err
	}
	holder, err := p.readCredential(presentation.Signed)
	if err != nil {
		return err
	}
	if p.binding, err = presentation.KeyBinding(holder); err != nil {
		return err
	}
	audience, hasAudience := p.binding.Get("aud").Str()
	nonce, _ := p.binding.Get("nonce").Str()
	if !hasAudience || nonce == "" || p.binding.Get("iat") == nil {
		return errors.New("its key binding must have aud, nonce and iat")
	}
	p.audience, p.nonce = strings.Clone(audience), strings.Clone(nonce)
	if !p.narrowWindow(presentation.Signed) || !p.narrowWindow(p.binding) {
		return errors.New("iat, nbf and exp must be numbers")
	}
	if !p.inTime(now) {
		return errors.New("it has expired, or it or its key binding is dated in the future")
	}
	return nil
}

// readCredential takes the issuer's statements from the signed payload alone.
func (p *pid) readCredential(signed *jsontree.Node) (holder crypto.PublicKey, err error) {
	if vct, _ := signed.Get("vct").Str(); !p.signer.AcceptsType(vct) {
		return nil, errors.New("its vct is not a type that this service accepts from its issuer")
	}
	expires, ok := signed.Get("exp").Float()
	if !ok {
		return nil, errors.New("it must have a numeric exp")
	}
	p.expires = int64(min(max(expires, 0), mandate.MaxAmount))

	if status := signed.Get("status"); status != nil {
		if p.status, err = mandate.ParseStatus(status.Append(nil)); err != nil {
			return nil, err
		}
	} else if !p.signer.WithoutStatus() {
		return nil, errors.New("it must have a status, so that it can be revoked")
	}

	jwk := signed.Get("cnf").Get("jwk")
	if jwk == nil {
		return nil, errors.New("it must have cnf.jwk")
	}
	if holder, err = jws.ParseJWK(jwk.Append(nil)); err != nil {
		return nil, err
	}
	p.holder, err = jws.Thumbprint(holder)
	return holder, err
}

// narrowWindow applies whichever of iat, nbf and exp a JWT has.
func (p *pid) narrowWindow(claims *jsontree.Node) bool {
	skew := mandate.Skew.Seconds()
	for _, name := range []string{"iat", "nbf", "exp"} {
		node := claims.Get(name)
		seconds, isNumber := node.Float()
		switch {
		case node == nil:
		case !isNumber:
			return false
		case name == "exp":
			p.notAfter = min(p.notAfter, seconds+skew)
		default:
			p.notBefore = max(p.notBefore, seconds-skew)
		}
	}
	return true
}

// approves refuses a key binding that does not cover the transaction data.
func (p *presentedPID) approves(hash string) error {
	// OpenID4VP spells the algorithm as a list in requests and as a string in
	// answers, and wallets mix the two up.
	algorithm := p.binding.Get("transaction_data_hashes_alg")
	listed := algorithm.Is(jsontree.Array) && len(algorithm.Children) == 1 && algorithm.Children[0].Equals("sha-256")
	if algorithm != nil && !algorithm.Is(jsontree.Null) && !algorithm.Equals("sha-256") && !listed {
		return mandate.TxDataMismatch.RefuseAt(0, "transaction_data_hashes_alg must be sha-256")
	}
	hashes := p.binding.Get("transaction_data_hashes")
	if !hashes.Is(jsontree.Array) || !slices.ContainsFunc(hashes.Children, func(n jsontree.Node) bool { return n.Equals(hash) }) {
		return mandate.TxDataMismatch.RefuseAt(0, "the wallet signed other transaction data than the chain holds")
	}
	return nil
}
