// Package identity is a test PID provider and a test wallet. The cryptography
// is real and the people are invented: nobody's identity is ever checked.
//
// Start with [NewProvider], then [Provider.NewWallet] and [Wallet.Approve].
// The package signs with another JOSE library than the verifier checks with,
// so that a fault in one cannot hide the same fault in the other.
package identity

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/lestrrat-go/jwx/v4/jwk"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
)

// PIDType is the vct of a PID.
const PIDType = "urn:eudi:pid:1"

const lifetime = 365 * 24 * time.Hour

// A ProviderConfig describes a provider. Its zero value is usable.
type ProviderConfig struct {
	// Issuer is the provider's iss, https://pid.example by default.
	Issuer string
	// Key is a P-256 key. By default a new one is made.
	Key crypto.Signer
	// Certificates, leaf first, are sent as x5c.
	Certificates []*x509.Certificate
	// WithoutStatus issues PIDs that cannot be revoked, and so need no server.
	WithoutStatus bool
	// Now is the clock of the provider and its wallets, [time.Now] by default.
	Now func() time.Time
}

// A Provider issues PIDs to whoever asks. It is safe for concurrent use.
type Provider struct {
	config ProviderConfig
	signer signer
	list   *StatusList
}

// NewProvider returns a provider. Unless its PIDs have no status, serve it at
// [Provider.StatusURI].
func NewProvider(config ProviderConfig) (*Provider, error) {
	config.Issuer = cmp.Or(config.Issuer, "https://pid.example")
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Key == nil {
		config.Key = NewKey()
	}
	uri, err := url.JoinPath(config.Issuer, "status", "pid")
	if err != nil {
		return nil, fmt.Errorf("the issuer must be a URL: %w", err)
	}
	list := NewStatusList(uri, config.Key, config.Now)
	list.signer.certificates = config.Certificates
	return &Provider{config: config, signer: list.signer, list: list}, nil
}

// Issuer returns the provider's iss.
func (p *Provider) Issuer() string { return p.config.Issuer }

// PublicKey returns the key that checks the provider's PIDs and status list.
func (p *Provider) PublicKey() crypto.PublicKey { return p.config.Key.Public() }

// StatusURI returns where the provider's PIDs say that their status list is.
func (p *Provider) StatusURI() string { return p.list.uri }

// ServeHTTP answers with the status list, whatever the path.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.list.ServeHTTP(w, r) }

// A Person is what a PID says of its holder. Empty claims are left out.
type Person struct {
	GivenName  string `json:"given_name,omitempty"`
	FamilyName string `json:"family_name,omitempty"`
	Birthdate  string `json:"birthdate,omitempty"`
	Number     string `json:"personal_administrative_number,omitempty"`
	// Other holds any further claims, as JSON.
	Other map[string]jsontext.Value `json:"-"`
}

// A Credential is an SD-JWT VC as it was issued.
type Credential struct {
	// JWT is the part that the issuer signed.
	JWT string
	// Disclosures are keyed by claim name.
	Disclosures map[string]string
	// Status is nil if the credential cannot be revoked.
	Status *mandate.Status
	// Type is its vct.
	Type string

	inClear map[string]jsontext.Value
}

func (p Person) claims() (map[string]jsontext.Value, error) {
	claims, err := members(p)
	if err != nil {
		return nil, fmt.Errorf("the person: %w", err)
	}
	maps.Copy(claims, p.Other)
	return claims, nil
}

type confirmation struct {
	JWK jwk.Key `json:"jwk"`
}

// issue makes each claim disclosable, except those named inClear.
func (p *Provider) issue(vct string, claims map[string]jsontext.Value, inClear []string, holder crypto.PublicKey) (Credential, error) {
	holderJWK, err := jwk.PublicKeyOf(holder)
	if err != nil {
		return Credential{}, fmt.Errorf("the holder's key: %w", err)
	}
	credential := Credential{Type: vct, Disclosures: make(map[string]string, len(claims)), inClear: map[string]jsontext.Value{}}
	var digests []string
	for name, value := range claims {
		if slices.Contains(inClear, name) {
			credential.inClear[name] = value
			continue
		}
		text, err := json.Marshal([]any{rand.Text(), name, value})
		if err != nil {
			return Credential{}, fmt.Errorf("the claim %s: %w", name, err)
		}
		credential.Disclosures[name] = b64.Encode(text)
		digests = append(digests, b64.Hash(credential.Disclosures[name]))
	}
	// RFC 9901 section 4.2.4.1: the order must not tell which digest is which claim.
	slices.Sort(digests)
	if !p.config.WithoutStatus {
		credential.Status = p.list.Add()
	}
	now := p.config.Now()
	credential.JWT, err = p.signer.sign("dc+sd-jwt", struct {
		Issuer       string                    `json:"iss"`
		IssuedAt     int64                     `json:"iat"`
		Expires      int64                     `json:"exp"`
		Type         string                    `json:"vct"`
		Confirmation confirmation              `json:"cnf"`
		Status       *mandate.Status           `json:"status,omitzero"`
		Digests      []string                  `json:"_sd"`
		Algorithm    string                    `json:"_sd_alg"`
		InClear      map[string]jsontext.Value `json:",embed"`
	}{p.config.Issuer, now.Unix(), now.Add(lifetime).Unix(), vct, confirmation{holderJWK}, credential.Status, digests, "sha-256", credential.inClear})
	return credential, err
}

// Revoke marks a credential as revoked in the provider's status list.
func (p *Provider) Revoke(credential Credential) error {
	if credential.Status == nil {
		return errors.New("the credential was issued without a status list entry")
	}
	return p.list.Set(credential.Status, Revoked)
}
