package ledger

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

var seeds = flag.Int("seeds", 0, "how many sequences to run on each store")

// Each subtest is named after its seed, so -run repeats a failure. Odd seeds
// have faults.
func TestSequencesAgreeWithTheModel(t *testing.T) {
	eachStore(t, func(t *testing.T, remote store.Store) {
		n := *seeds
		if n == 0 && remote == nil {
			n = 12
		}
		ran, verdicts := 0, make(map[mandate.Code]int)
		for seed := range max(n, 3) {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				s := newSequence(t, remote, uint64(seed))
				ran, s.verdicts = ran+1, verdicts
				for step := range 200 {
					if step == 70 {
						s.earlier = s.backup()
					}
					s.step()
				}
				s.compare()
				s.recoverAfterKill()
				for _, into := range s.rng.Perm(3) {
					s.recoverInto(into)
					for range 15 {
						s.step()
					}
				}
				s.compare()
			})
		}
		// An admission, a fault and each of the ledger's nine refusals.
		if t.Log(verdicts); ran >= 10 && len(verdicts) != 11 {
			t.Error("some verdict never came up")
		}
	})
}

// A sequence drives two gateways and the model with the same random steps.
type sequence struct {
	*bank
	model
	rng      *rand.Rand
	faulty   bool
	chains   [][]Link
	gateways []*gateway
	requests []request
	running  []runningCall
	earlier  backup
	story    []string
	verdicts map[mandate.Code]int
}

type runningCall struct {
	*attempt
	gateway *gateway
	hold    *Hold
}

// callTimeout, like every deadline here, is 20 s or more from any tick, which
// leaves room for a server's real clock to move on during a step.
const callTimeout = 150 * time.Second

func newSequence(t *testing.T, remote store.Store, seed uint64) *sequence {
	s := &sequence{
		bank: newBank(t, remote), rng: rand.New(rand.NewPCG(seed, 0)), faulty: seed%2 == 1,
		keys: map[string]*attempt{}, nonces: map[string]bool{}, revoked: map[string]bool{},
	}
	root, left, open, short := link("root", 400), link("left", 250), link("open", uncapped), link("short", 60)
	short.Expires = epoch.Add(3050 * time.Second).Unix()
	s.chains = [][]Link{{root}, {root, left}, {root, link("right", 250)}, {root, left, short}, {open}, {open, left}}
	s.gateways = []*gateway{s.gateway(), s.gateway()}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d:\n%s", seed, strings.Join(s.story, "\n"))
		}
	})
	return s
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (s *sequence) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *sequence) step() {
	g, now := pick(s.rng, s.gateways...), s.clock.Now()
	switch n := s.rng.IntN(100); {
	case n < 30 || len(s.attempts) == 0:
		idem := pick(s.rng, "", strconv.Itoa(s.rng.IntN(25)))
		s.call(g, s.sign(request{chain: pick(s.rng, s.chains...), value: s.rng.Int64N(40), idem: idem}), s.rng.IntN(10) == 0)
	case n < 45:
		s.call(g, s.sign(pick(s.rng, s.attempts...).request), false)
	case n < 52 && len(s.requests) > 0:
		s.call(g, pick(s.rng, s.requests[max(0, len(s.requests)-15):]...), false)
	case n < 72 && len(s.running) > 0:
		s.settle(s.rng.IntN(len(s.running)), pick(s.rng, Executed, NotExecuted, NotExecuted, OutcomeUnknown))
	case n < 86:
		s.reconcile(g, pick(s.rng, s.attempts...), pick(s.rng, Executed, NotExecuted, NotExecuted))
	case n < 87:
		s.revoke(g, pick(s.rng, s.chains[1:4]...))
	case n < 89:
		s.tell("the store restarts")
		s.restart()
		_ = s.gateways[0].look()
		must.Succeed(s.t, errors.Join(s.gateways[1].look(), s.gateways[0].look()))
	case n < 92:
		s.tell("late writes arrive")
		must.Succeed(s.t, g.conn.Deliver(s.t.Context()))
		s.compare()
	case n < 93 && now.Before(epoch.Add(4*day)):
		s.tell("a day passes")
		s.clock.tick(25 * time.Hour)
	default:
		s.tell("100 s pass")
		s.clock.tick(100 * time.Second)
	}
}

// disturb runs an operation, perhaps with a fault, and waits for what follows
// from it in the background. It reports whether a write failed.
func (s *sequence) disturb(g *gateway, operation func()) (failed bool) {
	happened := func() bool { return false }
	if kind := s.rng.IntN(8); s.faulty && kind < len(faults) {
		skip := s.rng.IntN(5) / 4
		s.tell("  write %d gets fault %d", skip, faults[kind])
		happened = g.conn.failWrite(skip, faults[kind])
	} else if s.faulty && kind == len(faults) {
		s.tell("  writes are sent twice")
		g.conn.twice.Store(true)
	}
	early := s.rng.IntN(2) == 0
	operation()
	if early {
		must.Succeed(s.t, g.conn.Deliver(s.t.Context()))
	}
	g.rest()
	g.conn.twice.Store(false)
	return happened()
}

func (s *sequence) sign(r request) request {
	r.nonce, r.signed = strconv.FormatUint(s.rng.Uint64(), 36), s.clock.Now()
	return r
}

func admission(g *gateway, r request) Admission {
	a := g.payment(grant(r.chain...), r.value, r.idem)
	a.Nonce, a.Deadline, a.Timeout = r.nonce, r.signed.Add(mandate.MaxInvocationAge), callTimeout
	return a
}

func codeOf(err error) mandate.Code {
	if err == nil {
		return ""
	}
	return mandate.AsRefusal(err).Code
}

// call sends a request. If denied is set, a policy refuses it once it is admitted.
func (s *sequence) call(g *gateway, r request, denied bool) {
	now := s.clock.Now()
	want := s.judge(r, now)
	s.tell("call %s: %d under chain %.4s..%.4s, idem %q, denied %v: %q", r.nonce, r.value, r.chain[0].Hash, r.leaf().Hash, r.idem, denied, want)
	var h *Hold
	var err error
	failed := s.disturb(g, func() {
		if h, err = g.Admit(s.t.Context(), admission(g, r)); err == nil && denied {
			h.Withdraw(s.t.Context())
		} else if err == nil {
			_, err = h.Record(s.t.Context())
		}
	})
	got := codeOf(err)
	s.verdicts[got]++
	switch {
	case failed && got == mandate.Internal, got == "" && want == "" && denied:
		// No log has its nonce, so it is not sent again.
		s.requests = slices.DeleteFunc(s.requests, func(known request) bool { return known.nonce == r.nonce })
		return
	case got != want:
		s.t.Fatalf("got %s, want %q", withCause(err), want)
	case got == "":
		s.running = append(s.running, runningCall{s.admit(r, h.ID(), now.Add(callTimeout+5*time.Second)), g, h})
	case got == mandate.AlreadyExecuted:
		s.checkResponse(s.keys[r.key()], responseIn(err))
		fallthrough
	case strings.HasPrefix(string(got), "IDEMPOTENCY"):
		s.nonces[r.nonce] = true
	}
	s.requests = append(s.requests, r)
}

func (s *sequence) checkResponse(a *attempt, got *Response) {
	stored := !a.answered.IsZero() && s.clock.Now().Sub(a.answered) < day
	if got == nil && stored || got != nil && string(got.Body) != a.id {
		s.t.Fatalf("the response of %s is %+v", a.id, got)
	}
}

func (s *sequence) settle(i int, outcome Outcome) {
	c := s.running[i]
	s.running = slices.Delete(s.running, i, i+1)
	s.tell("settle %s: %s", c.nonce, outcome)
	var err error
	if !s.disturb(c.gateway, func() {
		err = c.hold.Settle(s.t.Context(), Result{Outcome: outcome, Response: &Response{Body: []byte(c.id)}})
	}) {
		must.Succeed(s.t, err)
	}
	if s.resolve(c.attempt, outcome) && outcome == Executed && s.keys[c.key()] == c.attempt {
		c.answered = s.clock.Now()
	}
	c.gateway.wantState(c.id, State(c.stateAt(s.clock.Now())))
}

// insist does as an operator is told to: after an error, it asks again.
func (s *sequence) insist(g *gateway, operation func() error) (err error) {
	if s.disturb(g, func() { err = operation() }) && err != nil {
		return operation()
	}
	return err
}

func (s *sequence) reconcile(g *gateway, a *attempt, outcome Outcome) {
	s.tell("reconcile %s: %s", a.nonce, outcome)
	var want error
	switch state := a.stateAt(s.clock.Now()); {
	case state == "pending":
		want = ErrPending
	case state == "committed" && outcome == NotExecuted:
		want = ErrCommitted
	default:
		s.resolve(a, outcome)
	}
	wantError(s.t, s.insist(g, func() error { return second(g.Reconcile(s.t.Context(), a.id, outcome, Note{})) }), want)
}

func (s *sequence) revoke(g *gateway, chain []Link) {
	leaf := chain[len(chain)-1]
	r := pick(s.rng, Revocation{MandateHash: leaf.Hash}, Revocation{AgentThumbprint: leaf.Agent})
	s.tell("revoke %+v", r)
	must.Succeed(s.t, s.insist(g, func() error { return g.Revoke(s.t.Context(), r, Note{}) }))
	s.revoked[r.MandateHash+r.AgentThumbprint] = true
}

// spending calls each with what the ledger and the model count for each total.
func (s *sequence) spending(g *gateway, each func(got, want int64) bool) {
	for _, chain := range s.chains {
		balances, err := g.Balances(s.t.Context(), chain[0].Hash)
		must.Succeed(s.t, err)
		leaf, got := chain[len(chain)-1], int64(0)
		for _, b := range balances {
			if b.MandateHash == leaf.Hash {
				got = b.Spent
			}
		}
		if want := s.spent(chain); leaf.Total != nil && !each(got, want) {
			s.t.Fatalf("%d is spent under chain %.4s..%.4s, and the model has %d", got, chain[0].Hash, leaf.Hash, want)
		}
	}
}

func (s *sequence) compare() {
	g := s.gateways[0]
	s.spending(g, func(got, want int64) bool { return got == want })
	var open []string
	for _, a := range s.attempts {
		g.wantState(a.id, State(a.stateAt(s.clock.Now())))
		if a.state == "pending" || a.state == "unknown" {
			open = append(open, a.id)
		}
	}
	slices.Sort(open)
	if got := g.unsettled(""); !slices.Equal(got, open) {
		s.t.Fatalf("%v are unsettled, want %v", got, open)
	}
}

// recoverAfterKill rebuilds another store from what kill -9 would leave of the
// logs. That ledger may be stricter than the model, never looser.
func (s *sequence) recoverAfterKill() {
	s.tell("rebuild after kill -9")
	b := &bank{&server{Store: s.Store, clock: s.clock, remote: s.remote}, s.t}
	b.restore(s.t, pick(s.rng, backup{}, s.earlier, s.backup()))
	b.mustRecover(&gateway{dir: copyOf(s.t, s.gateways[0].dir)}, &gateway{dir: copyOf(s.t, s.gateways[1].dir)})
	g := b.gateway()
	s.spending(g, func(got, want int64) bool { return got >= want })
	for _, r := range s.requests {
		for _, r := range []request{r, s.sign(r)} {
			if want := s.judge(r, s.clock.Now()); want != "" && second(g.Admit(s.t.Context(), admission(g, r))) == nil {
				s.t.Fatalf("%+v was admitted, want %s", r, want)
			}
		}
	}
	g.crash()
}

// recoverInto stops the gateways and rebuilds an empty, stale or intact store.
// With whole logs the ledger must then be the model, even after faults.
func (s *sequence) recoverInto(kind int) {
	s.tell("rebuild the %s store", []string{"empty", "stale", "intact"}[kind])
	for _, g := range s.gateways {
		pick(s.rng, g.stop, g.crash)()
	}
	if kind < 2 {
		s.restore(s.t, []backup{{}, s.earlier}[kind])
	}
	s.mustRecover(s.gateways...)
	for _, g := range s.gateways {
		must.Succeed(s.t, g.conn.Deliver(s.t.Context()))
		g.start()
	}

	s.running = nil
	for _, a := range s.attempts {
		if a.state == "pending" {
			a.state = "unknown"
		}
		if kind < 2 {
			a.answered = time.Time{}
		}
		// The one way in which it is stricter: an attempt that proved to have
		// run after it had lost its key gets the key back.
		if ran := s.executed(a.request); len(ran) > 0 {
			s.keys[a.key()] = slices.MaxFunc(ran, func(a, b *attempt) int { return strings.Compare(a.id, b.id) })
		}
	}
	s.compare()
}
