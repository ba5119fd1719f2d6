package gateway

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// Terms say how one route or tool is guarded.
type Terms struct {
	// Public lets anyone through without a mandate, and excludes the rest.
	Public bool `json:"public,omitzero"`
	binding.Mapping
	// Audience replaces the guard's.
	Audience string `json:"audience,omitzero"`
	// Unlimited lets a mandate that has no total move money.
	Unlimited bool `json:"unlimited,omitzero"`
	// Shadow forwards every request on a proxy's route, with the caller's own
	// credentials and never the guard's, and only records what would be decided.
	Shadow bool `json:"shadow,omitzero"`
	// Outcome rules are tried in order, before the defaults.
	Outcome []OutcomeRule `json:"outcome,omitzero"`
}

// A Target is what an operation stands in front of.
type Target struct {
	// Name identifies the route or tool in the audit log and in metrics.
	Name string
	// PathParams name a route's path parameters.
	PathParams []string
	// Timeout is how long a call may run. The default is 30 seconds.
	Timeout time.Duration
	// Link is what will carry the calls, if one does.
	Link *Link
}

// An Operation is one guarded route or tool, whatever carries its calls.
type Operation struct {
	guard    *Guard
	terms    Terms
	target   Target
	reader   *binding.Reader
	outcomes outcomeRules
	trouble  *rate.Limiter
	// shadow is set by a route, since nothing else forwards what is refused.
	shadow bool
}

// Operation checks terms. It returns nil for public ones. A fault in them is a
// [*binding.SettingError].
func (g *Guard) Operation(terms Terms, target Target) (*Operation, error) {
	if terms.Public {
		if !reflect.DeepEqual(terms, Terms{Public: true}) {
			return nil, setting("/public", "nothing is checked on what is public: remove public, or the action and the settings that go with it")
		}
		return nil, nil
	}
	if terms.Shadow {
		return nil, setting("/shadow", "only a proxy's routes have a shadow mode, and tools and middleware do not: remove it")
	}
	terms.Audience = cmp.Or(terms.Audience, g.Audience)
	target.Timeout = cmp.Or(target.Timeout, ledger.DefaultTimeout)
	o := &Operation{guard: g, terms: terms, target: target, trouble: newTroubleLimit()}
	var err error
	if o.reader, err = terms.Compile(target.PathParams); err != nil {
		return nil, err
	}
	if o.outcomes, err = compileOutcomes(terms.Outcome); err != nil {
		return nil, err
	}
	switch {
	case terms.Audience == "":
		return nil, setting("/audience", "an audience is needed, here or for the whole gateway: the name that agents sign for, such as https://bank.example")
	case terms.Payee.Account != "" && terms.Payee.Fixed == "" && g.Payees == nil:
		return nil, setting("/payee/account", "a payee that is read from an account needs the directory: add payees")
	case terms.Owner.Check == binding.Claim && g.Owners == nil:
		return nil, setting("/owner/check", "a claim has to be looked up somewhere: add owners, such as {file: owners.csv}")
	case terms.Owner.Upstream && target.Link != nil && !target.Link.Asserts() && target.Link.login.setsAuthorization():
		return nil, setting("/owner", "the upstream cannot tell who is calling, since its credentials replace the caller's Authorization header: "+
			"give it an assertion, or check the owner here with enrolment or claim")
	}
	return o, nil
}

// An Attempt is one call on an operation, as it arrived.
type Attempt struct {
	// Chain is the chain's JSON, unless it came as ChainHeader.
	Chain                   []byte
	ChainHeader, Invocation string
	Arguments               *binding.Arguments
	// PathParams has the decoded value of each of the target's.
	PathParams   []string
	Method, Path string
	// Authenticated says that the caller brought credentials of its own, which
	// the service behind the guard will check.
	Authenticated bool
	// Receipt says that the caller asked for one.
	Receipt bool
}

// Read says what a call would do, without deciding on it.
func (o *Operation) Read(attempt Attempt) (binding.Reading, error) {
	return o.reader.Read(attempt.Arguments, attempt.PathParams)
}

// Decide verifies and admits a call that Read has read. If it may run, pass its
// result to Settle afterwards.
func (o *Operation) Decide(ctx context.Context, attempt Attempt, reading binding.Reading) (*verifier.Verified, *mandate.Refusal) {
	started := time.Now()
	request := verifier.Request{
		Chain: attempt.Chain, ChainHeader: attempt.ChainHeader, Invocation: attempt.Invocation,
		Audience: o.terms.Audience, Call: reading.Call, Arguments: attempt.Arguments,
		Route: o.target.Name, Method: attempt.Method, Path: attempt.Path,
		Timeout: o.target.Timeout, RequireTotal: !o.terms.Unlimited, Receipt: attempt.Receipt,
	}
	if len(reading.PayeeAccounts) > 0 {
		request.Payee = func(ctx context.Context) (string, error) { return o.guard.payee(ctx, reading.PayeeAccounts) }
	}
	if !o.terms.Owner.None {
		request.Owner = func(ctx context.Context, grant *verifier.Grant) error {
			return o.checkOwner(ctx, grant, attempt.Authenticated, reading.OwnerAccounts)
		}
	}

	call, err := o.verifier().Verify(ctx, request)
	took := time.Since(started)
	var refusal *mandate.Refusal
	var code mandate.Code
	if err != nil {
		refusal = mandate.AsRefusal(err)
		code = refusal.Code
		o.logRefused(ctx, refusal)
	} else {
		o.logAllowed(ctx, call, took)
	}
	if observer := o.observer(); observer != nil {
		observer.Decided(o.target.Name, code, took)
	}
	return call, refusal
}

func (o *Operation) verifier() *verifier.Verifier {
	if o.shadow {
		return o.guard.Shadow.Verifier
	}
	return o.guard.Verifier
}

func (o *Operation) observer() Observer {
	if o.shadow {
		return o.guard.Shadow.Observer
	}
	return o.guard.Observer
}

// Settle resolves a call's reservation. The answer is delivered whatever happens
// here, so a failure is only logged.
func (o *Operation) Settle(ctx context.Context, call *verifier.Verified, result ledger.Result) {
	if err := call.Settle(ctx, result); err != nil {
		o.complain("a call could not be settled yet, and stays counted until it is", err, "decision", call.ID(), "outcome", result.Outcome)
	}
	o.logSettled(ctx, call, result)
	if observer := o.observer(); observer != nil {
		observer.Settled(o.target.Name, result.Outcome, o.target.Timeout-call.TimeLeft())
	}
}

func (o *Operation) complain(message string, err error, attributes ...any) {
	if o.trouble.Allow() {
		o.guard.logger().Error(message, append(attributes, "route", o.target.Name, "error", err)...)
	}
}
