// Package scenario holds the stories that the sandbox and the demo tell. Each is
// played in a world of its own, and fails unless every decision and the bank's
// final balance are the ones that it expects.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

// A Scenario is one story.
type Scenario struct {
	Name, Summary string
	// debit is what the story takes from the person's account, in cents.
	debit int64
	play  func(*stage)
}

// Options are all optional.
type Options struct {
	// Started gets the record before the first step, for watching.
	Started func(*world.Record)
	// Each gets every event, in order.
	Each func(world.Event)
	// Pause follows every event, so that a person can follow.
	Pause time.Duration
	// Loopback gives each part of the world a port of its own.
	Loopback bool
}

// Run plays the story, and leaves nothing behind. The error says what did not go
// as expected.
func (sc Scenario) Run(ctx context.Context, options Options) (err error) {
	w, err := world.New(ctx, world.Options{Loopback: options.Loopback})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	visit, err := w.NewVisit()
	if err != nil {
		return err
	}
	if options.Started != nil {
		options.Started(visit.Record)
	}
	s := &stage{Visit: visit, ctx: ctx, world: w, options: options}
	verdict := world.Event{Kind: world.Success, Text: fmt.Sprintf("Every decision was as expected, and the bank debited %s.", world.Euros(sc.debit))}
	if err = s.perform(sc); err != nil {
		verdict = world.Event{Kind: world.Failure, Text: "Not as expected: " + err.Error()}
	}
	s.Add(verdict)
	s.show()
	return err
}

// A stage is what a story is played on. A step that goes wrong ends the story.
type stage struct {
	*world.Visit
	ctx     context.Context
	world   *world.World
	options Options
	shown   int
}

type interruption struct{ error }

func (s *stage) perform(sc Scenario) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interruption:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	sc.play(s)
	debit := bank.OpeningCents - s.world.Bank.Statement(s.Account).Cents
	s.require(debit == sc.debit, "the bank debited %s, not %s", world.Euros(debit), world.Euros(sc.debit))
	s.require(s.world.Bank.Statement(s.Neighbour()).Cents == bank.OpeningCents, "the bank debited someone else's account")
	return nil
}

// check ends each step.
func (s *stage) check(err error) {
	s.show()
	if err = errors.Join(err, s.ctx.Err()); err != nil {
		panic(interruption{err})
	}
}

func (s *stage) require(ok bool, format string, args ...any) {
	if !ok {
		s.check(fmt.Errorf(format, args...))
	}
}

func (s *stage) show() {
	view, _ := s.View()
	for _, event := range view.Events[s.shown:] {
		if s.shown++; s.options.Each != nil {
			s.options.Each(event)
		}
		select {
		case <-time.After(s.options.Pause):
		case <-s.ctx.Done():
		}
	}
}

func (s *stage) heading(text string) {
	s.Add(world.Event{Kind: world.Heading, Text: text})
	s.check(nil)
}

func (s *stage) say(format string, args ...any) {
	s.Say(format, args...)
	s.check(nil)
}

func (s *stage) skip(d time.Duration, why string) {
	s.world.Skip(d)
	s.say("The clock skips %d seconds: %s.", int(d.Seconds()), why)
}

// ask asks for the household mandate, after edits.
func (s *stage) ask(edits ...func(*agent.Request)) {
	request := world.Household()
	for _, edit := range edits {
		edit(&request)
	}
	s.check(s.Ask(s.ctx, request))
}

func (s *stage) approve(edits ...func(*agent.Request)) {
	s.ask(edits...)
	s.check(s.Approve(s.ctx))
}

func total(cents int64) func(*agent.Request) {
	return func(r *agent.Request) { r.Limits = world.Limits(min(cents, *r.Limits.PerOperation), cents) }
}

// A story expects of each call a refusal's code, or one of these.
const (
	allow   = mandate.Code(world.Allowed)
	stored  = mandate.Code(world.Repeated)
	inDoubt = mandate.Code(world.InDoubt)
)

func outcome(call *world.Call) mandate.Code {
	if call.Verdict == world.Denied {
		return call.Code
	}
	return mandate.Code(call.Verdict)
}

// expect returns the check of a call's results.
func (s *stage) expect(want mandate.Code) func(*world.Call, error) *world.Call {
	return func(call *world.Call, err error) *world.Call {
		s.check(err)
		s.require(outcome(call) == want, "%q got %s, not %s", call.Title, outcome(call), want)
		return call
	}
}

func (s *stage) do(order world.Order, want mandate.Code) *world.Call {
	return s.expect(want)(s.Do(s.ctx, order))
}

func payment(payee string, cents int64) world.Order {
	return world.Payment{Payee: payee, Cents: cents}.Order()
}

func (s *stage) pay(payee string, cents int64, want mandate.Code) { s.do(payment(payee, cents), want) }

func (s *stage) sign(order world.Order) world.Signed {
	signed, err := s.Sign(order)
	s.check(err)
	return signed
}

func (s *stage) send(signed world.Signed, want mandate.Code) { s.expect(want)(s.Send(s.ctx, signed)) }

func by(signer *agent.Agent, order world.Order) world.Order {
	order.By = signer
	return order
}

// counted checks the ledger's figures for the root mandate.
func (s *stage) counted(spent, held int64) {
	view, _ := s.View()
	root := view.Budgets[0]
	s.require(root.Spent == spent && root.Held == held, "the ledger has %d cents spent and %d held, not %d and %d", root.Spent, root.Held, spent, held)
}
