package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/store/storetest"
)

func TestAStoreWithoutALedgerIsRefused(t *testing.T) {
	b := &bank{newServer(t, nil), t}
	g := b.newGateway()
	wantError(t, g.tryStart(), ErrNoLedger)
	must.Succeed(t, Init(t.Context(), b.server, g.dir))
	g.start()
}

func TestInit(t *testing.T) {
	b, missing := &bank{newServer(t, nil), t}, filepath.Join(t.TempDir(), "missing")
	cutShort := &storetest.Faulty{Store: b.server}
	cutShort.FailNext(storetest.Lost, storetest.Unacknowledged)
	wantError(t, Init(t.Context(), cutShort, missing), storetest.ErrInjected)
	wantError(t, b.newGateway().tryStart(), ErrNoLedger)
	must.Succeed(t, Init(t.Context(), b.server, missing))
	wantError(t, Init(t.Context(), b.server, missing), ErrExists)

	g := b.gateway()
	g.pay(grant(link("bills", 100)), 100, "", Executed)
	g.stop()
	// As when one node of a cluster is replaced.
	partly := b.backup()
	partly[0] = nil
	b.restore(t, partly)
	wantError(t, Init(t.Context(), b.server, missing), ErrLost)
	b.restore(t, backup{})
	wantError(t, Init(t.Context(), b.server, g.dir), ErrHasHistory)
}

func TestAWipedStoreIsNeverAFreshBudget(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	id := g.pay(under, 100, "", OutcomeUnknown)
	b.restore(t, backup{})
	wantText(t, g.refusal(g.payment(under, 100, ""), mandate.Internal, ErrLost), "procura ledger recover")

	// The gateway has marked the store, so a newcomer cannot start afresh,
	// whether by a new ledger or by rebuilding from its own empty log.
	newcomer := b.newGateway()
	wantError(t, Init(t.Context(), b.server, newcomer.dir), ErrLost)
	if newcomer.tryStart() == nil {
		t.Fatal("a newcomer started")
	}
	_, err := b.recover(nil, newcomer)
	wantText(t, err, g.id)

	g.stop()
	b.mustRecover(g)
	newcomer.start().wantState(id, Unknown)
	g.start().refuses(g.payment(under, 1, ""), mandate.LimitTotal)
}

func TestReadsOfAStoreThatLostDataFail(t *testing.T) {
	under := grant(link("bills", 100))
	for name, read := range map[string]func(g *gateway, id string) error{
		"Reservation": func(g *gateway, id string) error { return second(g.Reservation(t.Context(), id)) },
		"Reconcile":   func(g *gateway, id string) error { return second(g.Reconcile(t.Context(), id, Executed, Note{})) },
		"Balances":    func(g *gateway, _ string) error { return second(g.Balances(t.Context(), under.root().Hash)) },
		"Enrolled":    func(g *gateway, _ string) error { return second(g.Enrolled(t.Context(), under, []string{"DE01"})) },
		"Unsettled": func(g *gateway, _ string) error {
			for _, err := range g.Unsettled(t.Context(), "") {
				return err
			}
			return nil
		},
	} {
		for _, wiped := range []bool{true, false} {
			b := newBank(t, nil)
			g := b.gateway()
			var earlier backup
			if !wiped {
				earlier = b.backup()
			}
			must.Succeed(t, g.Enrol(t.Context(), under, []string{"DE01"}, Note{}))
			id := g.pay(under, 100, "", OutcomeUnknown)
			b.restore(t, earlier)
			if err := read(g, id); !errors.Is(err, ErrLost) {
				t.Errorf("%s, wiped %v: got %v", name, wiped, err)
			}
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestALedgerMadeAnewStopsWhenAnOldGatewayReturns(t *testing.T) {
	b := newBank(t, nil)
	old, under := b.gateway(), grant(link("bills", 100))
	old.pay(under, 100, "", Executed)
	old.stop()
	b.restore(t, backup{})
	must.Succeed(t, Init(t.Context(), b.server, t.TempDir()))
	newcomer := b.gateway()
	newcomer.pay(under, 30, "", Executed)

	wantError(t, old.tryStart(), ErrLost)
	newcomer.refuses(newcomer.payment(under, 1, ""), ErrLost)
	newcomer.stop()
	b.mustRecover(old, newcomer)
	old.start().wantSpent(under, 130)
}

func TestAStorePutBackInTime(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		b := newBank(t, nil)
		g, other, under := b.gateway(), b.gateway(), grant(link("bills", 100))
		must.Succeed(t, g.look())
		earlier := b.backup()
		g.pay(under, 100, "", Executed)
		g.conn.cut.Store(true)
		b.restore(t, earlier)
		if restarted {
			b.restart()
			// All of the other's own writes are there, and still it must wait.
			other.refuses(other.payment(under, 100, ""), errWaiting)
		}
		g.conn.cut.Store(false)
		g.refuses(g.payment(under, 100, ""), ErrLost)
		other.refuses(other.payment(under, 100, ""), ErrLost)

		g.stop()
		other.stop()
		wantError(t, other.tryStart(), ErrLost)
		b.mustRecover(g, other)
		other.start().refuses(other.payment(under, 1, ""), mandate.LimitTotal)
		g.start()
	}
}

func TestEveryKindOfLostWriteIsNoticedAfterACrash(t *testing.T) {
	under := grant(link("bills", 100))
	for name, write := range map[string]func(g *gateway, h *Hold, unknown string){
		"admission": func(g *gateway, _ *Hold, _ string) { g.admit(g.payment(under, 1, "")) },
		"refused retry": func(g *gateway, _ *Hold, _ string) {
			g.refuses(g.payment(under, 1, "bill"), mandate.IdempotencyInProgress)
		},
		"settlement":     func(g *gateway, h *Hold, _ string) { g.settle(h, Result{Outcome: Executed}) },
		"reconciliation": func(g *gateway, _ *Hold, id string) { g.reconcile(id, Executed) },
		"enrolment":      func(g *gateway, _ *Hold, _ string) { must.Succeed(t, g.Enrol(t.Context(), under, nil, Note{})) },
		"revocation": func(g *gateway, _ *Hold, _ string) {
			must.Succeed(t, g.Revoke(t.Context(), Revocation{PrincipalID: hash("erika")}, Note{}))
		},
	} {
		b := newBank(t, nil)
		g := b.gateway()
		h, unknown := g.admit(g.payment(under, 1, "bill")), g.pay(under, 1, "", OutcomeUnknown)
		earlier := b.backup()
		write(g, h, unknown)
		g.crash()
		b.restore(t, earlier)
		if err := g.tryStart(); !errors.Is(err, ErrLost) {
			t.Errorf("a lost %s: got %v", name, err)
		}
	}
}

func TestALossIsNoticedManyRestartsLater(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 100))
	earlier := b.backup()[under.partition]
	g.pay(under, 100, "", Executed)
	for range 4 {
		g.stop()
		g.start()
	}
	g.stop()
	mixed := b.backup()
	mixed[under.partition] = earlier
	b.restore(t, mixed)
	wantError(t, g.tryStart(), ErrLost)
}

func TestAnIdleGatewayVouchesByItself(t *testing.T) {
	t.Parallel()
	b := newBank(t, nil)
	g, _, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	g.pay(under, 50, "", Executed)
	b.restart()
	testserver.Eventually(t, func() error { return second(g.try(g.payment(under, 50, ""))) })
	g.wantSpent(under, 100)
}

func TestADeadGatewayIsWaitedFor(t *testing.T) {
	b := newBank(t, nil)
	g, dead, left, under := b.gateway(), b.gateway(), b.gateway(), grant(link("bills", 100))
	dead.pay(under, 10, "", Executed)
	left.pay(under, 10, "", Executed)
	dead.crash()
	left.stop()
	g.pay(under, 10, "", Executed)

	b.restart()
	g.refuses(g.payment(under, 10, ""), mandate.Internal, errWaiting)
	wantText(t, g.look(), "writes: "+dead.id+";")
	newcomer := b.gateway()
	wantError(t, newcomer.Err(), errWaiting)

	dead.start()
	g.pay(under, 10, "", Executed)
	must.Succeed(t, newcomer.look())
}

func TestALostLeaveIsWaitedFor(t *testing.T) {
	b := newBank(t, nil)
	g, left, under := b.gateway(), b.gateway(), grant(link("bills", 100))
	must.Succeed(t, g.look())
	earlier := b.backup()
	g.conn.cut.Store(true)
	left.pay(under, 100, "", Executed)
	left.stop()
	b.restore(t, earlier)
	b.restart()
	g.conn.cut.Store(false)
	g.refuses(g.payment(under, 100, ""), errWaiting)
	wantError(t, left.tryStart(), ErrLost)
}

func TestAGatewayThatFailsToStartIsNotWaitedFor(t *testing.T) {
	b := newBank(t, nil)
	g, failing := b.gateway(), b.newGateway()
	faulty := &storetest.Faulty{Store: b.server}
	faulty.FailNext(storetest.Unacknowledged)
	failing.store = faulty
	wantError(t, failing.tryStart(), storetest.ErrInjected)
	b.restart()
	must.Succeed(t, g.look())
}

func TestNoFalseAlarm(t *testing.T) {
	under := grant(link("bills", 100))
	stories := map[string]func(g *gateway){
		"withdrawn": func(g *gateway) {
			h, err := g.Admit(t.Context(), g.payment(under, 1, "bill"))
			must.Succeed(t, err)
			h.Withdraw(t.Context())
		},
		"never recorded":  func(g *gateway) { must.Succeed(t, second(g.Admit(t.Context(), g.payment(under, 1, "")))) },
		"trailing commit": func(g *gateway) { _ = g.admit(g.payment(under, 1, "")).Settle(t.Context(), Result{Outcome: Executed}) },
		"in doubt": func(g *gateway) {
			for _, fault := range faults {
				g.conn.failWrite(0, fault)
				g.refuses(g.payment(under, 1, ""), mandate.Internal)
				g.rest()
			}
		},
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			b := newBank(t, nil)
			g := b.gateway()
			for _, end := range []func(){g.crash, g.stop} {
				for _, meanwhile := range []func(){func() {}, b.restart, func() { b.restore(t, backup{}); b.mustRecover(g) }} {
					story(g)
					end()
					must.Succeed(t, g.conn.Deliver(t.Context()))
					meanwhile()
					must.Succeed(t, g.start().Err())
					g.pay(under, 1, "bill", NotExecuted)
				}
			}
		})
	}
}

func TestAnAnswerFromADeposedServerDoesNotCount(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.newGateway(), grant(link("bills", 100))
	slow := &slowAnswer{Store: b.server}
	g.store = slow
	g.start()
	earlier := b.backup()
	slow.meanwhile.Store(new(func() {
		b.restore(t, earlier)
		b.restart()
		must.Succeed(t, g.look())
	}))
	g.refuses(g.payment(under, 100, ""), mandate.Internal)
	g.rest()
	g.pay(under, 100, "", Executed)
}

func TestAnEmbeddedFolderIsComparedWithTheLog(t *testing.T) {
	under, folder := grant(link("bills", 100)), t.TempDir()
	g := &gateway{t: t, clock: new(clock).Now, dir: t.TempDir(), create: true}
	run := func(folder string, work func()) error {
		s, err := embedded.Open(folder, embedded.Options{Now: g.clock})
		must.Succeed(t, err)
		defer s.Close()
		g.store = s
		if err := g.tryStart(); err != nil {
			return err
		}
		work()
		g.stop()
		return nil
	}
	// Until the log has history, any new folder will do.
	must.Succeed(t, run(t.TempDir(), func() {}))
	must.Succeed(t, run(folder, func() { g.pay(under, 10, "", Executed) }))
	old := copyOf(t, folder)
	must.Succeed(t, run(folder, func() { g.pay(under, 90, "", Executed) }))

	wantError(t, run(old, nil), ErrLost)
	must.Succeed(t, os.RemoveAll(folder))
	wantError(t, run(folder, nil), ErrNoLedger)
	for _, folder := range []string{old, folder} {
		s, err := embedded.Open(folder, embedded.Options{Now: g.clock})
		must.Succeed(t, err)
		_, err = Recover(t.Context(), s, RecoverOptions{Dirs: []string{g.dir}, Keys: auditKeys, Now: g.clock})
		must.Succeed(t, errors.Join(err, s.Close()))
		must.Succeed(t, run(folder, func() { g.wantSpent(under, 100) }))
	}
}

func TestRealServers(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testserver.Server{"redis": testserver.Redis, "postgres": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			s := openRemote(t, server)
			must.Succeed(t, Init(t.Context(), s, t.TempDir()))
			g := (&gateway{t: t, store: s, clock: time.Now, dir: t.TempDir()}).start()
			idle := (&gateway{t: t, store: s, clock: time.Now, dir: t.TempDir()}).start()
			root := link("bills", 100)
			root.Expires = time.Now().Add(day).Unix()
			under := grant(root)
			g.pay(under, 50, "", Executed)

			server.Kill()
			g.refuses(g.payment(under, 1, ""), mandate.Internal)
			server.Start()
			testserver.Eventually(t, func() error { return second(g.try(g.payment(under, 25, ""))) })

			wipe(server)
			g.refuses(g.payment(under, 100, ""), mandate.Internal, ErrLost)
			g.stop()
			idle.stop()
			_, err := Recover(t.Context(), s, RecoverOptions{Dirs: []string{g.dir, idle.dir}, Keys: auditKeys})
			must.Succeed(t, err)
			idle.start().wantSpent(under, 75)
		})
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	g.stop()
	_, err := b.Apply(t.Context(), store.Tx{Writes: []store.Write{store.Put(rosterKey, []byte(`{"format":2,"gateways":[]}`), store.Never)}})
	must.Succeed(t, err)
	wantText(t, g.tryStart(), "use a newer release")
	wantText(t, second(b.recover(nil, g)), "use a newer release")

	b = newBank(t, nil)
	g = b.gateway()
	g.Trail(position{Format: format + 1})
	g.crash()
	wantText(t, g.tryStart(), "use a newer release")
	wantText(t, second(b.recover(nil, g)), "use a newer release")
}

// A rebuild sets each gateway's count of writes to what its log shows, so the
// store from before it can have a higher count and still lack later writes.
func TestAStoreFromBeforeARebuildIsALoss(t *testing.T) {
	for _, running := range []bool{true, false} {
		b := newBank(t, nil)
		g, under := b.gateway(), grant(link("bills", 100))
		for range 5 {
			g.stop()
			g.start()
		}
		g.stop()
		before := b.backup()
		b.restore(t, backup{})
		b.mustRecover(g)
		g.start().pay(under, 100, "", Executed)
		if running {
			b.restore(t, before)
			g.refuses(g.payment(under, 100, ""), ErrLost)
		}
		g.crash()
		b.restore(t, before)
		wantError(t, g.tryStart(), ErrLost)
		b.mustRecover(g)
		g.start().wantSpent(under, 100)
	}
}

func TestALogWithoutHistoryMayMoveToANewLedger(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	g.stop()
	b.mustRecover(g)
	g.start().stop()
	b.restore(t, backup{})
	must.Succeed(t, Init(t.Context(), b.server, g.dir))
	g.start().pay(grant(link("bills", 100)), 1, "", Executed)
	g.crash()
	g.start()
}
