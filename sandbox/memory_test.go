package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

func TestMemoryIsBounded(t *testing.T) {
	var inUse atomic.Uint64
	s := newSite(t, Options{inUse: inUse.Load})
	page := s.approved()
	inUse.Store(fullBytes)
	s.post("/play", household()).expect(503, "The sandbox is full")
	s.post(page.path+"/pay", paying("1")).expect(503)
	s.get(bank.Accounts).expect(503)
	s.skip(idleLife / 2)
	s.get(page.path).expect(200)

	// A visit in use gives way once it has had its hour.
	s.skip(idleLife / 2)
	s.get(page.path).expect(404)
	inUse.Store(swampedBytes)
	s.get("/").expect(503)
	if memoryInUse() == 0 {
		t.Error("the runtime measures no memory")
	}
}

func TestAVisitIsSmall(t *testing.T) {
	s := newSite(t, Options{})
	view, underLongChains := s.view(s.fill()), 0
	for _, event := range view.Events {
		if event.Call != nil && strings.HasPrefix(event.Call.Title, "Sub-agent") {
			underLongChains++
		}
	}
	if underLongChains == 0 || underLongChains > 4 {
		t.Errorf("%d long chains were taken", underLongChains)
	}
	if deep := strings.Repeat("[", 400) + strings.Repeat("]", 400); indent(deep) != deep || indent("[1]") == "[1]" {
		t.Error("only shallow JSON should be indented")
	}
}

// fill makes the largest calls that a visit takes, each under a long chain that
// the gateway has not seen, for as long as the sandbox takes those. It returns the
// visit's code, or nothing once the sandbox is full.
func (s *site) fill() string {
	form := household()
	form.Add("payee", "*.shops.example")
	page := s.post("/play", form)
	if page.status != http.StatusOK || s.post(page.path+"/approve", nil).status != http.StatusOK {
		return ""
	}
	visit := s.guests.find(watching, page.code()).visit
	holder, long := must.Get(visit.Agent()), must.Get(agent.Request{Counterparties: []string{bank.Lumen}}.For(visit.Key.Public()))
	for i := range 900 {
		long.Counterparties = append(long.Counterparties, fmt.Sprintf("n%d.shops.example", i))
	}
	for newChains := true; ; {
		order := world.Payment{Payee: bank.Lumen, Cents: 1, Reference: strings.Repeat("<", bank.MaxReference)}.Order()
		order.Path += "?" + strings.Repeat("a", 200)
		order.Body = append(order.Body, strings.Repeat(" ", 800)...)
		if newChains {
			order.By = must.Get(agent.New(visit.Key, must.Get(holder.Delegate(long))))
		}
		signed, answer := must.Get(visit.Sign(order)), httptest.NewRecorder()
		request := httptest.NewRequest(signed.Method, signed.Target, strings.NewReader(string(signed.Body)))
		request.Header = signed.Header
		if s.ServeHTTP(answer, request); answer.Code != http.StatusCreated && !newChains {
			return page.code()
		}
		newChains = newChains && answer.Code == http.StatusCreated
	}
}

// A stalledReader takes a page's first kilobytes, and then nothing.
type stalledReader struct {
	ctx     context.Context
	header  http.Header
	taken   int
	stalled func()
}

func (r *stalledReader) Header() http.Header { return r.header }
func (r *stalledReader) WriteHeader(int)     {}
func (r *stalledReader) Flush()              {}

func (r *stalledReader) Write(p []byte) (int, error) {
	if r.taken += len(p); r.taken > 8<<10 {
		r.stalled()
		<-r.ctx.Done()
	}
	return len(p), r.ctx.Err()
}

// BenchmarkFull reports the most memory that the process holds while visitors fill
// the sandbox with the largest visits, and then while every connection asks for one
// of those and stops reading. It opens no socket for the latter.
func BenchmarkFull(b *testing.B) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(MemoryLimit))
	var peak atomic.Int64
	go func() {
		for ; b.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			peak.Store(max(peak.Load(), int64(megabytesHeld())))
		}
	}()
	for b.Loop() {
		s := newSite(b, Options{})
		code := s.fill()
		var crowd, arrived sync.WaitGroup
		for range 8 {
			crowd.Go(func() {
				for s.fill() != "" {
				}
			})
		}
		crowd.Wait()
		b.ReportMetric(float64(s.guests.count()), "visits")
		b.ReportMetric(float64(peak.Load()), "MB-filled")

		ctx, leave := context.WithCancel(b.Context())
		for i := range MaxConnections {
			path := []string{"/demo/%s", "/api/demo/%s", "/api/demo/%s/stream"}[i%3]
			arrived.Add(1)
			crowd.Go(func() {
				reader := &stalledReader{ctx: ctx, header: http.Header{}, stalled: sync.OnceFunc(arrived.Done)}
				defer reader.stalled()
				s.ServeHTTP(reader, httptest.NewRequestWithContext(ctx, "GET", fmt.Sprintf(path, code), nil))
			})
		}
		arrived.Wait()
		b.ReportMetric(max(float64(peak.Load()), megabytesHeld()), "MB-stalled")
		leave()
		crowd.Wait()
	}
}
