package ledger

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

func capped(caps ...Cap) Link {
	l := link("bills", uncapped)
	l.Caps = caps
	return l
}

// skewed returns a gateway whose clock is off, and whose agents sign to suit it.
func (b *bank) skewed(by time.Duration) *gateway {
	g := b.newGateway()
	g.clock = func() time.Time { return b.clock.Now().Add(by) }
	return g.start()
}

func (g *gateway) wantCounted(under *Grant, want map[string]int64) {
	g.t.Helper()
	balances, err := g.Balances(g.t.Context(), under.root().Hash)
	must.Succeed(g.t, err)
	if len(balances) != len(want) || slices.ContainsFunc(balances, func(b Balance) bool { return b.Spent != want[b.Cap+" "+b.Period] }) {
		g.t.Fatalf("the balances are %+v, want %v", balances, want)
	}
}

func TestPeriodsFollowTheCalendar(t *testing.T) {
	for _, c := range []struct {
		day       string
		per       mandate.Per
		name, end string
	}{
		{"2028-02-28", mandate.Day, "2028-02-28", "2028-02-29"},
		{"2027-01-03", mandate.Week, "2026-W53", "2027-01-04"},
		{"2029-12-31", mandate.Week, "2030-W01", "2030-01-07"},
		{"2027-01-31", mandate.Month, "2027-01", "2027-02-01"},
		{"2027-12-01", mandate.Month, "2027-12", "2028-01-01"},
		{"2028-02-29", mandate.Year, "2028", "2029-01-01"},
		{"2028-12-31", mandate.Year, "2028", "2029-01-01"},
	} {
		at, err := time.Parse(time.DateOnly, c.day)
		must.Succeed(t, err)
		if name, end := dateOf(at.Add(day - time.Second)).period(c.per); name != c.name || end.Format(time.RFC3339) != c.end+"T00:00:00Z" {
			t.Errorf("the %s of %s is %s until %s", c.per, c.day, name, end)
		}
	}
}

func TestUses(t *testing.T) {
	g, root := newBank(t, nil).gateway(), capped(Cap{Limit: 2})
	under := grant(root)
	read := func() Admission {
		a := g.payment(under, 0, "")
		a.Call.Amount = nil
		return a
	}
	g.settle(g.admit(read()), Result{Outcome: NotExecuted})
	g.settle(g.admit(read()), Result{Outcome: Executed})
	g.pay(grant(root, link("child", uncapped)), 500, "once", Executed)
	wantText(t, g.refusal(read(), mandate.LimitUses), "no call is left of the 2 calls")
	g.refuses(g.payment(grant(root, link("child", uncapped)), 500, "once"), mandate.AlreadyExecuted)
	g.wantCounted(under, map[string]int64{"uses ": 2})
}

func TestAReleaseGoesBackToItsOwnPeriod(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(capped(Cap{mandate.Day, "EUR", 100}, Cap{mandate.Month, "EUR", 1000}))
	yesterday := g.pay(under, 100, "", OutcomeUnknown)
	wantText(t, g.refusal(g.payment(under, 1, ""), mandate.LimitPeriod), "each day; the next starts at 2030-01-02T00:00:00Z")
	b.clock.tick(day)
	g.pay(under, 100, "", Executed)
	g.reconcile(yesterday, NotExecuted)
	g.refuses(g.payment(under, 1, ""), mandate.LimitPeriod)
	g.wantCounted(under, map[string]int64{"day 2030-01-01": 0, "day 2030-01-02": 100, "month 2030-01": 100})
}

func TestTheStoresClockDecidesThePeriod(t *testing.T) {
	eachStore(t, func(t *testing.T, remote store.Store) {
		b := newBank(t, remote)
		b.clock.tick(day - 30*time.Second)
		ahead, behind, under := b.skewed(time.Hour), b.skewed(-time.Minute), grant(capped(Cap{Per: mandate.Day, Limit: 1}))
		behind.pay(under, 1, "", Executed)
		ahead.refuses(ahead.payment(under, 1, ""), mandate.LimitPeriod)
		lost := b.skewed(3 * day)
		wantText(t, errors.Unwrap(lost.refusal(lost.payment(under, 1, ""), mandate.Internal)), "more than a day ahead")

		b.clock.tick(time.Minute)
		behind.pay(under, 1, "", Executed)
		ahead.refuses(ahead.payment(under, 1, ""), mandate.LimitPeriod)
		ahead.wantCounted(under, map[string]int64{"day 2030-01-01": 1, "day 2030-01-02": 1})
	})
}

func TestRacingCallsKeepToUsesAndPeriodsAcrossMidnight(t *testing.T) {
	eachStore(t, func(t *testing.T, remote store.Store) {
		b := newBank(t, remote)
		b.clock.tick(day - 20*time.Second)
		gateways := []*gateway{b.gateway(), b.skewed(50 * time.Second), b.skewed(-50 * time.Second)}
		daily, counted := grant(capped(Cap{mandate.Day, "EUR", 50})), link("counted", uncapped)
		counted.Caps = []Cap{{Limit: 7}, {Per: mandate.Day, Limit: 5}}
		grants := []*Grant{daily, grant(counted)}
		var admitted [2]atomic.Int64
		var decided atomic.Int64
		var racers sync.WaitGroup
		for i := range 12 {
			racers.Go(func() {
				for n := range 10 {
					g, which := gateways[i%3], (i+n)%2
					if _, err := g.try(g.payment(grants[which], 10, "")); err == nil {
						admitted[which].Add(1)
					} else if !errors.Is(err, mandate.LimitPeriod) && !errors.Is(err, mandate.LimitUses) {
						t.Error(withCause(err))
					}
					if decided.Add(1) == 40 {
						b.clock.tick(40 * time.Second)
					}
				}
			})
		}
		racers.Wait()
		if admitted[0].Load() != 10 || admitted[1].Load() != 7 {
			t.Errorf("%d and %d calls were admitted, want 10 and 7", admitted[0].Load(), admitted[1].Load())
		}
		gateways[0].wantCounted(grants[0], map[string]int64{"day 2030-01-01": 50, "day 2030-01-02": 50})
		gateways[0].wantCounted(grants[1], map[string]int64{"uses ": 7, "day 2030-01-01": 5, "day 2030-01-02": 2})
	})
}

func TestRecoverRestoresUsesAndPeriods(t *testing.T) {
	b := newBank(t, nil)
	g, under := b.gateway(), grant(capped(Cap{Limit: 3}, Cap{mandate.Day, "EUR", 100}))
	g.pay(under, 30, "", Executed)
	b.clock.tick(day)
	g.pay(under, 50, "", NotExecuted)
	g.pay(under, 90, "", OutcomeUnknown)
	g.stop()
	b.restore(t, backup{})
	b.mustRecover(g)
	g.start().wantCounted(under, map[string]int64{"uses ": 2, "day 2030-01-01": 30, "day 2030-01-02": 90})
	g.refuses(g.payment(under, 11, ""), mandate.LimitPeriod)
	g.pay(under, 10, "", Executed)
	g.refuses(g.payment(under, 0, ""), mandate.LimitUses)
}
