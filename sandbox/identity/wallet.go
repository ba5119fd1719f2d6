package identity

import (
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
)

// defaultAudience is the platform to which [Wallet.Approve] addresses an approval.
const defaultAudience = "x509_san_dns:platform.example"

// A Wallet holds one person's PID and the key that it is bound to. It consents
// to whatever it is asked.
type Wallet struct {
	Person Person
	PID    Credential
	Key    crypto.Signer
	// SCA and Role are attestations for the same key, if any were issued.
	SCA, Role Credential
	// Now is the wallet's clock, [time.Now] if nil.
	Now func() time.Time
}

// NewWallet returns a wallet with a new key and a PID issued to it.
func (p *Provider) NewWallet(person Person) (*Wallet, error) {
	key := NewKey()
	claims, err := person.claims()
	if err != nil {
		return nil, err
	}
	pid, err := p.issue(PIDType, claims, nil, key.Public())
	if err != nil {
		return nil, err
	}
	return &Wallet{Person: person, PID: pid, Key: key, Now: p.config.Now}, nil
}

// A Request is what a platform asks a wallet to present.
type Request struct {
	// Claims names what to disclose.
	Claims   []string
	Audience string
	Nonce    string
	// TransactionData holds encoded entries, as OpenID4VP sends them.
	TransactionData []string
}

// Present returns the PID with the requested claims and a key binding JWT.
func (w *Wallet) Present(request Request) (string, error) { return w.present(w.PID, request) }

func (w *Wallet) present(credential Credential, request Request) (string, error) {
	presentation := credential.JWT + "~"
	for _, name := range slices.Compact(slices.Sorted(slices.Values(request.Claims))) {
		if credential.inClear[name] != nil {
			continue
		}
		disclosure, ok := credential.Disclosures[name]
		if !ok {
			return "", fmt.Errorf("the credential has no claim %q", name)
		}
		presentation += disclosure + "~"
	}
	claims := keyBinding{IssuedAt: w.now().Unix(), Audience: request.Audience, Nonce: request.Nonce, SDHash: b64.Hash(presentation)}
	for _, entry := range request.TransactionData {
		claims.Hashes, claims.HashAlgorithm = append(claims.Hashes, b64.Hash(entry)), "sha-256"
	}
	if credential.Type == SCAType {
		claims.authentication = pretendToAuthenticate()
	}
	token, err := signer{key: w.Key}.sign("kb+jwt", claims)
	if err != nil {
		return "", err
	}
	return presentation + token, nil
}

func (w *Wallet) now() time.Time {
	if w.Now == nil {
		return time.Now()
	}
	return w.Now()
}

type keyBinding struct {
	IssuedAt      int64    `json:"iat"`
	Audience      string   `json:"aud"`
	Nonce         string   `json:"nonce"`
	SDHash        string   `json:"sd_hash"`
	Hashes        []string `json:"transaction_data_hashes,omitempty"`
	HashAlgorithm string   `json:"transaction_data_hashes_alg,omitempty"`
	authentication
}

// Approve signs m as the root of a chain, disclosing all of the PID's claims and,
// for a legal person, the role's. It stands for the whole OpenID4VP exchange with a platform.
func (w *Wallet) Approve(m mandate.Mandate) (mandate.Root, error) {
	data, err := m.TransactionData()
	if err != nil {
		return mandate.Root{}, err
	}
	return w.complete(mandate.Root{TransactionData: data})
}
