package verifier_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/verifier"
)

// BenchmarkVerify times whole decisions, on a ledger in memory and without an
// audit log. After each it times one bare ES256 check, so that the ratio of the
// two, x-ecdsa, holds on a busy machine too.
func BenchmarkVerify(b *testing.B) {
	for _, depth := range []int{0, 2, 5} {
		for _, chain := range []string{"cached", "never-seen"} {
			b.Run(fmt.Sprintf("%s/depth=%d", chain, depth), func(b *testing.B) { benchmarkVerify(b, depth, chain == "cached") })
		}
	}
}

func benchmarkVerify(b *testing.B, depth int, cached bool) {
	w := newWorld(b)
	v := w.Verifier()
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
	must(v.Verify(b.Context(), requests[0]))
	digest := sha256.Sum256(nil)
	r, s, err := ecdsa.Sign(rand.Reader, agent.Key, digest[:])
	if err != nil {
		b.Fatal(err)
	}

	var whole, bare time.Duration
	b.ResetTimer()
	for _, request := range requests[1:] {
		start := time.Now()
		must(v.Verify(b.Context(), request))
		decided := time.Now()
		if !ecdsa.Verify(&agent.Key.PublicKey, digest[:], r, s) {
			b.Fatal("the bare check failed")
		}
		whole, bare = whole+decided.Sub(start), bare+time.Since(decided)
	}
	b.ReportMetric(float64(whole)/float64(b.N), "ns/op")
	b.ReportMetric(float64(whole)/float64(bare), "x-ecdsa")
}
