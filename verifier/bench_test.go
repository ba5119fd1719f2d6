package verifier_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// BenchmarkVerify times whole decisions, with the store's own work left out and
// no audit log. After each it times one bare ES256 check, so that x-ecdsa holds on
// a busy machine too. That is the cost as a multiple of the signatures checked:
// one if the chain is cached, and otherwise the PID's two and each link's as well.
func BenchmarkVerify(b *testing.B) {
	for _, depth := range []int{0, 2, 5} {
		for _, chain := range []string{"cached", "never-seen"} {
			b.Run(fmt.Sprintf("%s/depth=%d", chain, depth), func(b *testing.B) { benchmarkVerify(b, depth, chain == "cached") })
		}
	}
}

func benchmarkVerify(b *testing.B, depth int, cached bool) {
	w := newWorld(b)
	memory := &idleStore{Store: must.Get(embedded.InMemory(embedded.Options{}))}
	defer memory.Close()
	l := must.Get(ledger.Open(b.Context(), memory, ledger.Options{Create: true}))
	defer l.Close()
	memory.idle.Store(true)
	v := w.Verifier(func(c *verifier.Config) { c.Ledger = l })
	var agent *testworld.Agent
	var header string
	requests := make([]verifier.Request, 1+b.N)
	for i := range requests {
		if i == 0 || !cached {
			agent = w.Approve(capped(1 << 50))
			for range depth {
				agent = agent.Delegate()
			}
			header = agent.Header()
		}
		requests[i] = verifier.Request{ChainHeader: header, Invocation: agent.Sign(bill), Audience: testworld.Audience, Call: bill}
	}
	must.Get(v.Verify(b.Context(), requests[0]))
	digest := sha256.Sum256(nil)
	r, s, err := ecdsa.Sign(rand.Reader, agent.Key, digest[:])
	if err != nil {
		b.Fatal(err)
	}

	var whole, bare time.Duration
	b.ResetTimer()
	for _, request := range requests[1:] {
		start := time.Now()
		must.Get(v.Verify(b.Context(), request))
		decided := time.Now()
		if !ecdsa.Verify(&agent.Key.PublicKey, digest[:], r, s) {
			b.Fatal("the bare check failed")
		}
		whole, bare = whole+decided.Sub(start), bare+time.Since(decided)
	}
	if !cached {
		bare *= time.Duration(3 + depth)
	}
	b.ReportMetric(float64(whole)/float64(b.N), "ns/op")
	b.ReportMetric(float64(whole)/float64(bare), "x-ecdsa")
}

// An idleStore says yes to every transaction once the ledger is open.
type idleStore struct {
	store.Store
	idle atomic.Bool
}

var noCounters = make([]int64, 64)

func (s *idleStore) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	if s.idle.Load() {
		return store.Result{Applied: true, Counters: noCounters}, nil
	}
	return s.Store.Apply(ctx, tx)
}
