package directory

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/procura/procura/internal/fetch"
	"github.com/procura/procura/internal/loopback"
	"github.com/procura/procura/verifier"
)

// A Service answers look-ups over HTTP. No redirect is followed, and no error
// holds an account or an identifier.
type Service struct {
	URL    string
	Header http.Header
	TLS    *tls.Config
	// Timeout bounds one look-up; the default is 2 seconds.
	Timeout time.Duration
	// Cache is how long an answer is used again; the default is 10 seconds.
	Cache time.Duration
}

const (
	placeholder    = "{account}"
	maxAnswerBytes = 64 << 10
	maxCached      = 50_000
)

// A lookup asks a service, once for any number of calls that want the same answer.
type lookup[K comparable, V any] struct {
	Service
	client  *http.Client
	answers *otter.Cache[K, V]
}

func newLookup[K comparable, V any](s Service) (*lookup[K, V], error) {
	// Braces are not allowed in a host, so the placeholder cannot choose one.
	if u, err := url.Parse(s.URL); err != nil || !loopback.OrHTTPS(u) || u.User != nil || u.Fragment != "" {
		return nil, errors.New("must be an https URL, or an http one on this machine, with a fixed host and no user or fragment")
	}
	s.Timeout, s.Cache = cmp.Or(s.Timeout, 2*time.Second), cmp.Or(s.Cache, 10*time.Second)
	return &lookup[K, V]{
		Service: s,
		client: &http.Client{Transport: &http.Transport{
			TLSClientConfig: s.TLS, MaxConnsPerHost: 64, MaxIdleConnsPerHost: 64,
			IdleConnTimeout: time.Minute, TLSHandshakeTimeout: s.Timeout, MaxResponseHeaderBytes: maxAnswerBytes,
		}},
		answers: otter.Must(&otter.Options[K, V]{MaximumSize: maxCached, ExpiryCalculator: otter.ExpiryWriting[K, V](s.Cache)}),
	}, nil
}

func (l *lookup[K, V]) get(ctx context.Context, key K, ask otter.LoaderFunc[K, V]) (V, error) {
	// A caller who hangs up must not fail the others that wait for the answer.
	return l.answers.Get(context.WithoutCancel(ctx), key, ask)
}

func (l *lookup[K, V]) fetch(ctx context.Context, url string, body []byte) ([]byte, error) {
	header := http.Header{"Accept": {"application/json"}}
	if body != nil {
		header.Set("Content-Type", "application/json")
	}
	maps.Copy(header, l.Header)
	return fetch.Request{URL: url, Header: header, Body: body, Timeout: l.Timeout, MaxBytes: maxAnswerBytes}.Do(ctx, l.client)
}

// A PayeeService is a payee directory at a URL that has {account} in it. A GET
// there is answered with {"counterparty": HOST}, or with 404.
type PayeeService struct {
	lookup *lookup[string, string]
	inPath bool
}

// NewPayeeService fails if the URL is unfit.
func NewPayeeService(s Service) (*PayeeService, error) {
	if !strings.Contains(s.URL, placeholder) {
		return nil, errors.New("must say where the account goes, as in https://directory.example/payees/" + placeholder)
	}
	l, err := newLookup[string, string](s)
	if err != nil {
		return nil, err
	}
	path, _, _ := strings.Cut(s.URL, "?")
	return &PayeeService{l, strings.Contains(path, placeholder)}, nil
}

// Counterparty returns "" for an account that the service does not know.
func (p *PayeeService) Counterparty(ctx context.Context, account string) (string, error) {
	// Many servers decode a path before they resolve it, and would answer for
	// another account than the one that is paid.
	if p.inPath && (strings.ContainsAny(account, `/\;%`) || strings.Trim(account, ".") == "") {
		return "", nil
	}
	// The account may be a slice of a large body, which the cache must not keep.
	return p.lookup.get(ctx, strings.Clone(account), p.ask)
}

func (p *PayeeService) ask(ctx context.Context, account string) (string, error) {
	escaped := strings.ReplaceAll(url.QueryEscape(account), "+", "%20")
	body, err := p.lookup.fetch(ctx, strings.ReplaceAll(p.lookup.URL, placeholder, escaped), nil)
	if errors.Is(err, fetch.StatusError(http.StatusNotFound)) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("asking the payee directory: %w", err)
	}
	var answer struct {
		Counterparty string `json:"counterparty"`
	}
	if json.Unmarshal(body, &answer) == nil {
		if host, err := readHost(answer.Counterparty); err == nil {
			return host, nil
		}
	}
	return "", errors.New(`the payee directory's answer is not {"counterparty": HOST}`)
}

// An OwnerService is a register of account holders at a URL. It is sent {"issuer",
// "claim", "id", "account"} and answers {"owns": true or false}. That is a POST
// because URLs end up in access logs.
type OwnerService struct {
	lookup *lookup[holding, bool]
	claim  Claim
}

// NewOwnerService fails if the URL is unfit.
func NewOwnerService(s Service, claim Claim) (*OwnerService, error) {
	if strings.Contains(s.URL, "{") {
		return nil, errors.New("takes no placeholder: the person and the account are posted to it")
	}
	l, err := newLookup[holding, bool](s)
	if err != nil {
		return nil, err
	}
	return &OwnerService{l, claim}, nil
}

// Owns fails with a refusal if the person did not disclose the claim.
func (o *OwnerService) Owns(ctx context.Context, person *verifier.Principal, account string) (bool, error) {
	h, err := o.claim.holding(person, strings.Clone(account))
	if err != nil {
		return false, err
	}
	h.ID = strings.Clone(h.ID)
	return o.lookup.get(ctx, h, o.ask)
}

func (o *OwnerService) ask(ctx context.Context, h holding) (bool, error) {
	question, err := json.Marshal(h)
	if err != nil {
		return false, err
	}
	body, err := o.lookup.fetch(ctx, o.lookup.URL, question)
	if err != nil {
		return false, fmt.Errorf("asking the register of account holders: %w", err)
	}
	var answer struct {
		Owns *bool `json:"owns"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.Owns == nil {
		return false, errors.New(`the register's answer is not {"owns": true or false}`)
	}
	return *answer.Owns, nil
}
