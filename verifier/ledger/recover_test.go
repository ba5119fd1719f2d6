package ledger

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/storetest"
)

func TestRecoverRestoresEverythingButResponses(t *testing.T) {
	b := newBank(t, nil)
	g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100), link("water", 50))
	signed, retry := g.payment(under, 1, "executed"), g.payment(under, 1, "executed")
	executed, accepted := g.admit(signed), other.admit(g.payment(under, 2, "accepted"))
	g.settle(executed, Result{Outcome: Executed, Reference: "tx-1", Response: &Response{Body: []byte("paid")}})
	other.refuses(retry, mandate.AlreadyExecuted)
	other.settle(accepted, Result{Accepted: true, Reference: "tx-2"})
	reconciled := other.admit(g.payment(under, 4, "reconciled"))
	other.settle(reconciled, Result{Accepted: true, Reference: "tx-3"})
	g.reconcile(reconciled.ID(), NotExecuted)
	must.Succeed(t, g.Enrol(t.Context(), under, []string{"DE01"}, Note{}))
	must.Succeed(t, other.Enrol(t.Context(), under, []string{"DE02"}, Note{}))
	must.Succeed(t, other.Revoke(t.Context(), Revocation{MandateHash: hash("stolen")}, Note{}))
	g.stop()
	other.stop()
	want := b.contents(t)

	b.restore(t, backup{})
	report := b.mustRecover(other, g)
	ids := slices.Sorted(slices.Values([]string{g.id, other.id}))
	if want := (Recovery{ids, report.Records, 1, 1, 1, 4, 1, 1}); !reflect.DeepEqual(report, want) {
		t.Errorf("the report is %+v, want %+v", report, want)
	}
	for p, got := range b.contents(t) {
		delete(want[p], responseKey(executed.ID()))
		for key, value := range want[p] {
			// Stamps, rosters, and what a nonce or a key notes of its spender, are not the same bytes.
			if found, ok := got[key]; !ok || found != value && !bytes.ContainsAny([]byte(key[:1]), "snk") && key != rosterKey {
				t.Errorf("%s is %s, want %s", key, found, value)
			}
		}
		if len(got) != len(want[p]) {
			t.Errorf("partition %d has %d keys, want %d", p, len(got), len(want[p]))
		}
	}
	g.start().refuses(signed, mandate.Replay)
	g.refuses(retry, mandate.Replay)
	g.refuses(g.payment(under, 1, "executed"), mandate.AlreadyExecuted)
	g.refuses(g.payment(under, 2, "accepted"), mandate.IdempotencyUnresolved)
	g.pay(under, 47, "reconciled", Executed)
}

func TestRecoverRefusesAndChangesNothing(t *testing.T) {
	b := newBank(t, nil)
	g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	old := &gateway{dir: copyOf(t, g.dir)}
	g.pay(under, 60, "", Executed)
	g.stop()
	must.Succeed(t, other.look())
	refuses := func(text string, gateways ...*gateway) {
		t.Helper()
		before := fmt.Sprint(b.contents(t))
		wantText(t, second(b.recover(nil, gateways...)), text)
		if fmt.Sprint(b.contents(t)) != before {
			t.Errorf("%s: the store changed", text)
		}
	}
	refuses("still writing", g, other)
	other.stop()
	refuses("needs the audit folder")
	refuses(g.id, other)
	refuses(other.id, g)
	refuses("old copy", old, other)
	refuses("the same gateway's log", g, old, other)
	refuses("holds no audit log", g, other, b.newGateway())

	tampered := &gateway{dir: copyOf(t, g.dir)}
	files, _ := filepath.Glob(filepath.Join(tampered.dir, "*.jsonl"))
	log, err := os.ReadFile(files[0])
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(files[0], bytes.Replace(log, []byte(`"n":60`), []byte(`"n":10`), 1), 0o600))
	refuses("was changed", tampered, other)
	wantText(t, second(Recover(t.Context(), b.server, RecoverOptions{Dirs: []string{g.dir, other.dir}})), "key")

	b.restore(t, backup{})
	refuses(g.id, other)
}

func TestRecoverAsksForAGatewayThatLeftBeforeTheOthersCame(t *testing.T) {
	b := newBank(t, nil)
	first, under := b.gateway(), grant(link("bills", 100))
	first.pay(under, 60, "", Executed)
	first.stop()
	next := b.gateway()
	next.stop()
	b.restore(t, backup{})
	wantText(t, second(b.recover(nil, next)), first.id)
}

func TestRecoverAsksAboutAGatewayWithoutALog(t *testing.T) {
	b := newBank(t, nil)
	l, err := Open(t.Context(), b.server, Options{Now: b.clock.Now})
	must.Succeed(t, err)
	unlogged, under := &gateway{Ledger: l, t: t, clock: b.clock.Now}, grant(link("bills", 100))
	unlogged.pay(under, 60, "", Executed)
	must.Succeed(t, l.Close())
	g := b.gateway()
	g.stop()
	wantText(t, second(b.recover(nil, g)), "without-audit-log")
}

func TestRecoverWithoutALogKeepsWhatTheStoreKnows(t *testing.T) {
	b := newBank(t, nil)
	g, gone, under := b.gateway(), b.gateway(), grant(link("bills", 1000))
	g.pay(under, 1, "executed", NotExecuted)
	g.pay(under, 2, "", Executed)
	gone.pay(under, 10, "executed", Executed)
	running := gone.admit(gone.payment(under, 20, "running")).ID()
	earlier := b.backup()
	g.pay(under, 100, "", Executed)
	gone.pay(under, 200, "", Executed)
	g.stop()
	gone.crash()
	b.restore(t, earlier)

	for range 2 {
		must.Succeed(t, second(b.recover([]string{gone.id}, g)))
		g.start().wantSpent(under, 132)
		g.wantState(running, Pending)
		g.refuses(g.payment(under, 10, "executed"), mandate.AlreadyExecuted)
		g.refuses(g.payment(under, 20, "running"), mandate.IdempotencyUnresolved)
		g.stop()
	}

	// If the log turns up after all, its gateway says what is missing.
	wantError(t, gone.tryStart(), ErrLost)
	b.mustRecover(g, gone)
	gone.start().wantSpent(under, 332)
}

func TestRecoverReleasesWhatWasNeverRecorded(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	must.Succeed(t, second(g.Admit(t.Context(), g.payment(under, 100, "bill"))))
	g.crash()
	b.mustRecover(g)
	if open := g.start().unsettled(""); len(open) > 0 {
		t.Errorf("%v are open", open)
	}
	g.pay(under, 100, "bill", Executed)
}

func TestRecoverKeepsACommitThatOnlyTheStoreHas(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	h := g.admit(g.payment(under, 100, "bill"))
	killed := copyOf(t, g.dir)
	g.settle(h, Result{Outcome: Executed, Response: &Response{Body: []byte("paid")}})
	g.crash()
	g.dir = killed
	b.mustRecover(g)
	g.start().wantState(h.ID(), Committed)
	if responseIn(g.refusal(g.payment(under, 100, "bill"), mandate.AlreadyExecuted)) == nil {
		t.Error("the response is gone")
	}
}

func TestLateProofOfExecutionIsInTheLogAtOnce(t *testing.T) {
	for _, idem := range []string{"", "bill"} {
		b := newBank(t, nil)
		g, under := b.gateway(), grant(link("bills", 100))
		h := g.admit(g.payment(under, 100, idem))
		b.clock.tick(time.Minute)
		g.reconcile(h.ID(), NotExecuted)
		g.settle(h, Result{Outcome: Executed})
		g.dir = copyOf(t, g.dir)
		g.crash()
		b.restore(t, backup{})
		b.mustRecover(g)
		g.start().wantSpent(under, 100)
	}
}

// A crash can keep a release from the log. The rebuild then has two attempts at
// one intention that may have run, and clocks cannot say which came last.
func TestAKeyStaysTakenWhileAnyAttemptMayHaveRun(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		for _, last := range []Outcome{NotExecuted, Executed} {
			b := newBank(t, nil)
			g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
			h := g.admit(g.payment(under, 10, "bill"))
			killed := copyOf(t, g.dir)
			g.settle(h, Result{Outcome: NotExecuted})
			attempts := []string{h.ID(), other.pay(under, 10, "bill", OutcomeUnknown)}
			g.crash()
			other.stop()
			g.dir = killed
			b.restore(t, backup{})
			b.mustRecover(g, other)

			g.start().reconcile(attempts[order[0]], NotExecuted)
			wantText(t, g.refusal(g.payment(under, 10, "bill"), mandate.IdempotencyUnresolved), attempts[order[1]])
			g.reconcile(attempts[order[1]], last)
			if last == Executed {
				g.refuses(g.payment(under, 10, "bill"), mandate.AlreadyExecuted)
			} else {
				g.pay(under, 100, "bill", Executed)
			}
		}
	}
}

func TestARecoverCutShortLeavesTheLedgerClosed(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	g.pay(under, 10, "bill", Executed)
	earlier := b.backup()
	g.pay(under, 20, "", Executed)
	g.stop()

	// The partition is closed, given its calls, given its totals and reopened, with a write each.
	for step := range 4 {
		for _, fault := range faults {
			b.restore(t, earlier)
			faulty, writes := &storetest.Faulty{Store: b.server}, 0
			faulty.FailWhen(func(tx store.Tx) storetest.Fault {
				if tx.Partition == under.partition {
					if writes++; writes == step+1 {
						return fault
					}
				}
				return storetest.NoFault
			})
			_, err := Recover(t.Context(), faulty, RecoverOptions{Dirs: []string{g.dir}, Keys: auditKeys, Now: b.clock.Now})
			wantError(t, err, storetest.ErrInjected)
			if finished := step == 3 && fault == storetest.Unacknowledged; !finished {
				wantError(t, b.newGateway().tryStart(), ErrLost)
			}

			b.mustRecover(g)
			next := b.gateway()
			next.pay(under, 70, "", Executed)
			must.Succeed(t, faulty.Deliver(t.Context()))
			next.wantSpent(under, 100)
			next.stop()
		}
	}
}

func TestRecoverFailsIfTheStoreRestartsMeanwhile(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	g.stop()
	slow := &slowAnswer{Store: b.server}
	slow.meanwhile.Store(new(b.restart))
	_, err := Recover(t.Context(), slow, RecoverOptions{Dirs: []string{g.dir}, Keys: auditKeys, Now: b.clock.Now})
	wantText(t, err, "run it again")
	wantError(t, g.tryStart(), ErrLost)
}

func TestRecoverBringsBackNothingThatWasPruned(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	h := g.admit(g.payment(under, 10, "bill"))
	earlier := b.backup()
	g.settle(h, Result{Outcome: Executed})
	g.stop()
	b.clock.tick(40 * day)
	b.restore(t, earlier)
	b.mustRecover(g)
	if left := b.contents(t)[under.partition]; len(left) != len([]string{stampKey, rosterKey, g.writerKey}) {
		t.Errorf("the partition holds %v", left)
	}
}

// heapWatch drops a rebuild's bulk writes, which a store in this process would
// keep on the heap, and notes the most that was live at any of them.
type heapWatch struct {
	store.Store
	most uint64
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (h *heapWatch) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	if len(tx.Writes) < batchWrites {
		return h.Store.Apply(ctx, tx)
	}
	h.most = max(h.most, liveHeap())
	return store.Result{Applied: true}, nil
}

func TestRecoverKeepsNoSettledCallInMemory(t *testing.T) {
	growth := func(calls int) int64 {
		b := newBank(t, nil)
		g, under := b.gateway(), grant(link("bills", 100))
		for i := range calls {
			h := g.newHold(g.payment(under, 1, fmt.Sprint(i)), 0)
			g.Trail(&admissionEvent{record: h.record, Partition: under.partition})
			g.Trail(&settlementEvent{ID: h.ID(), Outcome: []Outcome{Executed, NotExecuted}[i%2]})
			if i%500 == 0 {
				must.Succeed(t, g.recordPosition())
			}
		}
		g.stop()
		watch, before := &heapWatch{Store: b.server}, liveHeap()
		report, err := Recover(t.Context(), watch, RecoverOptions{Dirs: []string{g.dir}, Keys: auditKeys, Now: b.clock.Now})
		if err != nil || report.Committed+report.Released != calls {
			t.Fatalf("restored %+v, %v", report, err)
		}
		return int64(watch.most) - int64(before)
	}
	// The slack is for the log reader's own buffers.
	if few, many := growth(5000), growth(15_000); many-few > 10_000*150 {
		t.Errorf("5,000 calls took %d bytes, and 15,000 took %d", few, many)
	}
}
