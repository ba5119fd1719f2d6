package gateway

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/procura/procura/internal/oneshot"
)

// Credentials are how the guard proves to an upstream who it is. They go with
// guarded calls, and with nothing else unless that asks for them: on a public
// route they would serve anyone.
type Credentials struct {
	// Certificate is presented in mutual TLS.
	Certificate *tls.Certificate
	// Headers replace any of the same name that a caller sent.
	Headers map[string]string
	// OAuth obtains the Authorization header.
	OAuth *OAuth
}

// A login is an upstream's credentials, ready for use.
type login struct {
	client *oneshot.Client
	header http.Header
	tokens *tokenSource
}

func (l *Link) newLogin(c Credentials, config *tls.Config) (*login, error) {
	in := &login{client: l.client}
	if c.Certificate != nil {
		if l.url.Scheme != "https" {
			return nil, setting("/credentials/tls", "a client certificate needs an https url")
		}
		config = WithCertificate(config, c.Certificate)
		in.client = oneshot.New(l.url, config)
	}
	var err error
	if in.header, err = c.Header(); err != nil {
		return nil, err
	}
	if c.OAuth != nil {
		if in.header["Authorization"] != nil {
			return nil, setting("/credentials/oauth", "sets Authorization, and so does headers: keep one of the two")
		}
		in.tokens, err = newTokenSource(*c.OAuth, config)
	}
	return in, err
}

// WithCertificate returns a copy of config, which may be nil, that presents a
// certificate whichever issuers the server says it accepts.
func WithCertificate(config *tls.Config, certificate *tls.Certificate) *tls.Config {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
	return config
}

// Header checks c's headers. A fault is a [*binding.SettingError], and never
// shows a value.
func (c Credentials) Header() (http.Header, error) {
	header := make(http.Header, len(c.Headers))
	for _, written := range slices.Sorted(maps.Keys(c.Headers)) {
		name, value, pointer := http.CanonicalHeaderKey(written), strings.TrimSpace(c.Headers[written]), "/credentials/headers/"+written
		switch {
		case !isOurs(name):
			return nil, setting(pointer, "this is not a header that can carry a credential")
		case header[name] != nil:
			return nil, setting(pointer, name+" is set twice; keep one")
		case value == "" || !httpguts.ValidHeaderFieldValue(value):
			return nil, setting(pointer, "must be one line of text")
		}
		header[name] = []string{value}
	}
	return header, nil
}

// isOurs reports whether the guard may set a header without changing how the
// request is read.
func isOurs(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && name != "Content-Type" && !isReserved(name)
}

// logsIn reports whether the upstream has credentials of any kind. l may be nil.
func (l *Link) logsIn() bool {
	return l != nil && (l.login.client != l.client || len(l.login.header) > 0 || l.login.tokens != nil)
}

func (in *login) setsAuthorization() bool {
	return in.tokens != nil || in.header["Authorization"] != nil
}

func (in *login) send(request *http.Request, timeout, silence time.Duration) (*http.Response, error) {
	maps.Copy(request.Header, in.header)
	if in.tokens == nil {
		return in.client.Do(request, timeout, silence)
	}
	deadline := time.Now().Add(timeout)
	token, err := in.tokens.get(timeout)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", oneshot.ErrNotSent, err)
	}
	request.Header["Authorization"] = token.header
	response, err := in.client.Do(request, time.Until(deadline), silence)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		// The next call gets a new token. This one is the agent's to repeat.
		in.tokens.drop(token)
	}
	return response, err
}
