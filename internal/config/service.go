// Package config defines the YAML files of the gateway and the platform, and
// loads the keys and secrets that they name. Every error it returns gives the
// file, the line and the fix.
package config

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/internal/yamlfile"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate/binding"
)

// A Service holds the settings that the gateway and the platform share.
type Service struct {
	Listener
	// Store is a folder, or the URL of Redis or Postgres.
	Store      string     `json:"store"`
	Audit      Audit      `json:"audit"`
	Trust      Trust      `json:"trust"`
	Extensions Extensions `json:"extensions"`

	// File is where the settings came from.
	File *yamlfile.File `json:"-"`
}

// A Listener is an address, and what to serve TLS with there.
type Listener struct {
	Listen string   `json:"listen"`
	TLS    *KeyPair `json:"tls"`
}

// A KeyPair is a private key with its certificate chain.
type KeyPair struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// Audit says where the audit log is and what signs it.
type Audit struct {
	Dir string `json:"dir"`
	Key string `json:"key"`
}

// complete fills in defaults and makes paths start at the file.
func (s *Service) complete(file *yamlfile.File, defaults Service) error {
	s.File = file
	s.Listen, s.Store = cmp.Or(s.Listen, defaults.Listen), cmp.Or(s.Store, defaults.Store)
	s.Audit = Audit{Dir: cmp.Or(s.Audit.Dir, defaults.Audit.Dir), Key: cmp.Or(s.Audit.Key, defaults.Audit.Key)}
	s.Store = storeurl.Resolve(s.Store, file.Path)
	s.Audit.Dir = file.Path(s.Audit.Dir)
	return s.checkAddress("", s.Listener)
}

func (s *Service) checkAddress(pointer string, l Listener) error {
	_, port, err := net.SplitHostPort(l.Listen)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return s.File.Errorf(pointer+"/listen", "must be a host and a port, such as 127.0.0.1:8080")
	}
	return nil
}

// CheckStore finds the faults in the store's URL, and in the files that it names.
func (s *Service) CheckStore() error {
	if err := storeurl.Check(s.Store); err != nil {
		return s.File.Errorf("/store", "%w", err)
	}
	return nil
}

// locateIn gives its file and line to a [*binding.SettingError] whose pointer
// starts at the given one.
func (s *Service) locateIn(pointer string, err error) error {
	if fault, ok := errors.AsType[*binding.SettingError](err); ok {
		return s.File.Errorf(pointer+fault.Pointer, "%s", fault.Problem)
	}
	return err
}

// KeyRef returns a key's path or pkcs11: URI as seen from the working directory.
func (s *Service) KeyRef(ref string) string { return keyref.Resolve(s.File.Dir(), ref) }

// Signer opens the private key named by the setting at pointer.
func (s *Service) Signer(pointer, ref string) (crypto.Signer, error) {
	return load(s, pointer, ref, s.KeyRef, keyref.Open)
}

// Secret reads the one-line secret in the file named by the setting at pointer.
func (s *Service) Secret(pointer, path string) (string, error) {
	return load(s, pointer, path, s.File.Path, ReadSecret)
}

// ReadSecret returns a file's one line, without a byte order mark or the space
// around it.
func ReadSecret(path string) (string, error) {
	data, err := textfile.Read(path, 16<<10)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	secret := strings.TrimSpace(string(data))
	if strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New(path + " must hold one line of ASCII text")
	}
	return secret, nil
}

// load opens what a required setting names.
func load[T any](s *Service, pointer, ref string, resolve func(string) string, open func(string) (T, error)) (value T, err error) {
	if ref == "" {
		return value, s.File.Errorf(pointer, "is needed here")
	}
	if value, err = open(resolve(ref)); err != nil {
		return value, s.File.Errorf(pointer, "%w", err)
	}
	return value, nil
}

// Certificate loads the key pair at pointer. A key file may be of any type that
// TLS takes.
func (s *Service) Certificate(pointer string, pair KeyPair) (tls.Certificate, error) {
	chain, err := load(s, pointer+"/certificate", pair.Certificate, s.File.Path, keys.LoadCertificates)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := load(s, pointer+"/key", pair.Key, s.KeyRef, func(ref string) (crypto.Signer, error) {
		if keyref.IsFile(ref) {
			return keys.LoadAny(ref)
		}
		return keyref.Open(ref)
	})
	if err != nil {
		return tls.Certificate{}, err
	}
	if public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok || !public.Equal(chain[0].PublicKey) {
		return tls.Certificate{}, s.File.Errorf(pointer+"/key", "is not the key of the first certificate in %s", pair.Certificate)
	}
	certificate := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, c := range chain {
		certificate.Certificate = append(certificate.Certificate, c.Raw)
	}
	return certificate, nil
}

// ServerTLS loads the TLS settings of the listener at pointer; nil if it has none.
func (s *Service) ServerTLS(pointer string, l Listener) (*tls.Config, error) {
	if l.TLS == nil {
		return nil, nil
	}
	certificate, err := s.Certificate(pointer+"/tls", *l.TLS)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
