package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/verifier/ledger"
)

// lingerTime is how long a server has to end its stream after the response, so
// that the connection can be used again.
const lingerTime = time.Second

// An exchange is one HTTP request of a client's, and its answer.
type exchange struct {
	*endpoint
	client  *client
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

func (x *exchange) forward(out outgoing) *fault {
	if f := x.posted(); out.Endless || f != nil && !f.call.isOwed() {
		out.Abandon = x.request.Context()
	}
	answer, err := x.transport.send(out)
	if err != nil {
		return x.failed(err)
	}
	header := x.client.Header()
	for _, name := range answerHeaders {
		if values := answer.header[name]; values != nil {
			header[name] = values
		}
	}
	switch f := x.posted(); {
	case answer.session == "" || answer.status >= http.StatusMultipleChoices:
	case x.session != "":
		header[headerSession] = x.request.Header[headerSession]
	case f != nil && f.method == methodInitialize:
		x.flights.beginSession(answer.session)
		header.Set(headerSession, bindSession(answer.session, x.request.Header.Get("Authorization")))
	}
	if answer.stream != nil {
		x.relayStream(answer.stream, out.Endless)
		return nil
	}
	return x.relayBody(answer)
}

// failed ends a request to which the server gave no answer.
func (x *exchange) failed(err error) *fault {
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
	if f == nil || f.method != methodCall {
		failure.status = http.StatusBadGateway
	}
	return failure
}

func (x *exchange) relayBody(answer *reply) *fault {
	f, m := x.posted(), readServerMessage(answer.body)
	success := answer.status < http.StatusMultipleChoices
	switch {
	case f != nil && f.isAnsweredBy(m):
		x.client.answer(answer.status, x.conclude(m, answer.status))
		return nil
	case f == nil && success:
		x.client.answer(answer.status, nil)
		return nil
	case success:
		return x.failed(errors.New("the answer is not the JSON-RPC response to the request"))
	case f != nil:
		verdict := judgeStatus(answer.status)
		f.call.settle(verdict)
		x.flights.land(f, verdict.Outcome == ledger.NotExecuted)
		if f.call != nil && verdict.Outcome != ledger.NotExecuted {
			return x.failed(errors.New("HTTP " + http.StatusText(answer.status)))
		}
	}

	// The server's transport turned the request away, often in plain text.
	switch {
	case m != nil && m.child("error") != nil && answer.status >= http.StatusBadRequest:
		x.client.answer(answer.status, response(x.id, "error", m.get("error")))
		return nil
	case answer.status == http.StatusNotFound && x.session != "":
		return noSession()
	case answer.status < http.StatusBadRequest:
		return newFault(http.StatusBadGateway, CodeRefused, "the server redirected the request, and the guard follows no redirect")
	}
	return newFault(answer.status, CodeRefused, "the server answered %d %s", answer.status, http.StatusText(answer.status))
}

func (f *flight) isAnsweredBy(m *message) bool {
	return m != nil && m.method == "" && m.id != nil && idKey(m.id) == idKey(f.sentID)
}

// conclude settles the flight before the client can see its response.
func (x *exchange) conclude(m *message, status int) []byte {
	defer x.flights.land(x.flight, true)
	m.restoreAliases()
	return x.gate.finish(x.flight.method, x.flight.call, m, status)
}

func (x *exchange) relayStream(events stream, endless bool) {
	defer events.close()
	f, posted := x.flight, x.posted() != nil
	// The outcome of a payment is wanted even if its client has gone.
	if f == nil || !f.call.isOwed() || !posted {
		defer context.AfterFunc(x.request.Context(), events.close)()
	}
	if endless {
		defer context.AfterFunc(x.draining, func() {
			if f != nil && f.call != nil {
				<-f.landed
				time.Sleep(lingerTime)
			}
			events.close()
		})()
	}
	x.client.beginStream()
	defer x.client.endStream()

	var linger *time.Timer
	beforeWaiting := func() {
		if x.client.flush(); posted && linger == nil && f.hasLanded() {
			linger = time.AfterFunc(lingerTime, events.close)
		}
	}
	e, err := events.next(beforeWaiting)
	for ; err == nil; e, err = events.next(beforeWaiting) {
		if e.id != "" {
			if x.resumable = true; f != nil && f.call != nil {
				x.flights.sawEvent(f, e.id)
			}
		}
		if len(e.data) > 0 {
			e.data = x.screen(e.data)
		}
		x.client.event(e)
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
	case x.resumable && !errors.Is(err, errTooLong) && (f.call == nil || x.flights.park(f)):
		x.parked = f.call != nil
	case f.method == methodListen:
	default:
		if err == io.EOF {
			err = errors.New("the stream ended before the response")
		}
		x.client.event(event{data: x.failed(err).response(x.id)})
	}
}

// screen returns what the client may see of a message on a stream, or nil.
func (x *exchange) screen(data []byte) []byte {
	m := readServerMessage(data)
	switch {
	case m == nil:
		return nil
	case x.flight != nil && x.flight.isAnsweredBy(m):
		return x.conclude(m, http.StatusOK)
	case m.method == "" && x.posted() != nil:
		return nil
	case m.isRequest() && m.method != "ping" && x.flights.isSealed(x.session):
		x.decline(m)
		return nil
	}
	if m.restoreAliases(); m.method == "" {
		return x.gate.finish("", nil, m, http.StatusOK)
	}
	return m.bytes()
}

// decline answers a request of the server's in the client's place.
func (x *exchange) decline(m *message) {
	refusal := newFault(http.StatusOK, CodeRefused, "the client cannot be asked for input while a tool that moves money is running")
	out := x.outgoing(http.MethodPost, readServerMessage(refusal.response(m.id)), nil)
	out.Header.Set("Accept", jsonType[0]+", "+streamType[0])
	for _, name := range []string{headerMethod, headerName, headerLastEvent} {
		delete(out.Header, name)
	}
	// If this is lost, the call ends by its timeout.
	if answer, err := x.transport.send(out); err == nil && answer.stream != nil {
		answer.stream.close()
	}
}
