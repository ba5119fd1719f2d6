package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/verifier/ledger"
)

// lingerTime is how long a server has to end its stream after the response, so
// that the connection can be used again.
const lingerTime = time.Second

// An exchange is one HTTP request of a client's, and its answer.
type exchange struct {
	*endpoint
	client  *mcpwire.Client
	request *http.Request
	// session is the server's id for it, and id the client's for its request.
	session string
	id      []byte
	// flight is the request that this exchange began or, in a GET, resumes.
	flight *flight
	// resumable is set once the client has an event id to resume from, and parked
	// if the flight then outlives the exchange.
	resumable, parked bool
}

// release settles the call even after a panic.
func (x *exchange) release() {
	if !x.parked && !x.flight.hasLanded() {
		x.flights.abandon(x.flight)
	}
}

// posted returns the flight that this exchange began, or nil.
func (x *exchange) posted() *flight {
	if x.request.Method != http.MethodPost {
		return nil
	}
	return x.flight
}

func (x *exchange) forward(out outgoing) *mcpwire.Fault {
	if f := x.posted(); out.Endless || f != nil && !f.call.isOwed() {
		out.Abandon = x.request.Context()
	}
	answer, err := x.transport.send(out)
	if err != nil {
		return x.failed(err)
	}
	header := x.client.Header()
	for _, name := range mcpwire.AnswerHeaders {
		if values := answer.header[name]; values != nil {
			header[name] = values
		}
	}
	switch f := x.posted(); {
	case answer.session == "" || answer.status >= http.StatusMultipleChoices:
	case x.session != "":
		header[mcpwire.HeaderSession] = x.request.Header[mcpwire.HeaderSession]
	case f != nil && f.method == mcpwire.MethodInitialize:
		x.flights.beginSession(answer.session)
		header.Set(mcpwire.HeaderSession, x.credential().bind(answer.session))
	}
	if answer.stream != nil {
		x.relayStream(answer.stream, out.Endless)
		return nil
	}
	return x.relayBody(answer)
}

// failed ends a request to which the server gave no answer.
func (x *exchange) failed(err error) *mcpwire.Fault {
	if x.request.Context().Err() == nil && x.trouble.Allow() {
		x.logger.Error("the MCP server gave no answer", "error", err)
	}
	outcome, reason := ledger.OutcomeUnknown, "no answer"
	if errors.Is(err, oneshot.ErrNotSent) {
		outcome, reason = ledger.NotExecuted, "never sent"
	}
	var c *call
	f := x.posted()
	if f != nil {
		c = f.call
		defer x.flights.land(f, outcome == ledger.NotExecuted)
	}
	failure := c.fail(outcome, reason)
	// Clients drop the message of an HTTP error, and a model must read this one.
	if f == nil || f.method != mcpwire.MethodCall {
		failure.Status = http.StatusBadGateway
	}
	return failure
}

func (x *exchange) relayBody(answer *reply) *mcpwire.Fault {
	f, m := x.posted(), mcpwire.ReadServerMessage(answer.body)
	success := answer.status < http.StatusMultipleChoices
	var signed string
	switch {
	case f != nil && m.Answers(f.sentID):
		x.client.Answer(answer.status, x.conclude(m, answer.status))
		return nil
	case f == nil && success:
		x.client.Answer(answer.status, nil)
		return nil
	case success:
		return x.failed(errors.New("the answer is not the JSON-RPC response to the request"))
	case f != nil:
		verdict := judgeStatus(answer.status)
		signed = f.call.settle(verdict)
		x.flights.land(f, verdict.Outcome == ledger.NotExecuted)
		if f.call != nil && verdict.Outcome != ledger.NotExecuted {
			return x.failed(errors.New("HTTP " + http.StatusText(answer.status)))
		}
	}

	// The server's transport turned the request away, often in plain text.
	switch {
	case m != nil && m.Child("error") != nil && answer.status >= http.StatusBadRequest:
		putErrorReceipt(m, signed)
		x.client.Answer(answer.status, mcpwire.Response(x.id, "error", m.Child("error").Bytes()))
		return nil
	case answer.status == http.StatusNotFound && x.session != "":
		return withReceipt(mcpwire.NoSession(), signed)
	case answer.status < http.StatusBadRequest:
		return mcpwire.NewFault(http.StatusBadGateway, CodeRefused, "the server redirected the request, and the guard follows no redirect")
	}
	return withReceipt(mcpwire.NewFault(answer.status, CodeRefused, "the server answered %d %s", answer.status, http.StatusText(answer.status)), signed)
}

// conclude settles the flight before the client can see its response.
func (x *exchange) conclude(m *mcpwire.Message, status int) []byte {
	defer x.flights.land(x.flight, true)
	// A guarded call's task is never shown to the client, and an operator needs its real id.
	if m.RestoreAliases(); x.flight.call == nil {
		x.bindTasks(m)
	}
	return x.gate.finish(x.flight.method, x.flight.call, m, status)
}

func (x *exchange) relayStream(events stream, endless bool) {
	defer events.Close()
	f, posted := x.flight, x.posted() != nil
	// The outcome of a payment is wanted even if its client has gone.
	if f == nil || !f.call.isOwed() || !posted {
		defer context.AfterFunc(x.request.Context(), events.Close)()
	}
	if endless {
		defer context.AfterFunc(x.draining, func() {
			if f != nil && f.call != nil {
				<-f.landed
				time.Sleep(lingerTime)
			}
			events.Close()
		})()
	}
	x.client.BeginStream()
	defer x.client.EndStream()

	var linger *time.Timer
	beforeWaiting := func() {
		if x.client.Flush(); posted && linger == nil && f.hasLanded() {
			linger = time.AfterFunc(lingerTime, events.Close)
		}
	}
	e, err := events.Next(beforeWaiting)
	for ; err == nil; e, err = events.Next(beforeWaiting) {
		if e.ID != "" {
			if x.resumable = true; f != nil && f.call != nil {
				x.flights.sawEvent(f, e.ID)
			}
		}
		if len(e.Data) > 0 {
			e.Data = x.screen(e.Data)
		}
		x.client.Event(e)
	}
	if linger != nil {
		linger.Stop()
	}
	if posted && !f.hasLanded() {
		x.cutShort(err)
	}
}

// cutShort deals with a stream that ended before its response.
func (x *exchange) cutShort(err error) {
	switch f := x.flight; {
	case x.resumable && !errors.Is(err, mcpwire.ErrTooLong) && (f.call == nil || x.flights.park(f)):
		x.parked = f.call != nil
	case f.method == mcpwire.MethodListen:
	default:
		if errors.Is(err, io.EOF) {
			err = errors.New("the stream ended before the response")
		}
		x.client.Event(mcpwire.Event{Data: x.failed(err).Response(x.id)})
	}
}

// screen returns what the client may see of a message on a stream, or nil.
func (x *exchange) screen(data []byte) []byte {
	m := mcpwire.ReadServerMessage(data)
	switch {
	case m == nil:
		return nil
	case x.flight != nil && m.Answers(x.flight.sentID):
		return x.conclude(m, http.StatusOK)
	case m.Method == "" && x.posted() != nil:
		return nil
	case m.IsRequest() && m.Method != "ping" && x.flights.isSealed(x.session):
		x.decline(m)
		return nil
	}
	m.RestoreAliases()
	if x.bindTasks(m); m.Method == "" {
		return x.gate.finish("", nil, m, http.StatusOK)
	}
	return m.Bytes()
}

// decline answers a request of the server's in the client's place.
func (x *exchange) decline(m *mcpwire.Message) {
	refusal := mcpwire.NewFault(http.StatusOK, CodeRefused, "the client cannot be asked for input while a tool that moves money is running")
	out := x.outgoing(http.MethodPost, mcpwire.ReadServerMessage(refusal.Response(m.ID)), nil)
	out.Header.Set("Accept", mcpwire.AcceptBoth)
	for _, name := range []string{mcpwire.HeaderMethod, mcpwire.HeaderName, mcpwire.HeaderLastEvent} {
		delete(out.Header, name)
	}
	// If this is lost, the call ends by its timeout.
	if answer, err := x.transport.send(out); err == nil && answer.stream != nil {
		answer.stream.Close()
	}
}
