package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// race tries n calls at once, and returns those admitted. The rest must get
// the given refusal.
func race(t *testing.T, n int, refusal mandate.Code, try func(i int) (*Hold, error)) (admitted []int) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			_, err := try(i)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				admitted = append(admitted, i)
			} else if !errors.Is(err, refusal) {
				t.Errorf("got %s, want %s", withCause(err), refusal)
			}
		})
	}
	wg.Wait()
	return admitted
}

func TestRacingCallsGetExactlyWhatFits(t *testing.T) {
	eachStore(t, func(t *testing.T, remote store.Store) {
		// These go straight to the store, since a test's server takes one
		// transaction at a time in each partition.
		s := newServer(t, remote)
		now := s.clock.Now
		if remote != nil {
			now = time.Now
		}
		must.Succeed(t, Init(t.Context(), s.Store, t.TempDir()))
		var gateways []*gateway
		for range 3 {
			gateways = append(gateways, (&gateway{t: t, store: s.Store, clock: now, dir: t.TempDir()}).start())
		}
		lasting := func(name string, total int64) Link {
			l := link(name, total)
			l.Expires = now().Add(day).Unix()
			return l
		}
		first := gateways[0]
		for _, c := range []struct {
			name                         string
			gateways, calls              int
			total, value, admitted, used int64
		}{
			{"five of 150.00 in 300.00", 1, 5, 300_00, 150_00, 2, 300_00},
			{"one gateway", 1, 200, 1000, 7, 142, 994},
			{"three gateways", 3, 200, 1000, 7, 142, 994},
		} {
			under := grant(lasting(c.name, c.total))
			admitted := race(t, c.calls, mandate.LimitTotal, func(i int) (*Hold, error) {
				return gateways[i%c.gateways].try(first.payment(under, c.value, ""))
			})
			if int64(len(admitted)) != c.admitted {
				t.Errorf("%s: %d were admitted, want %d", c.name, len(admitted), c.admitted)
			}
			first.wantSpent(under, c.used)
		}

		parent := lasting("parent", 1000)
		siblings := []*Grant{grant(parent, lasting("left", 600)), grant(parent, lasting("right", 600))}
		var each [2]int
		for _, i := range race(t, 200, mandate.LimitTotal, func(i int) (*Hold, error) {
			return gateways[i%3].try(first.payment(siblings[i%2], 10, ""))
		}) {
			each[i%2]++
		}
		if each[0]+each[1] != 100 || max(each[0], each[1]) > 60 {
			t.Errorf("the siblings got %v calls, want 100 in all and at most 60 each", each)
		}

		under := grant(lasting("copies", 1000))
		signed := first.payment(under, 1, "")
		if admitted := race(t, 50, mandate.Replay, func(i int) (*Hold, error) { return gateways[i%3].try(signed) }); len(admitted) != 1 {
			t.Errorf("%d copies of one call were admitted", len(admitted))
		}
		first.pay(under, 1, "bill", NotExecuted)
		if admitted := race(t, 50, mandate.IdempotencyInProgress, func(i int) (*Hold, error) {
			return gateways[i%3].try(first.payment(under, 1, "bill"))
		}); len(admitted) != 1 {
			t.Errorf("%d retries of a released call were admitted", len(admitted))
		}
		first.wantSpent(under, 2)
	})
}

func TestAReplayIsNamedBeforeTheTotal(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	signed := g.payment(under, 100, "")
	g.admit(signed)
	g.refuses(signed, mandate.Replay)
}

func TestARefusalForTheTotalWritesNothing(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(link("bills", 300_00), link("water", 50_00))
	h := g.admit(g.payment(under, 30_00, ""))
	before := fmt.Sprint(b.contents(t))
	signed := g.payment(under, 20_01, "bill")
	wantText(t, g.refusal(signed, mandate.LimitTotal), "20.01 EUR is more than the 20.00 EUR left of the 50.00 EUR that the mandate at depth 1")
	if fmt.Sprint(b.contents(t)) != before {
		t.Error("the store changed")
	}
	g.settle(h, Result{Outcome: NotExecuted})
	g.admit(signed)
}

func TestNoncesAndTotalsBelongToTheirRoot(t *testing.T) {
	g, shared := newBank(t, nil).gateway(), link("one delegation", 100)
	// Roots in one partition, where their keys could meet.
	roots := []Link{link("root", 500)}
	for i := 0; len(roots) < 2; i++ {
		if l := link(fmt.Sprint("root ", i), 500); store.PartitionOf(l.Hash) == store.PartitionOf(roots[0].Hash) {
			roots = append(roots, l)
		}
	}
	for _, root := range roots {
		signed := g.payment(grant(root, shared), 100, "bill")
		signed.Nonce = "the same nonce"
		g.admit(signed)
	}
	g.admit(g.payment(grant(roots[0], link("another parent", uncapped), shared), 100, ""))
}

func TestAmountsAtTheEdges(t *testing.T) {
	g := newBank(t, nil).gateway()
	forever := link("largest", store.MaxCounter)
	forever.Expires = math.MaxInt64
	under := grant(forever)
	g.pay(under, store.MaxCounter, "everything", Executed)
	g.pay(under, 0, "", Executed)
	g.refuses(g.payment(under, 1, ""), mandate.LimitTotal)
	g.refuses(g.payment(under, -1, ""), mandate.Malformed)
	g.refuses(g.payment(under, math.MaxInt64, ""), mandate.Malformed)
	g.wantSpent(under, store.MaxCounter)
}

func TestACallWithoutAmountOrIdemSpendsOnlyItsNonce(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	read := g.payment(under, 0, "")
	read.Call.Amount = nil
	h := g.admit(read)
	_, err := g.Reservation(t.Context(), h.ID())
	wantError(t, err, ErrNotFound)
	g.settle(h, Result{Outcome: NotExecuted})
	g.refuses(read, mandate.Replay)
}

func TestHangingUpStopsNeitherAdmissionNorSettlement(t *testing.T) {
	g, under := newBank(t, nil).gateway(), grant(link("bills", 100))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h, err := g.Admit(ctx, g.payment(under, 60, "bill"))
	must.Succeed(t, err)
	_, err = h.Record(ctx)
	must.Succeed(t, err)
	must.Succeed(t, h.Settle(ctx, Result{Outcome: Executed}))
	g.wantState(h.ID(), Committed)
}

func TestTheStoresClockDecides(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		b := newBank(t, nil)
		right, skewed := b.gateway(), b.newGateway()
		skewed.clock = func() time.Time { return b.clock.Now().Add(skew) }
		skewed.start()
		short := link("short", uncapped)
		short.Expires = epoch.Add(10 * time.Minute).Unix()
		under := grant(link("bills", 100), short)

		// From its admission until long after its nonce is pruned, a copy never runs.
		signed := right.payment(under, 1, "")
		skewed.admit(signed)
		for range 20 {
			want := mandate.Replay
			if !b.clock.Now().Before(signed.Deadline) {
				want = mandate.InvocationStale
			}
			skewed.refuses(signed, want)
			right.refuses(signed, want)
			b.clock.tick(30 * time.Second)
		}
		if err := skewed.refusal(right.payment(under, 1, ""), mandate.Expired); mandate.AsRefusal(err).At != 1 {
			t.Errorf("got %v, want depth 1", err)
		}
	}
}

func TestAFastClockCannotReconcileARunningCall(t *testing.T) {
	b := newBank(t, nil)
	g, fast := b.gateway(), b.newGateway()
	fast.clock = func() time.Time { return b.clock.Now().Add(time.Hour) }
	h := g.admit(g.payment(grant(link("bills", 100)), 60, ""))
	_, err := fast.start().Reconcile(t.Context(), h.ID(), NotExecuted, Note{})
	wantError(t, err, ErrPending)
}

func TestRevocationMatchesAnywhereInAChain(t *testing.T) {
	links := []Link{link("root", 100), link("middle", uncapped), link("leaf", 50)}
	cases := map[Revocation]int{{PrincipalID: hash("erika")}: 0}
	for depth, l := range links {
		cases[Revocation{MandateHash: l.Hash}], cases[Revocation{AgentThumbprint: l.Agent}] = depth, depth
	}
	for revocation, depth := range cases {
		b := newBank(t, nil)
		g, other := b.gateway(), b.gateway()
		g.pay(grant(links...), 1, "bill", Executed)
		must.Succeed(t, other.Revoke(t.Context(), revocation, Note{}))
		// Not even the news that an earlier call was executed gets out.
		if err := g.refusal(g.payment(grant(links...), 1, "bill"), mandate.Revoked); mandate.AsRefusal(err).At != depth {
			t.Errorf("%+v: got %v, want depth %d", revocation, err, depth)
		}
		if depth > 0 {
			g.admit(g.payment(grant(links[:depth]...), 1, ""))
		}
		g.admit(g.payment(NewGrant(hash("max"), hash("max's key"), []Link{link("unrelated", 1)}), 1, ""))
	}
}

func TestARevokedAgentIsRefusedUnderEveryRoot(t *testing.T) {
	g, agent := newBank(t, nil).gateway(), link("agent", uncapped)
	must.Succeed(t, g.Revoke(t.Context(), Revocation{AgentThumbprint: agent.Agent}, Note{}))
	for i := range 300 {
		g.refuses(g.payment(grant(link(fmt.Sprint(i), 1), agent), 1, ""), mandate.Revoked)
	}
	for _, bad := range []Revocation{{}, {MandateHash: "bills"}, {MandateHash: hash("a") + "="}, {MandateHash: hash("a"), PrincipalID: hash("b")}} {
		wantError(t, g.Revoke(t.Context(), bad, Note{}), ErrInvalid)
	}
}

func TestEnrolment(t *testing.T) {
	b := newBank(t, nil)
	g, other, root := b.gateway(), b.gateway(), link("bills", 100)
	want := func(under *Grant, want bool, accounts ...string) {
		t.Helper()
		if got, err := other.Enrolled(t.Context(), under, accounts); got != want || err != nil {
			t.Fatalf("%v enrolled: %v, %v; want %v", accounts, got, err, want)
		}
	}
	want(grant(root), false, "DE01")
	must.Succeed(t, g.Enrol(t.Context(), grant(root), []string{"DE01", "DE02"}, Note{}))
	want(grant(root, link("delegated", 5)), true, "DE02", "DE01")
	want(grant(root), false, "DE01", "DE03")
	want(grant(root), false)
	want(grant(link("another approval", 100)), false, "DE01")
	want(NewGrant(hash("max"), hash("max's key"), []Link{root}), false, "DE01")

	must.Succeed(t, other.Enrol(t.Context(), grant(root), []string{"DE03"}, Note{}))
	want(grant(root), false, "DE01")
	want(grant(root), true, "DE03")
	must.Succeed(t, g.Enrol(t.Context(), grant(root), nil, Note{}))
	want(grant(root), false, "DE03")
	wantError(t, g.Enrol(t.Context(), grant(root), make([]string, maxAccounts+1), Note{}), ErrInvalid)
}

func TestBalances(t *testing.T) {
	g, root := newBank(t, nil).gateway(), link("root", 1000)
	if balances, err := g.Balances(t.Context(), root.Hash); len(balances) != 0 || err != nil {
		t.Errorf("an unused root has %v, %v", balances, err)
	}
	_, err := g.Balances(t.Context(), "root")
	wantError(t, err, ErrInvalid)

	g.pay(grant(root), 100, "", Executed)
	g.pay(grant(root), 500, "", NotExecuted)
	h := g.admit(g.payment(grant(root, link("middle", uncapped), link("leaf", 50)), 20, ""))
	want := []Balance{
		{Depth: 0, MandateHash: root.Hash, Cap: "total", Currency: "EUR", Limit: 1000, Spent: 120, Left: 880},
		{Depth: 2, MandateHash: hash("leaf"), Cap: "total", Currency: "EUR", Limit: 50, Spent: 20, Left: 30},
	}
	stored, err := g.Balances(t.Context(), root.Hash)
	if err != nil || !slices.Equal(stored, want) || !slices.Equal(h.Balances(), want) {
		t.Errorf("the store has %+v (%v) and the hold %+v, want %+v", stored, err, h.Balances(), want)
	}

	for i := range 2 * pageSize {
		_, err := g.Admit(t.Context(), g.payment(grant(root, link(fmt.Sprint(i), 1)), 1, ""))
		must.Succeed(t, err)
	}
	if stored, err = g.Balances(t.Context(), root.Hash); err != nil || len(stored) != 2+2*pageSize {
		t.Errorf("got %d balances (%v), want %d", len(stored), err, 2+2*pageSize)
	}
}

func TestUnsettledPagesOldestFirst(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	var want []string
	// Two partitions hold several pages each, and the others a few entries.
	for i := range 8 * pageSize {
		b.clock.tick(time.Millisecond)
		name := []string{"hot", "hot", "warm", fmt.Sprint(i)}[i%4]
		h, err := g.Admit(t.Context(), g.payment(grant(link(name, uncapped)), 1, ""))
		must.Succeed(t, err)
		if i%7 == 0 {
			h.Withdraw(t.Context())
		} else {
			want = append(want, h.ID())
		}
	}
	if got := g.unsettled(""); !slices.Equal(got, want) {
		t.Errorf("got %d reservations, want %d in order", len(got), len(want))
	}
	for _, i := range []int{0, pageSize, len(want) - 1} {
		if got := g.unsettled(want[i]); !slices.Equal(got, want[i+1:]) {
			t.Errorf("after number %d: got %d reservations, want %d in order", i, len(got), len(want)-i-1)
		}
	}
}
