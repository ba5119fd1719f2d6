package identity

import (
	"crypto"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
)

// DefaultAudience is the platform to which [Wallet.Approve] addresses an approval.
const DefaultAudience = "x509_san_dns:platform.example"

// A Wallet holds one person's PID and the key that it is bound to. It consents
// to whatever it is asked.
type Wallet struct {
	Person Person
	PID    Credential
	Key    crypto.Signer
	// Now is the wallet's clock, [time.Now] if nil.
	Now func() time.Time
}

// NewWallet returns a wallet with a new key and a PID issued to it.
func (p *Provider) NewWallet(person Person) (*Wallet, error) {
	key := NewKey()
	pid, err := p.Issue(person, key.Public())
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
}

// Approve signs m as the root of a chain, disclosing all of the PID's claims.
// It stands for the whole OpenID4VP exchange with a platform.
func (w *Wallet) Approve(m mandate.Mandate) (mandate.Root, error) {
	data, err := m.TransactionData()
	if err != nil {
		return mandate.Root{}, err
	}
	presentation, err := w.Present(Request{
		Claims:          slices.Collect(maps.Keys(w.PID.Disclosures)),
		Audience:        DefaultAudience,
		Nonce:           rand.Text(),
		TransactionData: []string{data},
	})
	if err != nil {
		return mandate.Root{}, err
	}
	return mandate.Root{TransactionData: data, Presentation: presentation}, nil
}
