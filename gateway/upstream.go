package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// An Upstream is a service behind the proxy. It is spoken to in HTTP/1.1.
type Upstream struct {
	// URL is its origin. A path in it goes before that of each request.
	URL string
	// Timeout is how long it may take to begin its answer, and how long it may
	// then be silent. The default is 30 seconds.
	Timeout time.Duration
	// TLS, if set, replaces the default client settings.
	TLS         *tls.Config
	Credentials Credentials
	Assertion   *Assertion
}

// A Link carries requests to an upstream, for routes and MCP servers alike.
type Link struct {
	url     *url.URL
	timeout time.Duration
	// client presents no credentials.
	client   *oneshot.Client
	login    *login
	asserter *asserter
}

// Link checks u. A fault is a [*binding.SettingError] with a pointer into u.
func (u Upstream) Link() (*Link, error) {
	parsed, err := url.Parse(u.URL)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, setting("/url", "must be an http or https URL, such as http://127.0.0.1:9000")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, setting("/url", "must have no user, query or fragment")
	case u.Timeout < 0:
		return nil, setting("/timeout", "must be positive, such as 30s")
	}
	l := &Link{url: parsed, timeout: cmp.Or(u.Timeout, ledger.DefaultTimeout), client: oneshot.New(parsed, u.TLS)}
	if l.login, err = l.newLogin(u.Credentials, u.TLS); err != nil {
		return nil, err
	}
	if u.Assertion != nil {
		if l.asserter, err = newAsserter(*u.Assertion); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Timeout returns the upstream's timeout, or the default.
func (l *Link) Timeout() time.Duration { return l.timeout }

// Asserts reports whether the upstream learns who is calling from an [Assertion].
// l may be nil.
func (l *Link) Asserts() bool { return l != nil && l.asserter != nil }

// An Outgoing is a request that has passed the guard.
type Outgoing struct {
	Method string
	// Target goes out byte for byte, after the path of the upstream's URL. If it
	// is empty, the request is for that URL itself.
	Target string
	// Header is the link's to change.
	Header http.Header
	Body   []byte
	// Call is nil if the request is public.
	Call *verifier.Verified
	// WithCredentials sends the upstream's credentials although there is no Call.
	WithCredentials bool
	// Endless lets the answer's body be silent for any time.
	Endless bool
	// Abandon, if set, ends the wait for an answer that nobody will need.
	Abandon context.Context

	// rest follows Body in a request too large to hold. length is then that of
	// both, or -1 if it is not known.
	rest   io.Reader
	length int64
}

// forever is long enough never to end, and short enough to add to a time.
const forever = 100 * 365 * 24 * time.Hour

// Send forwards a request once. The response's body must be closed.
func (l *Link) Send(out Outgoing) (*http.Response, error) {
	if out.Header["User-Agent"] == nil {
		// Empty keeps net/http from adding its own.
		out.Header["User-Agent"] = noValue
	}
	target := cmp.Or(l.url.EscapedPath(), "/")
	if out.Target != "" {
		target = strings.TrimRight(target, "/") + out.Target
	}
	request := &http.Request{
		Method: out.Method, Host: l.url.Host, Header: out.Header, ContentLength: int64(len(out.Body)),
		URL: &url.URL{Opaque: target},
	}
	if out.Abandon != nil {
		request = request.WithContext(out.Abandon)
	}
	if out.rest != nil {
		request.Body, request.ContentLength = io.NopCloser(io.MultiReader(bytes.NewReader(out.Body), out.rest)), out.length
	} else if len(out.Body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(out.Body))
	}
	if out.Call != nil && l.Asserts() {
		assertion, err := l.asserter.sign(out.Call)
		if err != nil {
			return nil, fmt.Errorf("%w: the assertion: %w", oneshot.ErrNotSent, err)
		}
		// With two identities, the upstream might check one and act for the other.
		delete(out.Header, "Authorization")
		out.Header[HeaderAssertion] = []string{assertion}
	}
	timeout, silence := l.timeout, l.timeout
	if out.Call != nil {
		timeout = out.Call.TimeLeft()
	}
	if out.Endless {
		silence = forever
	}
	if out.Call == nil && !out.WithCredentials {
		return l.client.Do(request, timeout, silence)
	}
	return l.login.send(request, timeout, silence)
}

var noValue = []string{""}
