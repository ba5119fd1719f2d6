package agent_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// A bank is an API behind the real guard.
type bank struct {
	*testworld.World
	server    *httptest.Server
	transport *agent.Transport
	// arrived counts requests, and executed those that the guard let through.
	arrived, executed atomic.Int64
}

// An edge stands before the guard, and sees the n-th request arrive.
type edge func(n int64, w http.ResponseWriter, r *http.Request, guard http.Handler)

func route(match string, format binding.Format, amount string) gateway.Route {
	m := binding.Mapping{Action: "read", Body: format, Amount: binding.Amount{None: true}, Payee: binding.Payee{None: true}, Owner: binding.Owner{None: true}}
	if amount != "" {
		m.Action, m.Payee = "payments.transfer", binding.Payee{Fixed: "water.example"}
		m.Amount = binding.Amount{Value: amount, Unit: binding.Minor, Currency: "EUR"}
	}
	return gateway.Route{Match: match, Mapping: m}
}

func newBank(t *testing.T, start func(*httptest.Server), front edge) *bank {
	b, quiet := &bank{World: testworld.New(t)}, slog.New(slog.DiscardHandler)
	log := must.Get(audit.Open(t.TempDir(), audit.Options{Signer: identity.NewKey()}))
	store := must.Get(embedded.InMemory(embedded.Options{}))
	books := must.Get(ledger.Open(t.Context(), store, ledger.Options{Log: log, Create: true, Logger: quiet}))
	t.Cleanup(func() {
		for _, closer := range []io.Closer{books, log, store} {
			closer.Close()
		}
	})
	guard := &gateway.Guard{Verifier: b.Verifier(func(c *verifier.Config) { c.Ledger = books }), Audience: testworld.Audience, Logger: quiet}
	guarded := must.Get(guard.Protect([]gateway.Route{
		route("POST /json", binding.JSON, "/amount"),
		route("POST /v1/transfers", binding.Form, "/amount"),
		route("POST /xml", binding.XML, "/Amount"),
		route("POST /bodiless", binding.JSON, "query:amount"),
		route("GET /balance", binding.JSON, ""),
	}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "decline" {
			w.WriteHeader(http.StatusPaymentRequired)
			return
		}
		b.executed.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":"p-1"}`)
	})))

	b.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := b.arrived.Add(1); front != nil {
			front(n, w, r, guarded)
		} else {
			guarded.ServeHTTP(w, r)
		}
	}))
	start(b.server)
	t.Cleanup(b.server.Close)
	b.transport = &agent.Transport{
		Agent:    approve(b.World, testworld.Limits(150_00, 300_00)),
		Audience: testworld.Audience,
		Origin:   b.server.URL,
		Base:     b.server.Client().Transport,
	}
	return b
}

func plainHTTP(s *httptest.Server) { s.Start() }

func http2(s *httptest.Server) {
	s.EnableHTTP2 = true
	s.StartTLS()
}

func (b *bank) wantCounts(t *testing.T, arrived, executed int64) {
	t.Helper()
	if a, e := b.arrived.Load(), b.executed.Load(); a != arrived || e != executed {
		t.Errorf("%d requests arrived and %d ran, want %d and %d", a, e, arrived, executed)
	}
}

func withPayment(ctx context.Context, cents int64) context.Context {
	return agent.WithCall(ctx, payment(cents))
}
