package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/procura/procura/internal/yamlfile"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/platform"
)

// A Platform is the file of "procura platform".
type Platform struct {
	Service
	PublicURL string `json:"public_url"`
	// Signer signs requests to wallets, and Status the status lists.
	Signer         KeyPair  `json:"signer"`
	Status         KeyPair  `json:"status"`
	TokenFile      string   `json:"token_file"`
	AdminTokenFile string   `json:"admin_token_file"`
	ClientID       string   `json:"client_id"`
	Claims         []string `json:"claims"`
	WalletURL      string   `json:"wallet_url"`
}

// LoadPlatform reads a platform's file. It opens nothing that the file names.
func LoadPlatform(path string) (*Platform, error) {
	p := new(Platform)
	file, err := yamlfile.Read(path, p)
	if err != nil {
		return nil, err
	}
	// Not the gateway's names, so that both files can be in one folder.
	defaults := Service{
		Listen: "127.0.0.1:8443", Store: "platform-data",
		Audit: Audit{Dir: "platform-audit", Key: "platform-audit.pem"},
	}
	if err := p.complete(file, defaults); err != nil {
		return nil, err
	}
	switch {
	case !strings.HasPrefix(p.PublicURL, "https://"):
		return nil, file.Errorf("/public_url", "must be the https URL at which wallets and gateways reach the platform, such as https://platform.example")
	case isEmptyList(p.Claims):
		return nil, file.Errorf("/claims", "list at least one claim, or leave it out to ask for given_name and family_name")
	}
	return p, nil
}

// Open loads the keys and tokens that the file names. The caller adds the
// verifier, the store and the logs.
func (p *Platform) Open() (c platform.Config, err error) {
	c.PublicURL, c.WalletURL = p.PublicURL, p.WalletURL
	c.Wallet = wallet.Config{ClientID: p.ClientID, Claims: p.claims(), Types: p.types()}
	if c.Wallet.Key, err = p.Service.Signer("/signer/key", p.Signer.Key); err != nil {
		return c, err
	}
	if c.Wallet.Certificates, err = load(&p.Service, "/signer/certificate", p.Signer.Certificate, p.File.Path, keys.LoadCertificates); err != nil {
		return c, err
	}
	if c.StatusKey, err = p.Service.Signer("/status/key", p.Status.Key); err != nil {
		return c, err
	}
	if c.StatusCertificates, err = p.certificates("/status/certificate", p.Status.Certificate); err != nil {
		return c, err
	}
	if c.Token, err = p.token("/token_file", p.TokenFile); err != nil || p.AdminTokenFile == "" {
		return c, err
	}
	c.AdminToken, err = p.token("/admin_token_file", p.AdminTokenFile)
	return c, err
}

func (p *Platform) token(pointer, path string) (string, error) {
	token, err := p.Secret(pointer, path)
	if err == nil && token == "" {
		err = p.File.Errorf(pointer, `%s is empty; fill it with "openssl rand -hex 32"`, path)
	}
	return token, err
}

// claims adds those without which the platform would refuse every answer.
func (p *Platform) claims() []string {
	if p.Claims == nil {
		return slices.Concat(wallet.DefaultClaims(), p.Trust.RequiredClaims)
	}
	return slices.Concat(p.Claims, p.Trust.RequiredClaims)
}

// types are the PID types that some trusted issuer may give.
func (p *Platform) types() (types []string) {
	for _, issuer := range p.Trust.PID {
		if len(issuer.VCT) == 0 {
			types = append(types, verifier.PIDType)
		}
		types = append(types, issuer.VCT...)
	}
	return slices.Compact(slices.Sorted(slices.Values(types)))
}

// Locate gives a [*wallet.ConfigError] its file and line.
func (p *Platform) Locate(err error) error {
	fault, ok := errors.AsType[*wallet.ConfigError](err)
	if !ok {
		return err
	}
	return p.File.Errorf(map[string]string{
		"PublicURL": "/public_url", "WalletURL": "/wallet_url", "AdminToken": "/admin_token_file", "Status": "/status",
		"Key": "/signer/key", "Certificates": "/signer/certificate", "ClientID": "/client_id", "Claims": "/claims",
	}[fault.Field], "%w", err)
}
