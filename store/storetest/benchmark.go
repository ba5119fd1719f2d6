//go:build unix

package storetest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/procura/procura/store"
)

// Benchmark has 64 callers make payments, each a pair of transactions like the
// ledger's admit and settle, under one mandate and spread over 10,000.
func Benchmark(b *testing.B, s store.Store) {
	w := newWorkload(b, s)
	for _, mandates := range []int{1, len(w.mandates)} {
		b.Run("mandates="+strconv.Itoa(mandates), func(b *testing.B) {
			b.ReportAllocs()
			before := cpuTime()
			var started atomic.Int64
			var callers sync.WaitGroup
			for range 64 {
				callers.Go(func() {
					var p payment
					for started.Add(1) <= int64(b.N) {
						if err := w.pay(&p, &w.mandates[rand.IntN(mandates)]); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "payments/s")
			b.ReportMetric(float64((cpuTime()-before).Microseconds())/float64(b.N), "client-cpu-µs/op")
		})
	}
}

type workload struct {
	store          store.Store
	incarnations   [store.Partitions][]byte
	marker, record []byte
	mandates       []mandate
	serial         atomic.Int64
}

type mandate struct {
	partition   int
	revocations [7]string
	totals      [3]string
}

// A payment is the memory that one caller uses again and again.
type payment struct {
	checks checks
	writes writes
}

func newWorkload(b *testing.B, s store.Store) *workload {
	w := &workload{store: s, marker: make([]byte, 100), mandates: make([]mandate, 10000)}
	digest := func(parts ...any) string {
		sum := sha256.Sum256(fmt.Append(nil, parts...))
		return hex.EncodeToString(sum[:])
	}
	for i := 0; len(w.record) < 500; i++ {
		w.record = append(w.record, digest(i)[:50]...)
	}
	for i := range w.mandates {
		m := &w.mandates[i]
		m.partition = i % store.Partitions
		for j := range m.revocations {
			m.revocations[j] = "r/" + digest(i, j)[:43]
		}
		for j := range m.totals {
			m.totals[j] = "/t/" + digest(i) + digest(i, j)
		}
	}
	for p := range store.Partitions {
		name, err := s.Incarnation(ctx, p)
		if err == nil {
			_, err = s.Apply(ctx, store.Tx{Partition: p, Writes: writes{store.Put("marker", w.marker, store.Never)}})
		}
		if err != nil {
			b.Fatal(err)
		}
		w.incarnations[p] = []byte(name)
	}
	w.serial.Store(time.Now().UnixNano())
	return w
}

func (w *workload) pay(p *payment, m *mandate) error {
	now := time.Now()
	id := strconv.FormatInt(w.serial.Add(1), 10)
	nonce, open := "n/"+strconv.FormatUint(rand.Uint64(), 36)+m.revocations[0][:24], "/o/"+id

	p.checks = append(p.checks[:0],
		store.Incarnation(w.incarnations[m.partition]), store.Equal("marker", w.marker), store.AtLeast("writer", 0),
		store.Different(nonce, w.record[:32]), store.Before(now.Add(time.Minute)))
	for _, key := range m.revocations {
		p.checks = append(p.checks, store.Absent(key))
	}
	p.checks = append(p.checks, store.Absent(nonce))
	p.writes = append(p.writes[:0], store.Add("writer", 1, store.Never),
		store.Put(nonce, w.record[:32], now.Unix()+240), store.Put(open, w.record, store.Never))
	for _, key := range m.totals {
		p.checks = append(p.checks, store.Within(key, 100, store.MaxCounter))
		p.writes = append(p.writes, store.Add(key, 100, now.Unix()/86400*86400+30*86400))
	}
	if err := w.apply(p, m); err != nil {
		return err
	}

	p.checks = append(p.checks[:3], store.Equal(open, w.record))
	p.writes = append(p.writes[:1], store.Delete(open), store.Put("c/"+id, w.record, now.Unix()+7*86400))
	return w.apply(p, m)
}

func (w *workload) apply(p *payment, m *mandate) error {
	result, err := w.store.Apply(ctx, store.Tx{Partition: m.partition, Checks: p.checks, Writes: p.writes})
	if err == nil && !result.Applied {
		return fmt.Errorf("check %d failed", result.Failed)
	}
	return err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
