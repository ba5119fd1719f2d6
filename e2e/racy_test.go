//go:build linux

package e2e

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// racy checks and writes in two steps, as a ledger built on a rate limiter does.
type racy struct{ store.Store }

func (r racy) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	result, err := r.Store.Apply(ctx, store.Tx{Partition: tx.Partition, Checks: tx.Checks})
	if err != nil || !result.Applied {
		return result, err
	}
	time.Sleep(5 * time.Millisecond)
	return r.Store.Apply(ctx, store.Tx{Partition: tx.Partition, Writes: tx.Writes})
}

// TestCampaignCatchesARacyLedger shows that the campaign's traffic and its judge
// can find a fault.
func TestCampaignCatchesARacyLedger(t *testing.T) {
	t.Parallel()
	w, b := testworld.New(t), newBank(t)
	shared := must.Get(embedded.InMemory(embedded.Options{}))
	t.Cleanup(func() { _ = shared.Close() })
	var nodes []*node
	for range 3 {
		l := must.Get(ledger.Open(t.Context(), racy{shared}, ledger.Options{Create: true}))
		t.Cleanup(func() { _ = l.Close() })
		guard := &gateway.Guard{Verifier: w.Verifier(func(c *verifier.Config) { c.Ledger = l }), Audience: testworld.Audience, Logger: slog.New(slog.DiscardHandler)}
		server := httptest.NewServer(must.Get(guard.Proxy([]gateway.Route{{Match: "POST /payments", Upstream: "core",
			Action: "payments.transfer",
			Amount: binding.Amount{Value: "/cents", Unit: binding.Minor, Currency: "EUR"},
			Payee:  binding.Payee{Fixed: "water.example"},
			Owner:  binding.Owner{None: true}}}, map[string]gateway.Upstream{"core": {URL: b.URL}})))
		t.Cleanup(server.Close)
		n := new(node)
		n.url.Store(&server.URL)
		nodes = append(nodes, n)
	}
	startTraffic(t, w, b, nodes, *seedFlag)
	testserver.Eventually(t, func() error {
		if b.broken() == nil {
			return errors.New("the judge finds nothing wrong with a racy ledger")
		}
		return nil
	})
}
