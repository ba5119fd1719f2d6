package gateway

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/procura/procura/verifier"
)

// A Route is one method and path of the API. Of several that match a request,
// the first is used; a request that matches none is refused.
type Route struct {
	// Match is a method and a path, as in "POST /accounts/{account}/payments".
	// Letter case, percent-encoding and a trailing slash make no difference, and
	// GET covers HEAD.
	Match string `json:"match"`
	// Upstream names the proxy's upstream. Middleware has none.
	Upstream string `json:"upstream,omitzero"`
	// Headers are passed on beside the usual few. No header is signed, so list
	// only those that cannot change what a call does.
	Headers     []string       `json:"headers,omitzero"`
	Idempotency IdempotencyKey `json:"idempotency,omitzero"`
	// WithCredentials lends the upstream's credentials to whoever calls a public route.
	WithCredentials bool `json:"with_credentials,omitzero"`
	// MerchantAPI says that the service knows only the merchant who logs in, and
	// lets it act for any customer. It then cannot be the one to check the owner of
	// a call that carries the guard's credentials.
	MerchantAPI bool `json:"merchant_api,omitzero"`
	// Refuse makes this a route that only refuses, and is the reason that it gives.
	Refuse string `json:"refuse,omitzero"`
	Terms
}

type route struct {
	name    string
	pattern pattern
	// operation is nil on a public route.
	operation *Operation
	upstream  *Link
	headers   []string

	idempotency     IdempotencyKey
	withCredentials bool
	refusal         string
}

var usualHeaders = []string{"Accept", "Accept-Language", "User-Agent", "Traceparent", "Tracestate"}

// reservedHeaders would let a caller change how the request is read after it
// was checked, or speak for the guard.
var reservedHeaders = []string{
	"Host", "Content-Length", "Transfer-Encoding", "Content-Encoding", "Accept-Encoding", "Connection", "Upgrade", "Te", "Trailer",
	"Expect", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url",
}

func isReserved(name string) bool {
	return slices.Contains(reservedHeaders, name) || strings.HasPrefix(name, "Plenipo-") || strings.HasPrefix(name, "Procura-")
}

func (g *Guard) compileRoute(r Route, upstream *Link) (*route, error) {
	pattern, err := parsePattern(r.Match)
	if err != nil {
		return nil, setting("/match", err.Error())
	}
	compiled := &route{name: pattern.String(), pattern: pattern, upstream: upstream, withCredentials: r.WithCredentials, refusal: r.Refuse}
	if r.Refuse != "" {
		if !reflect.DeepEqual(r, Route{Match: r.Match, Refuse: r.Refuse}) {
			return nil, setting("/refuse", "a route that refuses takes only match: remove the rest")
		}
		return compiled, nil
	}
	if r.WithCredentials && !r.Public {
		return nil, setting("/with_credentials", "a guarded route always has the upstream's credentials: remove it")
	}
	if r.MerchantAPI && r.Owner.Upstream && upstream.logsIn() {
		return nil, setting("/owner", "the upstream cannot tell who is calling: it knows only the merchant whose credentials are added here, "+
			"and would act for any customer that a call names. Check the owner here, with enrolment or claim")
	}
	if compiled.idempotency, err = r.Idempotency.compile(r); err != nil {
		return nil, err
	}
	var timeout time.Duration
	if upstream != nil {
		timeout = upstream.timeout
	}
	shadow := r.Shadow && !r.Public && upstream != nil
	if shadow {
		if g.Shadow == nil {
			return nil, setting("/shadow", "needs a guard that has a Shadow")
		}
		r.Shadow = false
	}
	if compiled.operation, err = g.Operation(r.Terms, Target{Name: compiled.name, PathParams: pattern.params, Timeout: timeout, Link: upstream}); err != nil {
		return nil, err
	}
	if shadow {
		compiled.operation.shadow = true
	}
	compiled.headers, err = r.PassedHeaders(r.Headers)
	return compiled, err
}

// PassedHeaders returns the canonical names of the caller's headers that may
// reach the service under these terms, given those that the operator listed.
// Content-Type is not among them: the guard states it.
func (t *Terms) PassedHeaders(listed []string) ([]string, error) {
	passed := slices.Clone(usualHeaders)
	if t.Owner.Upstream {
		passed = append(passed, "Authorization")
	}
	for i, name := range listed {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		var problem string
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			problem = fmt.Sprintf("%q is not a header's name", name)
		case isReserved(name):
			problem = name + " can never come from the caller: remove it"
		case name == "Authorization" && !t.Public && !t.Owner.Upstream:
			problem = "Authorization is passed on only with owner: upstream"
		case name != "Content-Type" && !slices.Contains(passed, name):
			passed = append(passed, name)
		}
		if problem != "" {
			return nil, within("/headers", i, setting("", problem))
		}
	}
	return passed, nil
}

// pass returns the headers that the service gets.
func (r *route) pass(from http.Header, contentType string, call *verifier.Verified) http.Header {
	header := make(http.Header, 4)
	for _, name := range r.headers {
		if values := from[name]; values != nil {
			header[name] = values
		}
	}
	if contentType != "" {
		header["Content-Type"] = []string{contentType}
	}
	r.idempotency.set(header, call)
	return header
}
