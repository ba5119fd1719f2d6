//go:build unix

package ledger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
)

// BenchmarkReserveAndSettle has 64 callers pay under chains of depth 2, with
// three totals, on durable stores and without an audit log. The CPU is this
// process's: it includes the embedded store, and not a server.
func BenchmarkReserveAndSettle(b *testing.B) {
	grants := make([]*Grant, 10_000)
	for i := range grants {
		links := make([]Link, 3)
		for depth := range links {
			links[depth] = link(fmt.Sprint(i, "/", depth), store.MaxCounter)
			links[depth].Expires = time.Now().Add(day).Unix()
		}
		grants[i] = grant(links...)
	}
	local, err := embedded.Open(b.TempDir(), embedded.Options{})
	must.Succeed(b, err)
	defer local.Close()

	embeddedRate := make(map[int]float64)
	for _, kind := range []struct {
		name  string
		store store.Store
	}{{"embedded", local}, {"redis", openRemote(b, testserver.Redis(b))}, {"postgres", openRemote(b, testserver.Postgres(b))}} {
		l, err := Open(b.Context(), kind.store, Options{Create: true})
		must.Succeed(b, err)
		for _, mandates := range []int{1, len(grants)} {
			b.Run(fmt.Sprintf("%s/mandates=%d", kind.name, mandates), func(b *testing.B) {
				b.ReportAllocs()
				before := cpuTime()
				payConcurrently(b, l, grants[:mandates])
				rate := float64(b.N) / b.Elapsed().Seconds()
				b.ReportMetric(rate, "pairs/s")
				b.ReportMetric(float64((cpuTime()-before).Microseconds())/float64(b.N), "client-cpu-µs/op")
				if kind.store == local {
					embeddedRate[mandates] = rate
				} else if embeddedRate[mandates] > 0 {
					b.ReportMetric(rate/embeddedRate[mandates], "of-embedded")
				}
			})
		}
		must.Succeed(b, l.Close())
	}
}

func payConcurrently(b *testing.B, l *Ledger, grants []*Grant) {
	ctx := context.Background()
	call := Call{Route: "POST /payments", Action: "payments.transfer", Payee: "water.example", Amount: eur(1)}
	var started atomic.Int64
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for started.Add(1) <= int64(b.N) {
				h, err := l.Admit(ctx, Admission{
					Grant: grants[rand.IntN(len(grants))], Call: call,
					Nonce: strconv.FormatUint(rand.Uint64(), 36), Deadline: time.Now().Add(time.Minute),
				})
				if err == nil {
					err = h.Settle(ctx, Result{Outcome: Executed})
				}
				if err != nil {
					b.Error(withCause(err))
					return
				}
			}
		})
	}
	callers.Wait()
	l.background.Wait()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
