package policy

import (
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/procura/procura/internal/fetch"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/loopback"
	"github.com/procura/procura/verifier"
)

// The call's amount is reserved while OPA thinks, so it may not think for long.
const (
	opaTimeout  = 2 * time.Second
	opaMaxBytes = 64 << 10
)

const opaStrict = "strict-builtin-errors"

// OPA asks an Open Policy Agent server about each call, through its Data API.
type OPA struct {
	url    string
	client *http.Client
}

// NewOPA returns the policy at the URL of a boolean rule, such as
// http://127.0.0.1:8181/v1/data/procura/allow. config may be nil.
func NewOPA(rule string, config *tls.Config) (*OPA, error) {
	u, err := url.Parse(rule)
	switch {
	case err != nil || u.Host == "" || u.User != nil || len(u.Path) < 2:
		return nil, errors.New("must be the URL of a rule, without a user or password, such as http://127.0.0.1:8181/v1/data/procura/allow")
	case !loopback.OrHTTPS(u):
		return nil, errors.New("OPA is sent personal data: use https, or http to this machine")
	}
	// By default a failed built-in is only undefined, which a "not" turns into a yes.
	if query := u.Query(); !query.Has(opaStrict) {
		query.Set(opaStrict, "true")
		u.RawQuery = query.Encode()
	}
	// Unlike the default, this transport takes no proxy from the environment.
	transport := &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: opaMaxBytes}
	return &OPA{u.String(), &http.Client{Transport: transport}}, nil
}

// Close drops the connections that are not in use.
func (o *OPA) Close() { o.client.CloseIdleConnections() }

// Allow returns nil only if the rule is true.
func (o *OPA) Allow(ctx context.Context, call *verifier.Verified) error {
	body, err := json.Marshal(struct {
		Input *Input `json:"input"`
	}{NewInput(call)})
	if err != nil {
		return errors.New("the call cannot be written as OPA's input")
	}
	body, err = fetch.Request{
		URL: o.url, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Timeout: opaTimeout, MaxBytes: opaMaxBytes,
	}.Do(ctx, o.client)
	if err != nil {
		return fmt.Errorf("asking OPA: %w", err)
	}
	// The answer may repeat the input, so no error quotes it.
	answer, err := jsontree.Parse(body)
	switch result := answer.Get("result"); {
	case err != nil || !answer.Is(jsontree.Object):
		return errors.New("OPA's answer is not a JSON object")
	case result == nil:
		return errors.New(`OPA's rule is undefined: check its URL, and give it "default allow := false"`)
	case !result.Is(jsontree.Bool):
		return errors.New("OPA's result is not true or false: the URL must name a boolean rule, not its package")
	case result.Text != "true":
		return fmt.Errorf("%w: OPA's rule is false", verifier.ErrDenied)
	}
	return nil
}
