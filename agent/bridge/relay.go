package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/procura/procura/internal/mcpwire"
)

// A request is a client's message as HTTP would carry it.
type request struct {
	// Message is nil in a GET or a DELETE.
	*mcpwire.Message
	verb   string
	header http.Header
	// fromStdio says that the bridge has to mirror arguments in headers.
	fromStdio bool
}

// id returns nil unless a response is due.
func (r *request) id() []byte {
	if r.Message == nil || r.Object != nil && !r.IsRequest() {
		return nil
	}
	return r.ID
}

// A reply is what the client gets. Its events must be ranged over, once. Breaking
// off says that the client may not have read the last of them.
type reply struct {
	status int
	header http.Header
	// Unless the reply streams, it has at most one event, whose data is the body.
	streams bool
	events  iter.Seq[mcpwire.Event]
}

// A finisher returns what the client gets for the response to its request, and
// perhaps something to do once the client has it.
type finisher func(response *mcpwire.Message, status int) (message []byte, delivered func())

func editResult(edit func(result *mcpwire.Object)) finisher {
	return func(response *mcpwire.Message, _ int) ([]byte, func()) {
		if result := response.Child("result"); result != nil {
			edit(result)
		}
		return response.Bytes(), nil
	}
}

func whole(status int, message []byte, delivered func()) *reply {
	return &reply{status: status, events: func(yield func(mcpwire.Event) bool) {
		if message != nil && yield(mcpwire.Event{Data: message}) && delivered != nil {
			delivered()
		}
	}}
}

func refuse(r *request, f *mcpwire.Fault) *reply { return whole(f.Status, f.Response(r.id()), nil) }

// relay sends r once. A failure becomes a JSON-RPC error, so finish, which may be
// nil, sees every way in which a request can end.
func (b *Bridge) relay(ctx context.Context, r *request, finish finisher) *reply {
	if finish == nil {
		finish = editResult(func(*mcpwire.Object) {})
	}
	response, f := b.send(ctx, r)
	if f != nil {
		message, delivered := finish(asResponse(r, f), f.Status)
		return whole(f.Status, message, delivered)
	}
	if mcpwire.IsStream(response) {
		return &reply{status: http.StatusOK, header: response.Header, streams: true, events: b.follow(ctx, r, response.Body, finish)}
	}
	defer response.Body.Close()
	result := whole(response.StatusCode, nil, nil)
	if r.id() != nil || response.StatusCode >= http.StatusMultipleChoices {
		answer, status := b.readResponse(ctx, r, response)
		message, delivered := finish(answer, status)
		result = whole(status, message, delivered)
	}
	result.header = response.Header
	return result
}

func asResponse(r *request, f *mcpwire.Fault) *mcpwire.Message {
	return mcpwire.ReadServerMessage(f.Response(r.id()))
}

// send follows no redirect, since the chain is for the gateway alone.
func (b *Bridge) send(ctx context.Context, r *request) (*http.Response, *mcpwire.Fault) {
	var body io.Reader
	if r.Message != nil {
		body = bytes.NewReader(r.Bytes())
	}
	var asked, connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	out, err := http.NewRequestWithContext(traced, r.verb, b.config.URL, body)
	if err != nil {
		return nil, b.failure(ctx, r, err, false)
	}
	out.Header = r.header.Clone()
	if body != nil {
		out.Header["Content-Type"] = mcpwire.JSONType
	}
	if b.config.Authorization != "" && out.Header.Get("Authorization") == "" {
		out.Header.Set("Authorization", b.config.Authorization)
	}
	response, err := b.config.Transport.RoundTrip(out)
	if err != nil {
		// A transport that reports nothing may have sent anything.
		return nil, b.failure(ctx, r, err, connected.Load() || !asked.Load())
	}
	return response, nil
}

func (b *Bridge) failure(ctx context.Context, r *request, err error, maybeSent bool) *mcpwire.Fault {
	if ctx.Err() == nil && r.verb == http.MethodPost {
		b.config.Logger.Warn("the gateway gave no answer", "error", err)
	}
	f := mcpwire.NewFault(http.StatusBadGateway, mcpwire.CodeNoAnswer, "the gateway gave no answer, so the request may or may not have run")
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); !maybeSent && distrusted {
		f.Code, f.Message = mcpwire.CodeNotRun, "the gateway's certificate is not trusted, so this request was not sent"
	} else if !maybeSent {
		f.Code, f.Message = mcpwire.CodeNotRun, "the gateway cannot be reached, so this request was not sent; try again later"
	}
	return forModel(r, f)
}

// forModel hides a failed tool call's HTTP status, as clients drop the message of
// an HTTP error.
func forModel(r *request, f *mcpwire.Fault) *mcpwire.Fault {
	if r.Message != nil && r.Method == mcpwire.MethodCall {
		f.Status = http.StatusOK
	}
	return f
}

// readResponse always returns a JSON-RPC response with r's id.
func (b *Bridge) readResponse(ctx context.Context, r *request, response *http.Response) (*mcpwire.Message, int) {
	status := response.StatusCode
	body, err := mcpwire.ReadAll(response.Body, response.ContentLength, mcpwire.MaxAnswerBytes)
	m := mcpwire.ReadServerMessage(body)
	switch {
	case err == nil && m.Answers(r.id()):
		return m, status
	case status < http.StatusMultipleChoices:
		f := b.failure(ctx, r, errors.Join(errors.New("the answer is not the response to the request"), err), true)
		return asResponse(r, f), f.Status
	case m != nil && m.Child("error") != nil:
		return mcpwire.ReadServerMessage(mcpwire.Response(r.id(), "error", m.Get("error"))), status
	}
	f := mcpwire.NewFault(status, mcpwire.CodeNoAnswer, "the gateway's address answered HTTP %d %s", status, http.StatusText(status))
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		f.Code = mcpwire.CodeNotRun
	}
	if status < http.StatusBadRequest {
		f.Status, f.Message = http.StatusBadGateway, f.Message+", and the bridge follows no redirect; give it the final URL"
	}
	// These two have a client authenticate, or start another session.
	if status != http.StatusUnauthorized && status != http.StatusNotFound {
		f = forModel(r, f)
	}
	return asResponse(r, f), f.Status
}
