//go:build linux

package bench

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier/ledger"
)

// BenchmarkCrash kills a gateway that has five million records in its log, and
// times the way from its next launch to a payment. Then it verifies that log.
func BenchmarkCrash(b *testing.B) {
	w, s := testworld.New(b), scenario{store: "embedded", depth: 2, mandates: 100}
	g, payments := startGateway(b, w, s.store, paymentRoute(startBank(b).URL)), s.payments(w)
	must.Succeed(b, g.Stop())
	public := procura(b, "keys", "public", filepath.Join(g.dir, "audit.pem"))
	must.Succeed(b, os.WriteFile(filepath.Join(g.dir, "audit.jwk"), public, 0o600))

	const records = 5_000_000
	for _, step := range []struct{ from, to int }{{0, records / 10}, {records / 10, records}} {
		fill(b, g.dir, (step.to-step.from)/2)
		g.start(b)
		var slowest time.Duration
		for range 3 {
			g.subject(payments).round(b, connections, requests/4)
			g.Kill()
			launched := time.Now()
			g.start(b)
			must.Succeed(b, g.subject(payments).send(payments(0)))
			slowest = max(slowest, time.Since(launched))
		}
		must.Succeed(b, g.Stop())

		took, peak := verifyLog(b, g.dir)
		fmt.Printf("%7d records: paid %.2f s after launch; audit verify %.0f records/s in %d MB\n", step.to, slowest.Seconds(), float64(step.to)/took.Seconds(), peak)
	}
	g.start(b)
	b.ReportMetric(0, "ns/op")
}

// verifyLog watches the command's memory while it runs, since the peak that the
// kernel reports at its end includes that of the process which started it.
func verifyLog(tb testing.TB, dir string) (took time.Duration, peakMB int) {
	cmd := pinned(must.Get(process.Procura()), "audit", "verify", filepath.Join(dir, "audit"), "--key", filepath.Join(dir, "audit.jwk"))
	started, ended := time.Now(), make(chan error)
	must.Succeed(tb, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			must.Succeed(tb, err)
			return time.Since(started), peakMB
		case <-time.After(10 * time.Millisecond):
			peakMB = max(peakMB, memoryMB(cmd.Process.Pid, "VmHWM"))
		}
	}
}

// fill pays through the ledger itself, which is quicker than signing. Each payment
// makes two records, and each tenth is under a new chain of depth 2.
func fill(tb testing.TB, dir string, payments int) {
	log := must.Get(audit.Open(filepath.Join(dir, "audit"), audit.Options{Signer: must.Get(keys.Load(filepath.Join(dir, "audit.pem")))}))
	data := must.Get(embedded.Open(filepath.Join(dir, "data"), embedded.Options{}))
	l := must.Get(ledger.Open(tb.Context(), data, ledger.Options{Log: log}))
	hash := func() string { return b64.Hash(rand.Text()) }
	call := ledger.Call{Route: "POST " + paymentPath, Action: "payments.transfer", Payee: "water.example", Amount: &mandate.Amount{Value: 42_50, Currency: "EUR"}}

	const callers = 500
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			var grant *ledger.Grant
			for i := range payments / callers {
				if i%10 == 0 {
					links := make([]ledger.Link, 3)
					for depth := range links {
						links[depth] = ledger.Link{Hash: hash(), Agent: hash(), Expires: time.Now().Add(24 * time.Hour).Unix(), Total: &mandate.Amount{Value: 1 << 40, Currency: "EUR"}}
					}
					grant = ledger.NewGrant(hash(), hash(), links)
				}
				hold := must.Get(l.Admit(tb.Context(), ledger.Admission{
					Grant: grant, Call: call, Nonce: rand.Text(), ArgsHash: hash(), InvocationHash: hash(), Deadline: time.Now().Add(mandate.MaxInvocationAge),
				}))
				must.Get(hold.Record(tb.Context()))
				if err := hold.Settle(tb.Context(), ledger.Result{Outcome: ledger.Executed, Status: 200}); err != nil {
					tb.Error(err)
				}
			}
		})
	}
	running.Wait()
	must.Succeed(tb, cmp.Or(l.Close(), data.Close(), log.Close()))
}
