package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A Transport is an [http.RoundTripper] that signs requests to one service.
// Bodies may be JSON, forms or XML.
//
// Every request but a plain read gets an idem, under which it is signed again
// and retried after a lost connection, a 429 or a 503, or while an earlier attempt
// is still running. The guard runs it at most once.
//
// A refusal is an answer like any other: see [ReadRefusal]. If the call may have
// run but no answer says so, the error is an [*UnknownOutcomeError].
type Transport struct {
	Agent *Agent
	// Audience is the service's name in invocations, such as https://bank.example.
	Audience string
	// Origin is the scheme, host and port to which requests may go, by default
	// those of Audience. A request to any other is an error and is not sent.
	Origin string
	// Describe says what a request does, if its context has no [WithCall].
	Describe func(req *http.Request, body []byte) (Call, error)

	// MaxAttempts bounds the attempts at one request; the default is 4.
	MaxAttempts int
	// MaxWait is the longest pause between two attempts; the default is 10 s.
	// An answer whose Retry-After asks for more is not retried.
	MaxWait time.Duration
	// Base sends the requests; the default is [http.DefaultTransport].
	Base http.RoundTripper
}

type callKey struct{}

// WithCall returns a context that tells a [Transport] what a request does.
func WithCall(ctx context.Context, call Call) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}

// Client returns a client that uses t and hands redirects to its caller.
func (t *Transport) Client() *http.Client {
	return &http.Client{
		Transport:     t,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// RoundTrip signs and sends req.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readBody(req)
	if err != nil {
		return nil, err
	}
	if err := t.checkDestination(req); err != nil {
		return nil, err
	}
	argsHash, err := hashRequest(req, body)
	if err != nil {
		return nil, err
	}
	call, err := t.describe(req, body)
	if err != nil {
		return nil, err
	}
	return t.retry(req.Context(), call.Idem, func() (*http.Request, error) {
		invocation, err := t.Agent.Sign(t.Audience, call, argsHash)
		if err != nil {
			return nil, err
		}
		signed := sendOnce(req, body, call)
		signed.Header.Set(binding.HeaderChain, t.Agent.chainHeader)
		signed.Header.Set(binding.HeaderInvocation, invocation)
		return signed, nil
	})
}

func readBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(io.LimitReader(req.Body, binding.MaxBodyBytes+1))
	if len(body) > binding.MaxBodyBytes {
		return nil, mandate.BodyTooLarge.Refuse("a signed body has at most %d bytes", binding.MaxBodyBytes)
	}
	return body, err
}

func (t *Transport) checkDestination(req *http.Request) error {
	pinned, err := url.Parse(cmp.Or(t.Origin, t.Audience))
	switch {
	case t.Agent == nil || t.Audience == "":
		return errors.New("agent.Transport needs an Agent and an Audience")
	case err != nil || pinned.Host == "" || pinned.Scheme != "http" && pinned.Scheme != "https":
		return errors.New("agent.Transport needs an Origin such as https://bank.example")
	case req.Response != nil:
		// The server, not the agent, would choose what is signed.
		return errors.New("a redirect is never signed; the call that got it may have run")
	case origin(req.URL) != origin(pinned):
		return fmt.Errorf("not sent: this client signs only for %s", origin(pinned))
	}
	return nil
}

func origin(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

// hashRequest also finds, before anything is sent, what a guard would refuse to read.
func hashRequest(req *http.Request, body []byte) (string, error) {
	target := req.URL.RequestURI()
	if err := binding.CheckTarget(target); err != nil {
		return "", err
	}
	format, _ := binding.FormatOf(req.Header.Get("Content-Type"))
	args, err := binding.ReadHTTP(cmp.Or(req.Method, http.MethodGet), target, req.Header, body, format)
	if err != nil {
		return "", err
	}
	return args.Hash(), nil
}

func (t *Transport) describe(req *http.Request, body []byte) (call Call, err error) {
	call, ok := req.Context().Value(callKey{}).(Call)
	if !ok {
		if t.Describe == nil {
			return call, errors.New("not sent: say what the request does, with agent.WithCall or Transport.Describe")
		}
		if call, err = t.Describe(req, body); err != nil {
			return call, err
		}
	}
	call.Idem = call.IdemFor(req)
	return call, nil
}

// IdemFor returns the idem under which to send req: c's own; else one that
// follows from its Idempotency-Key header, so that an SDK's retries share it; else
// a new one. It is empty for a GET or HEAD that moves no money.
func (c Call) IdemFor(req *http.Request) string {
	switch key := cmp.Or(req.Header.Get("Idempotency-Key"), req.Header.Get("X-Idempotency-Key")); {
	case c.Idem != "":
		return c.Idem
	case key != "":
		return b64.Hash("Idempotency-Key:" + key)
	case c.Amount == nil && (req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead):
		return ""
	}
	return NewIdem()
}

// sendOnce returns a copy of req that net/http cannot send again by itself when
// a reused connection dies, as it does with any that it can rewind.
func sendOnce(req *http.Request, body []byte, call Call) *http.Request {
	once := req.Clone(req.Context())
	once.Body, once.GetBody, once.ContentLength = io.NopCloser(bytes.NewReader(body)), nil, int64(len(body))
	if call.Idem == "" && req.URL.Scheme == "https" {
		// HTTP/2 would announce the empty body, and a guard refuses a read with
		// one. A read that is sent twice only earns a REPLAY, which is retried.
		once.Body = http.NoBody
	}
	if once.Header == nil {
		once.Header = http.Header{}
	}
	return once
}
