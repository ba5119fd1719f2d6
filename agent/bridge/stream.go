package bridge

import (
	"bytes"
	"context"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/internal/mcpwire"
)

const (
	// maxResumptions bounds the tries in a row that bring no new event.
	maxResumptions = 3
	defaultRetry   = time.Second
	maxRetry       = time.Minute
	// lingerTime is how long the gateway has to end a stream after its response,
	// so that the connection can be used again.
	lingerTime = 100 * time.Millisecond
)

// A position is where a stream can be resumed, and how soon.
type position struct {
	eventID string
	retry   time.Duration
}

func (p *position) pass(e mcpwire.Event) {
	if e.ID != "" {
		p.eventID = e.ID
	}
	for line := range bytes.Lines(e.Fields) {
		if value, ok := strings.CutPrefix(string(line), "retry:"); ok {
			if millis, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31); err == nil {
				p.retry = min(time.Duration(millis)*time.Millisecond, maxRetry)
			}
		}
	}
}

// resume returns the GET that continues from p, with the headers of the original.
func (p *position) resume(header http.Header) *request {
	r := &request{verb: http.MethodGet, header: unmirrored(header)}
	if r.header["Accept"] = mcpwire.StreamType; p.eventID != "" {
		r.header.Set(mcpwire.HeaderLastEvent, p.eventID)
	}
	return r
}

type waitingBody struct{ io.ReadCloser }

func (waitingBody) Ready() bool { return false }

// readEvents closes body.
func readEvents(body io.ReadCloser) iter.Seq[mcpwire.Event] {
	return func(yield func(mcpwire.Event) bool) {
		defer body.Close()
		events := mcpwire.NewEventReader(waitingBody{body})
		for {
			if e, err := events.Next(func() {}); err != nil || !yield(e) {
				return
			}
		}
	}
}

// follow relays the stream that answers r. If that ends before the response, the
// bridge itself resumes it: a client on stdio cannot, and the outcome of a
// payment must be seen here.
func (b *Bridge) follow(ctx context.Context, r *request, body io.ReadCloser, finish finisher) iter.Seq[mcpwire.Event] {
	return func(yield func(mcpwire.Event) bool) {
		at := position{retry: defaultRetry}
		for fruitless := 0; fruitless < maxResumptions; fruitless++ {
			for e := range readEvents(body) {
				if e.ID != "" && e.ID != at.eventID {
					fruitless = 0
				}
				at.pass(e)
				m := mcpwire.ReadServerMessage(e.Data)
				if m.Answers(r.id()) {
					deliver(yield, e, m, finish)
					defer time.AfterFunc(lingerTime, func() { _ = body.Close() }).Stop()
					_, _ = io.Copy(io.Discard, body)
					return
				}
				// A client can fetch a list by resuming a stream on its own.
				if m != nil && m.Child("result").Has("tools") && !m.Child("result").Has("content") {
					b.offer(m.Child("result"), true)
					e.Data = m.Bytes()
				}
				if !yield(e) {
					return
				}
			}
			if r.id() == nil || r.Method == mcpwire.MethodListen {
				return
			}
			if at.eventID == "" || r.IsStateless() || !sleep(ctx, at.retry) {
				break
			}
			body = b.reopen(ctx, at.resume(r.header))
		}
		_ = body.Close()
		deliver(yield, mcpwire.Event{}, asResponse(r, b.failure(ctx, r, io.ErrUnexpectedEOF, true)), finish)
	}
}

func deliver(yield func(mcpwire.Event) bool, e mcpwire.Event, response *mcpwire.Message, finish finisher) {
	var delivered func()
	if e.Data, delivered = finish(response, http.StatusOK); yield(e) && delivered != nil {
		delivered()
	}
}

// reopen returns an empty stream if it fails.
func (b *Bridge) reopen(ctx context.Context, get *request) io.ReadCloser {
	response, f := b.send(ctx, get)
	if f != nil {
		return http.NoBody
	}
	if !mcpwire.IsStream(response) {
		_ = response.Body.Close()
		return http.NoBody
	}
	return response.Body
}
