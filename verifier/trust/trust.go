// Package trust decides whose signatures count: those of PID providers
// ([NewIssuers]) and of the publishers of mandates' status lists
// ([NewPublishers]). Each is trusted by its key, or through an X.509 path to an
// anchor that is configured or comes from an ETSI TS 119 602 trusted list.
//
// Error text is meant for the operator's log. It holds no personal data, and
// nothing that an unauthenticated caller wrote.
package trust

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

var (
	// ErrUntrusted marks a signer that is unknown, expired or revoked.
	ErrUntrusted = errors.New("signer not trusted")
	// ErrSignature marks a token that does not verify under its trusted signer's key.
	ErrSignature = errors.New("bad signature")
	// ErrUnavailable marks an outage of a CRL, an OCSP responder or a trusted
	// list. It says nothing against the signer.
	ErrUnavailable = errors.New("trust data unavailable")
)

// A SourceError is a fault in one of the sources given to [NewIssuers] or
// [NewPublishers].
type SourceError struct {
	Index int
	Err   error
}

func (e *SourceError) Error() string { return fmt.Sprintf("entry %d: %v", e.Index+1, e.Err) }

func (e *SourceError) Unwrap() error { return e.Err }

// Options are all optional.
type Options struct {
	// Client lends its transport to every fetch. See [HTTPClient].
	Client *http.Client
	Now    func() time.Time
	// Logger hears of failed fetches.
	Logger *slog.Logger
	// DefaultVCT are the credential types of a [Source] that lists none.
	DefaultVCT []string
}

func (o Options) withDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// HTTPClient returns a client whose TLS accepts extraRoots beside the system's.
func HTTPClient(extraRoots []*x509.Certificate) (*http.Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, root := range extraRoots {
		roots.AddCert(root)
	}
	return &http.Client{Transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2:      true,
		MaxConnsPerHost:        64,
		IdleConnTimeout:        90 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// Otherwise every refresh would wait on a connection that died silently.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 3 * time.Second},
	}}, nil
}
