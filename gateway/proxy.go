package gateway

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
)

// Proxy returns a reverse proxy that forwards what the routes allow, exactly as
// it arrived and at most once. A fault in the settings is a
// [*binding.SettingError] whose pointer starts at /routes or /upstreams.
func (g *Guard) Proxy(routes []Route, upstreams map[string]Upstream) (*Handler, error) {
	names := slices.Sorted(maps.Keys(upstreams))
	compiled := make(map[string]*Link, len(upstreams))
	for _, name := range names {
		var err error
		compiled[name], err = upstreams[name].Link()
		if fault, ok := errors.AsType[*binding.SettingError](err); ok {
			return nil, setting("/upstreams/"+name+fault.Pointer, fault.Problem)
		}
	}
	upstreamOf := func(r Route) (*Link, error) {
		if compiled[r.Upstream] == nil && r.Refuse == "" {
			return nil, setting("/upstream", fmt.Sprintf("must name one of the upstreams that have a url: %q", names))
		}
		return compiled[r.Upstream], nil
	}
	trouble := newTroubleLimit()
	return g.newHandler(routes, upstreamOf, func(a *answer, r *http.Request, q *request) {
		if err := forward(a, r, q); err != nil && trouble.Allow() {
			attributes := []slog.Attr{slog.String("route", q.route.name), slog.Any("error", err)}
			if a.call != nil {
				attributes = append(attributes, slog.String("decision", a.call.ID()))
			}
			g.log(a.ctx, slog.LevelError, "the upstream gave no answer", attributes...)
		}
	})
}

// clientPatience is how long a client may take to accept a piece of an answer.
const clientPatience = time.Minute

// A writeDeadline is moved at most once a second, which a quick answer never needs.
type writeDeadline struct {
	answer   *answer
	patience time.Duration
	renewed  time.Time
}

func (d *writeDeadline) renew() {
	if d.renewed.IsZero() || time.Since(d.renewed) > time.Second {
		d.renewed = time.Now()
		_ = d.answer.SetWriteDeadline(d.renewed.Add(d.patience))
	}
}

func forward(a *answer, r *http.Request, q *request) error {
	return deliver(a, q.route.upstream, Outgoing{
		Method: r.Method, Target: q.target, Header: q.route.pass(r.Header, q.contentType, a.call), Body: q.body,
		Call: a.call, WithCredentials: q.route.withCredentials,
	})
}

func deliver(a *answer, link *Link, out Outgoing) error {
	// In HTTP/2 the deadline ends the stream even while nothing is written, so it
	// must outlast each wait for the upstream.
	deadline := writeDeadline{answer: a, patience: link.timeout + clientPatience}
	deadline.renew()
	response, err := link.Send(out)
	if err != nil {
		a.fail(noAnswer(err))
		return err
	}
	defer response.Body.Close()
	copyHeader(a.Header(), response.Header)
	if err := relay(a, response, &deadline); err != nil {
		// Breaking the connection is the only way to say that a body is cut short.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func noAnswer(err error) (ledger.Result, *mandate.Refusal) {
	if errors.Is(err, oneshot.ErrNotSent) {
		return ledger.Result{Outcome: ledger.NotExecuted, Reason: "never sent"},
			mandate.ProcessingError.Refuse("the service could not be reached, so the call did not run; sign it again later")
	}
	return ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "no answer"},
		mandate.ProcessingError.Refuse("the service gave no answer and the call may have run; retry only with the same idem")
}

// hopByHop headers describe one connection (RFC 9110 section 7.6.1).
var hopByHop = []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func copyHeader(to, from http.Header) {
	for _, listed := range from["Connection"] {
		for name := range strings.SplitSeq(listed, ",") {
			// The service's word on the outcome is meant for this hop.
			if name = strings.TrimSpace(name); !strings.EqualFold(name, binding.HeaderOutcome) {
				from.Del(name)
			}
		}
	}
	// Present but empty keeps net/http from guessing a type.
	to["Content-Type"] = nil
	for name, values := range from {
		if !slices.Contains(hopByHop, name) {
			to[name] = values
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// relay copies the answer, and flushes whenever it would have to wait for more.
func relay(a *answer, response *http.Response, deadline *writeDeadline) error {
	body := response.Body.(*oneshot.Body)
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	deadline.renew()
	a.WriteHeader(response.StatusCode)
	for first := true; ; first = false {
		if response.ContentLength < 0 && !first || !body.Ready() {
			a.Flush()
		}
		n, readErr := body.Read(buffer[:])
		deadline.renew()
		if n > 0 {
			if _, err := a.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			a.Flush()
			return readErr
		}
	}
}
