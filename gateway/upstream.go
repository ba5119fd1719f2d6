package gateway

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/procura/procura/internal/oneshot"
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
	TLS *tls.Config
}

type upstream struct {
	url     *url.URL
	timeout time.Duration
	client  *oneshot.Client
}

// compile returns faults with a pointer into u.
func (u Upstream) compile() (*upstream, error) {
	parsed, err := url.Parse(u.URL)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, setting("/url", "must be an http or https URL, such as http://127.0.0.1:9000")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, setting("/url", "must have no user, query or fragment")
	case u.Timeout < 0:
		return nil, setting("/timeout", "must be positive, such as 30s")
	}
	return &upstream{parsed, cmp.Or(u.Timeout, ledger.DefaultTimeout), oneshot.New(parsed, u.TLS)}, nil
}

// send forwards a request once. target goes out byte for byte.
func (u *upstream) send(method, target string, header http.Header, body []byte, timeout time.Duration) (*http.Response, error) {
	if header["User-Agent"] == nil {
		// Empty keeps net/http from adding its own.
		header["User-Agent"] = noValue
	}
	request := &http.Request{
		Method: method, Host: u.url.Host, Header: header, ContentLength: int64(len(body)),
		URL: &url.URL{Opaque: strings.TrimRight(u.url.EscapedPath(), "/") + target},
	}
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return u.client.Do(request, timeout, u.timeout)
}

var noValue = []string{""}
