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

// A credentialKind is the PID or one of the attestations, with the code that each
// of its faults gets.
type credentialKind struct {
	name               string
	malformed, invalid mandate.Code
	// untrusted is for its issuer, and unverifiable for an outage of the
	// issuer's trust data.
	untrusted, unverifiable mandate.Code
	// badList is for a status list that fails its own checks.
	revoked, badList mandate.Code
}

var pidKind = &credentialKind{
	name: "the PID", malformed: mandate.Malformed, invalid: mandate.RootInvalid,
	untrusted: mandate.PIDIssuerUntrusted, unverifiable: mandate.StatusUnavailable,
	revoked: mandate.PIDRevoked, badList: mandate.StatusUntrusted,
}

func (k *credentialKind) refuse(format string, args ...any) error {
	return k.invalid.RefuseAt(0, k.name+": "+format, args...)
}

// A credential is what must be judged again on each call about a verified
// presentation.
type credential struct {
	kind   *credentialKind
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

// A presented is a credential with the claims that are needed only once.
type presented struct {
	*credential
	issuer                  string
	signed, claims, binding *jsontree.Node
}

// current reports whether a fresh verification would still accept the credential.
func (c *credential) current(now time.Time) bool {
	return c.inTime(now) && c.signer.Current(now) == nil
}

func (c *credential) inTime(now time.Time) bool {
	seconds := float64(now.Unix())
	return c.notBefore <= seconds && seconds < c.notAfter
}

func (v *Verifier) readPID(compact string, now time.Time) (*presented, error) {
	presentation, err := sdjwt.Parse(compact)
	if err != nil {
		return nil, mandate.Malformed.RefuseAt(0, "the PID: %v", err)
	}
	p, err := pidKind.verify(presentation, v.config.Issuers, now)
	if err != nil {
		return nil, err
	}
	return p, p.checkRevocable()
}

func (k *credentialKind) verify(presentation *sdjwt.Presentation, issuers *trust.Issuers, now time.Time) (_ *presented, err error) {
	issuer, _ := presentation.Signed.Get("iss").Str()
	if issuer == "" {
		return nil, k.malformed.RefuseAt(0, "%s must name its issuer in iss", k.name)
	}
	p := &presented{credential: &credential{kind: k, notAfter: math.Inf(1)}, issuer: strings.Clone(issuer), signed: presentation.Signed}
	p.signer, err = issuers.Verify(p.issuer, presentation.Issuer, now)
	if errors.Is(err, trust.ErrSignature) {
		return nil, k.invalid.RefuseAt(0, "%s is not signed by its issuer", k.name).Because(err)
	}
	if err != nil {
		return nil, k.issuerRefusal(err)
	}
	if err := p.read(presentation, now); err != nil {
		code := k.invalid
		if errors.Is(err, jsontree.ErrDuplicate) {
			code = k.malformed
		}
		return nil, code.RefuseAt(0, "%s: %v", k.name, err)
	}
	return p, nil
}

func (k *credentialKind) issuerRefusal(err error) error {
	if errors.Is(err, trust.ErrUnavailable) {
		return k.unverifiable.RefuseAt(0, "the certificate of %s's provider cannot be checked now; sign the call again later", k.name).Because(err)
	}
	return k.untrusted.RefuseAt(0, "this service does not trust %s's provider", k.name).Because(err)
}

func (c *credential) checkRevocable() error {
	if c.status == nil && !c.signer.WithoutStatus() {
		return c.kind.refuse("it must have a status, so that it can be revoked")
	}
	return nil
}

func (p *presented) read(presentation *sdjwt.Presentation, now time.Time) (err error) {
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
func (c *credential) readCredential(signed *jsontree.Node) (holder crypto.PublicKey, err error) {
	if vct, _ := signed.Get("vct").Str(); !c.signer.AcceptsType(vct) {
		return nil, errors.New("its vct is not a type that this service accepts from its issuer")
	}
	expires, ok := signed.Get("exp").Float()
	if !ok {
		return nil, errors.New("it must have a numeric exp")
	}
	c.expires = int64(min(max(expires, 0), mandate.MaxAmount))

	if status := signed.Get("status"); status != nil {
		if c.status, err = mandate.ParseStatus(status.Append(nil)); err != nil {
			return nil, err
		}
	}

	jwk := signed.Get("cnf").Get("jwk")
	if jwk == nil {
		return nil, errors.New("it must have cnf.jwk")
	}
	holder, c.holder, err = jws.ReadJWK(jwk)
	return holder, err
}

// narrowWindow applies whichever of iat, nbf and exp a JWT has.
func (c *credential) narrowWindow(claims *jsontree.Node) bool {
	skew := mandate.Skew.Seconds()
	for _, name := range []string{"iat", "nbf", "exp"} {
		node := claims.Get(name)
		seconds, isNumber := node.Float()
		switch {
		case node == nil:
		case !isNumber:
			return false
		case name == "exp":
			c.notAfter = min(c.notAfter, seconds+skew)
		default:
			c.notBefore = max(c.notBefore, seconds-skew)
		}
	}
	return true
}

// approves refuses a key binding that does not cover the transaction data.
func (p *presented) approves(hash string) error {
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
