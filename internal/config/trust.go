package config

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"

	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// Trust says whose signatures count.
type Trust struct {
	PID    []IssuerTrust `json:"pid"`
	Status []StatusTrust `json:"status"`
	// TLSCA holds more roots for the lists that are fetched.
	TLSCA string `json:"tls_ca"`
	// Platforms and RequiredClaims are as in [verifier.Config].
	Platforms      []string `json:"platforms"`
	RequiredClaims []string `json:"required_claims"`
}

// An IssuerTrust is a [trust.Source] with files for its keys.
type IssuerTrust struct {
	Issuer string `json:"issuer"`
	signerTrust
	TrustedList       *TrustedList `json:"trusted_list"`
	Issuers           []string     `json:"issuers"`
	Policies          []string     `json:"policies"`
	ExtendedKeyUsages []string     `json:"extended_key_usages"`
	VCT               []string     `json:"vct"`
	StatusOrigins     []string     `json:"status_origins"`
	WithoutStatus     bool         `json:"without_status"`
}

// A StatusTrust is a [trust.StatusSource] with files for its keys.
type StatusTrust struct {
	Origin string `json:"origin"`
	signerTrust
}

type signerTrust struct {
	Key        string           `json:"key"`
	Anchors    string           `json:"anchors"`
	Revocation trust.Revocation `json:"revocation"`
}

// A TrustedList is a [trust.TrustedList] with a file for its signers.
type TrustedList struct {
	URL         string `json:"url"`
	Signer      string `json:"signer"`
	MinSequence int64  `json:"min_sequence"`
}

// OpenTrust returns the part of a verifier's configuration that trust sets.
// Close its Issuers, Publishers and Extensions when done.
func (s *Service) OpenTrust(logger *slog.Logger) (verifier.Config, error) {
	config := verifier.Config{Platforms: s.Trust.Platforms, RequiredClaims: s.Trust.RequiredClaims}
	if isEmptyList(s.Trust.Platforms) {
		return config, s.File.Errorf("/trust/platforms", listOrLeaveOut)
	}
	options, err := s.trustOptions(logger)
	if err != nil {
		return config, err
	}
	var publishers []trust.StatusSource
	for i, entry := range s.Trust.Status {
		source := trust.StatusSource{Origin: entry.Origin, Revocation: entry.Revocation}
		if source.Key, source.Anchors, err = s.loadSigner(fmt.Sprintf("/trust/status/%d", i), entry.signerTrust); err != nil {
			return config, err
		}
		publishers = append(publishers, source)
	}
	if config.Publishers, err = trust.NewPublishers(publishers, options); err != nil {
		return config, s.locateSource("/trust/status", err)
	}
	options.DefaultVCT = []string{verifier.PIDType}
	if config.Issuers, err = s.openIssuers("/trust/pid", s.Trust.PID, options); err != nil {
		config.Publishers.Close()
		return config, err
	}
	if config.Extensions, err = s.openExtensions(options); err != nil {
		config.Publishers.Close()
		config.Issuers.Close()
	}
	return config, err
}

const listOrLeaveOut = "list at least one, or leave it out to accept any"

// isEmptyList finds [], which reads as "none" where it would mean "any".
func isEmptyList(list []string) bool { return list != nil && len(list) == 0 }

func (s *Service) trustOptions(logger *slog.Logger) (options trust.Options, err error) {
	options.Logger = logger
	roots, err := s.certificates("/trust/tls_ca", s.Trust.TLSCA)
	if err == nil {
		options.Client, err = trust.HTTPClient(roots)
	}
	return options, err
}

func (s *Service) openIssuers(list string, entries []IssuerTrust, options trust.Options) (*trust.Issuers, error) {
	if len(entries) == 0 {
		return nil, s.File.Errorf(list, "list at least one trusted issuer, such as {issuer: https://pid.example, key: pid.jwk}")
	}
	sources := make([]trust.Source, len(entries))
	for i, e := range entries {
		pointer := fmt.Sprintf("%s/%d", list, i)
		for name, list := range map[string][]string{"issuers": e.Issuers, "policies": e.Policies, "extended_key_usages": e.ExtendedKeyUsages} {
			if isEmptyList(list) {
				return nil, s.File.Errorf(pointer+"/"+name, listOrLeaveOut)
			}
		}
		source := trust.Source{
			Issuer: e.Issuer, Issuers: e.Issuers, Revocation: e.Revocation, Policies: e.Policies,
			ExtendedKeyUsages: e.ExtendedKeyUsages, VCT: e.VCT, StatusOrigins: e.StatusOrigins, WithoutStatus: e.WithoutStatus,
		}
		var err error
		if source.Key, source.Anchors, err = s.loadSigner(pointer, e.signerTrust); err != nil {
			return nil, err
		}
		if l := e.TrustedList; l != nil {
			source.TrustedList = &trust.TrustedList{URL: l.URL, MinSequence: l.MinSequence}
			if source.TrustedList.Signers, err = load(s, pointer+"/trusted_list/signer", l.Signer, s.File.Path, keys.LoadCertificates); err != nil {
				return nil, err
			}
		}
		sources[i] = source
	}
	issuers, err := trust.NewIssuers(sources, options)
	if err != nil {
		return nil, s.locateSource(list, err)
	}
	return issuers, nil
}

func (s *Service) loadSigner(pointer string, entry signerTrust) (key crypto.PublicKey, anchors []*x509.Certificate, err error) {
	if entry.Key != "" {
		if key, err = load(s, pointer+"/key", entry.Key, s.KeyRef, keyref.Public); err != nil {
			return nil, nil, err
		}
	}
	anchors, err = s.certificates(pointer+"/anchors", entry.Anchors)
	return key, anchors, err
}

// certificates loads a file of certificates, if the setting names one.
func (s *Service) certificates(pointer, path string) ([]*x509.Certificate, error) {
	if path == "" {
		return nil, nil
	}
	return load(s, pointer, path, s.File.Path, keys.LoadCertificates)
}

func (s *Service) locateSource(list string, err error) error {
	if fault, ok := errors.AsType[*trust.SourceError](err); ok {
		return s.File.Errorf(fmt.Sprintf("%s/%d", list, fault.Index), "%w", fault.Err)
	}
	return s.File.Errorf(list, "%w", err)
}
