package mandate_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/mandate"
)

func TestCoverage(t *testing.T) {
	action, host := (*mandate.Received).CoversAction, (*mandate.Received).CoversCounterparty
	for _, c := range []struct {
		member           string
		covers           func(*mandate.Received, string) bool
		pattern, in, out string
	}{
		{"actions", action, "*", "* a a.b a.*", ""},
		{"actions", action, "a.*", "a a.b a.b.c a.* a.b.*", "* ab b.a"},
		{"actions", action, "a", "a", "a.b a.* *"},
		{"counterparties", host, "*.x.com", "x.com a.x.com a.b.x.com *.x.com *.a.x.com A.X.com", "ax.com *.com com x.com.y"},
		{"counterparties", host, "X.com", "x.com x.COM", "a.x.com *.x.com"},
	} {
		m := received(object{c.member: list{c.pattern}})
		for want, others := range map[bool]string{true: c.in, false: c.out} {
			for other := range strings.FieldsSeq(others) {
				if c.covers(m, other) != want {
					t.Errorf("%s covers %s: want %v", c.pattern, other, want)
				}
			}
		}
	}
}

// dice draw from few values, so that they often relate to each other.
type dice struct{ *rand.Rand }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) name() string {
	name := pick(d, "a", "b", "ab")
	for range d.IntN(3) {
		name += pick(d, ".a", ".b")
	}
	return name
}

func (d dice) action() string { return pick(d, d.name(), d.name(), d.name()+".*", d.name()+".*", "*") }
func (d dice) host() string   { return pick(d, d.name(), "*."+d.name(), strings.ToUpper("*."+d.name())) }

func (d dice) several(one func() string) []string { return []string{one(), one(), one()}[d.IntN(3):] }

// naiveCovers spells the relation as regular expressions.
func naiveCovers(patterns []string, other string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		expression := strings.NewReplacer(`\.\*`, `(\..+)?`, `\*\.`, `(.+\.)?`, `\*`, `.+`).Replace(regexp.QuoteMeta(pattern))
		return regexp.MustCompile("(?i)^" + expression + "$").MatchString(other)
	})
}

func TestCoverageAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(300) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		m := received(object{"actions": d.several(d.action), "counterparties": d.several(d.host)})
		for range 10 {
			if action := d.action(); m.CoversAction(action) != naiveCovers(m.Actions, action) {
				t.Fatalf("seed %d: %v and %s", seed, m.Actions, action)
			}
			if host := d.host(); m.CoversCounterparty(host) != naiveCovers(m.Counterparties, host) {
				t.Fatalf("seed %d: %v and %s", seed, m.Counterparties, host)
			}
		}
	}
}

func (d dice) terms() object {
	limits := object{"currency": pick(d, "EUR", "EUR", "USD"), "per_operation": d.IntN(4), "total": d.IntN(4)}
	delete(limits, pick(d, "per_operation", "total", ""))
	return object{
		"actions":        d.several(d.action),
		"counterparties": pick[any](d, d.several(d.host), omit),
		"limits":         pick[any](d, limits, limits, omit),
		"nbf":            forge.Now + d.Int64N(3)*100,
		"exp":            forge.Now + 300 + d.Int64N(3)*100,
	}
}

func (d dice) call() (*mandate.Invocation, mandate.Call) {
	inv := &mandate.Invocation{Action: d.name(), Counterparty: pick(d, d.name(), d.name(), "")}
	call := mandate.Call{Counterparty: mandate.Unstated[string](), Amount: mandate.Unstated[mandate.Amount]()}
	if inv.Counterparty == "" {
		call.Counterparty = pick(d, call.Counterparty, mandate.None[string]())
	}
	if d.IntN(3) > 0 {
		inv.Amount = &mandate.Amount{Value: d.Int64N(5), Currency: pick(d, "EUR", "EUR", "USD")}
	} else {
		call.Amount = pick(d, call.Amount, mandate.None[mandate.Amount]())
	}
	return inv, call
}

func TestWhateverAChildAllowsItsParentAllows(t *testing.T) {
	compared := 0
	for seed := range uint64(1000) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		terms := d.terms()
		parent := received(terms)
		for range 2 {
			name := pick(d, "actions", "counterparties", "limits", "nbf", "exp")
			terms[name] = d.terms()[name]
		}
		terms["delegation"] = omit
		child := received(terms)
		if parent.CheckChild(child) != nil {
			continue
		}
		for range 100 {
			inv, call := d.call()
			at := now.Add(time.Duration(d.IntN(700)-100) * time.Second)
			allows := func(m *mandate.Received) bool {
				total, capped := m.Total()
				return m.Permits(inv, call) == nil && m.CheckWindow(at) == nil && (!capped || inv.Amount == nil || inv.Amount.Value <= total.Value)
			}
			if allows(child) {
				if compared++; !allows(parent) {
					t.Fatalf("seed %d: only the child allows %+v", seed, inv)
				}
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d calls were allowed by a child, too few to show anything", compared)
	}
}

// Each call leaves out what it can, which only the service's "none" excuses.
func TestCallsWithoutAPayeeOrAnAmount(t *testing.T) {
	withPayees, withTotal := received(object{"limits": omit}), received(object{"counterparties": omit, "limits.per_operation": omit})
	const payee, limit = mandate.CounterpartyNotPermitted, mandate.LimitPerOperation
	noPayee, anyPayee := mandate.None[string](), mandate.Unstated[string]()
	noAmount, anyAmount := mandate.None[mandate.Amount](), mandate.Unstated[mandate.Amount]()
	for i, c := range []struct {
		call                    mandate.Call
		underPayees, underTotal mandate.Code
	}{
		{mandate.Call{Counterparty: noPayee, Amount: noAmount}, "", ""},
		{mandate.Call{Counterparty: noPayee, Amount: anyAmount}, payee, limit},
		{mandate.Call{Counterparty: anyPayee, Amount: noAmount}, payee, ""},
		{mandate.Call{Counterparty: anyPayee, Amount: anyAmount}, payee, limit},
	} {
		inv := &mandate.Invocation{Action: "accounts.read"}
		c.call.Action, c.call.ArgsHash = mandate.Unchecked, mandate.Unchecked
		wantCode(t, fmt.Sprint("row ", i), inv.Match(c.call), "", 0)
		wantCode(t, fmt.Sprint("payees, row ", i), withPayees.Permits(inv, c.call), c.underPayees, 0)
		wantCode(t, fmt.Sprint("total, row ", i), withTotal.Permits(inv, c.call), c.underTotal, 0)
	}
}

func TestAForgottenOrEmptyPartNeverMatches(t *testing.T) {
	noPayee, noAmount := mandate.None[string](), mandate.None[mandate.Amount]()
	for _, call := range []mandate.Call{
		{}, {Counterparty: noPayee}, {Amount: noAmount},
		{Counterparty: mandate.Stated(""), Amount: noAmount},
		{Counterparty: noPayee, Amount: mandate.Stated(mandate.Amount{})},
	} {
		call.Action, call.ArgsHash = mandate.Unchecked, mandate.Unchecked
		if err := new(mandate.Invocation).Match(call); err == nil {
			t.Errorf("%+v matched", call)
		}
	}
}
