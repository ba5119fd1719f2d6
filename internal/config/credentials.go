package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/procura/procura/gateway"
)

// Credentials are [gateway.Credentials] with files for their secrets.
type Credentials struct {
	TLS     *KeyPair          `json:"tls"`
	Headers map[string]Secret `json:"headers"`
	OAuth   *OAuth            `json:"oauth"`
}

// A Secret is the text in File, or else Value, after any Prefix and a space. Text
// in its place is its Value.
type Secret struct {
	Prefix string `json:"prefix"`
	File   string `json:"file"`
	Value  string `json:"value"`
}

// UnmarshalJSONFrom reads text or an object.
func (s *Secret) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	type members Secret
	if in.PeekKind() == '{' {
		return json.UnmarshalDecode(in, (*members)(s))
	}
	return json.UnmarshalDecode(in, &s.Value)
}

// OAuth is a [gateway.OAuth] whose secret may be in a file.
type OAuth struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	Secret       *Secret           `json:"secret"`
	SecretInBody bool              `json:"secret_in_body"`
	Scopes       []string          `json:"scopes"`
	Params       map[string]string `json:"params"`
}

// An Assertion is a [gateway.Assertion] with a reference to its key.
type Assertion struct {
	Key      string `json:"key"`
	Audience string `json:"audience"`
}

func (s *Service) openSecret(pointer string, secret Secret) (text string, err error) {
	switch text = strings.TrimSpace(secret.Value); {
	case (secret.File == "") == (text == ""):
		return "", s.File.Errorf(pointer, `write one of {file: secret.txt} and "${VARIABLE}"`)
	case secret.File != "":
		text, err = s.Secret(pointer+"/file", secret.File)
	}
	return strings.TrimSpace(strings.TrimSpace(secret.Prefix) + " " + text), err
}

// openCredentials loads the credentials of the service at pointer.
func (s *Service) openCredentials(pointer string, c Credentials) (opened gateway.Credentials, err error) {
	pointer += "/credentials"
	if c.TLS != nil {
		certificate, err := s.Certificate(pointer+"/tls", *c.TLS)
		if err != nil {
			return opened, err
		}
		opened.Certificate = &certificate
	}
	opened.Headers = make(map[string]string, len(c.Headers))
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if opened.Headers[name], err = s.openSecret(pointer+"/headers/"+name, c.Headers[name]); err != nil {
			return opened, err
		}
	}
	if o := c.OAuth; o != nil {
		opened.OAuth = &gateway.OAuth{TokenURL: o.TokenURL, ClientID: o.ClientID, SecretInBody: o.SecretInBody, Scopes: o.Scopes, Params: o.Params}
		if o.Secret != nil {
			opened.OAuth.Secret, err = s.openSecret(pointer+"/oauth/secret", *o.Secret)
		}
	}
	return opened, err
}

// clientTLS trusts only the roots in the tls_ca of the service at pointer, if it has one.
func (s *Service) clientTLS(pointer, path string) (*tls.Config, error) {
	config := new(tls.Config)
	roots, err := s.certificates(pointer+"/tls_ca", path)
	if roots != nil {
		config.RootCAs = x509.NewCertPool()
		for _, root := range roots {
			config.RootCAs.AddCert(root)
		}
	}
	return config, err
}

func (s *Service) openUpstream(pointer string, u Upstream) (opened gateway.Upstream, err error) {
	opened = gateway.Upstream{URL: u.URL, Timeout: u.Timeout}
	if opened.TLS, err = s.clientTLS(pointer, u.TLSCA); err != nil {
		return opened, err
	}
	if opened.Credentials, err = s.openCredentials(pointer, u.Credentials); err != nil || u.Assertion == nil {
		return opened, err
	}
	opened.Assertion = &gateway.Assertion{Audience: u.Assertion.Audience}
	opened.Assertion.Key, err = s.Signer(pointer+"/assertion/key", u.Assertion.Key)
	return opened, err
}
