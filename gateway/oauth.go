package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/procura/procura/internal/loopback"
)

// OAuth is a client credentials grant (RFC 6749 section 4.4). The token endpoint
// is reached with the upstream's TLS settings and client certificate.
type OAuth struct {
	TokenURL, ClientID string
	// Secret may be empty if a certificate identifies the client (RFC 8705).
	Secret string
	// SecretInBody sends the id and secret as form fields and not by HTTP Basic.
	SecretInBody bool
	Scopes       []string
	// Params are further form fields, such as audience.
	Params map[string]string
}

const tokenTimeout = 10 * time.Second

// A tokenSource differs from oauth2's own in that it can forget a token, and in
// that calls share one attempt at a slow endpoint and do not queue for their own.
type tokenSource struct {
	config   clientcredentials.Config
	client   *http.Client
	current  atomic.Pointer[accessToken]
	fetching singleflight.Group
}

type accessToken struct {
	*oauth2.Token
	header []string
}

func newTokenSource(o OAuth, config *tls.Config) (*tokenSource, error) {
	switch endpoint, err := url.Parse(o.TokenURL); {
	case err != nil || !loopback.OrHTTPS(endpoint) || endpoint.User != nil:
		return nil, setting("/credentials/oauth/token_url", "must be an https URL without a user, such as https://login.example/token")
	case o.ClientID == "":
		return nil, setting("/credentials/oauth/client_id", "is needed here")
	case o.Secret == "" && (config == nil || config.GetClientCertificate == nil):
		return nil, setting("/credentials/oauth/secret", "is needed, unless credentials.tls identifies the client")
	}
	s := &tokenSource{
		config: clientcredentials.Config{
			TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.Secret, Scopes: o.Scopes,
			AuthStyle: oauth2.AuthStyleInHeader, EndpointParams: url.Values{},
		},
		client: &http.Client{
			Transport:     &http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
			Timeout:       tokenTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if o.SecretInBody || o.Secret == "" {
		s.config.AuthStyle = oauth2.AuthStyleInParams
	}
	for name, value := range o.Params {
		s.config.EndpointParams.Set(name, value)
	}
	return s, nil
}

func (s *tokenSource) get(patience time.Duration) (*accessToken, error) {
	if token := s.current.Load(); token != nil && token.Valid() {
		return token, nil
	}
	select {
	case result := <-s.fetching.DoChan("", func() (any, error) { return s.fetch() }):
		return result.Val.(*accessToken), result.Err
	case <-time.After(patience):
		return nil, errors.New("the OAuth token did not come in time")
	}
}

func (s *tokenSource) fetch() (*accessToken, error) {
	if token := s.current.Load(); token != nil && token.Valid() {
		return token, nil
	}
	fetched, err := s.config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, s.client))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its own text quotes the answer, which may quote the secret.
		return nil, fmt.Errorf("the OAuth token endpoint answered HTTP %d %.40q", refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return nil, fmt.Errorf("getting an OAuth token: %w", err)
	}
	token := &accessToken{fetched, []string{fetched.Type() + " " + fetched.AccessToken}}
	if !httpguts.ValidHeaderFieldValue(token.header[0]) {
		return nil, errors.New("the OAuth token does not fit in a header")
	}
	s.current.Store(token)
	return token, nil
}

func (s *tokenSource) drop(token *accessToken) { s.current.CompareAndSwap(token, nil) }
