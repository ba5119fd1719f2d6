// Package verifier decides whether one call by an agent is inside a mandate
// that a person approved. HTTP, MCP and library callers all reach
// [Verifier.Verify], which makes the checks of Plenipo profile 0.2 in the
// profile's order and reserves the amount.
//
// Run the call only if Verify returns a [*Verified], and settle it afterwards.
package verifier

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// PIDType is the credential type of an EU PID, and the usual
// [trust.Options.DefaultVCT].
const PIDType = "urn:eudi:pid:1"

// A Config says whom a verifier trusts and where it keeps its state.
type Config struct {
	// Issuers are the trusted PID providers.
	Issuers *trust.Issuers
	// Publishers sign mandates' status lists. Without them, a mandate that has
	// a status is refused.
	Publishers *trust.Publishers
	// Ledger is needed by Verify, though not by Inspect.
	Ledger *ledger.Ledger

	// Platforms, if not empty, are the only OpenID4VP clients for which a person
	// may have approved a mandate.
	Platforms []string
	// RequiredClaims must all be disclosed in the PID.
	RequiredClaims []string
	// Rate is how many calls a second one PID holder key may make; 0 is any.
	Rate int
	// CacheBytes bounds the memory that verified chains keep. The default is 104 MiB.
	CacheBytes int
	// WithoutIdempotency refuses every invocation that has an idem.
	WithoutIdempotency bool
	// Policy has the last word on each call that would be allowed.
	Policy Policy
	// ReceiptKey, if set, signs a receipt for each authentic call that asks for one.
	ReceiptKey crypto.Signer
	// Extensions are all off by default.
	Extensions Extensions

	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// A Policy adds the operator's own rules. It sees a call after its amount is
// reserved; any error refuses the call and gives the amount back.
type Policy interface {
	Allow(ctx context.Context, call *Verified) error
}

// ErrDenied marks a policy's plain "no". Its other errors refuse the call too,
// but mean that it needs the operator's attention.
var ErrDenied = errors.New("denied by policy")

// A Verifier is safe for concurrent use.
type Verifier struct {
	config          Config
	chains          *chainCache
	rates           *rateLimits
	refusals        *refusalLog
	countedReceipts *rate.Limiter
	formats         mandate.Extensions
	// shadow, if set, admits calls in place of the ledger.
	shadow *ledger.Ledger
}

// New returns a verifier. Close it before its ledger.
func New(config Config) *Verifier {
	if config.CacheBytes <= 0 {
		config.CacheBytes = defaultCacheBytes
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Verifier{
		config: config, chains: newChainCache(config.CacheBytes), rates: newRateLimits(config.Rate), refusals: newRefusalLog(config.Ledger),
		countedReceipts: rate.NewLimiter(countedReceiptsPerSecond, countedReceiptsPerSecond),
		formats:         config.Extensions.formats(),
	}
}

// Close writes the last count of refusals to the audit log.
func (v *Verifier) Close() { v.refusals.flush() }

// Ledger returns the ledger that the verifier admits calls in.
func (v *Verifier) Ledger() *ledger.Ledger { return v.config.Ledger }

// A Request is one call, as the service received and read it.
type Request struct {
	// Chain is the chain's JSON. A service on HTTP sets ChainHeader instead.
	Chain       []byte
	ChainHeader string
	Invocation  string

	// Audience is the service's own name, which the invocation must address.
	Audience string
	// Call is what the service read in the bytes that it will act on.
	Call mandate.Call
	// Arguments are those that Call.ArgsHash covers. Without them, a mandate that
	// has constraints on arguments allows nothing.
	Arguments *binding.Arguments
	// Route names the route or tool in the audit log, and keeps one idem from
	// serving two of them. It comes from the operator, never from the caller.
	Route string
	// Method and Path are an HTTP request's, for a policy to see.
	Method, Path string
	// Timeout is how long the call may run. The default is 30 seconds.
	Timeout time.Duration
	// RequireTotal refuses to move money under a root that has no total.
	RequireTotal bool
	// Receipt says that the caller asked for one.
	Receipt bool

	// Payee, if set, looks up the call's counterparty in place of Call's. It is
	// asked only about authentic calls, so it may use the network.
	Payee func(context.Context) (string, error)
	// Owner, if set, refuses a call on an account that is not the signer's. It
	// is the last check before the ledger.
	Owner func(context.Context, *Grant) error
}

// Verify decides one call. On success the nonce is spent and the amount
// reserved, durably, and the admission is in the audit log. The error is always
// a [*mandate.Refusal].
func (v *Verifier) Verify(ctx context.Context, request Request) (*Verified, error) {
	call := &Verified{request: request, time: v.config.Now()}
	if err := v.authenticate(call); err != nil {
		refusal := mandate.AsRefusal(err)
		v.refusals.count(request.Route, refusal.Code)
		return nil, refusal
	}
	if request.Receipt && v.config.ReceiptKey != nil && v.shadow == nil {
		call.receipts = &v.config
	}
	if err := v.authorize(ctx, call); err != nil {
		// A copy, since a policy or an owner check may return one value to many calls.
		refusal := *mandate.AsRefusal(err)
		v.attachReceipt(call, &refusal, v.refusals.record(call, &refusal))
		return nil, &refusal
	}
	if v.shadow != nil {
		call.shadowOf = v.config.Ledger
		call.shadowOf.Trail(newDecisionEvent(shadowPrefix+"admission", call.ID(), call))
	}
	return call, nil
}

// CountRefusal adds to the audit log's tally a call that the service refused
// before it could ask Verify.
func (v *Verifier) CountRefusal(route string, code mandate.Code) { v.refusals.count(route, code) }

// authenticate establishes that the chain's agent signed this invocation, for
// this service, just now. Until then a caller has caused no I/O and left no trace.
func (v *Verifier) authenticate(call *Verified) error {
	request, now := &call.request, call.time
	switch {
	case v.config.Ledger == nil:
		return mandate.Configuration.Refuse("the verifier has no ledger")
	case request.Audience == "":
		return mandate.Configuration.Refuse("the service has not stated its audience")
	}

	key := keyOf(request)
	grant, cached := v.chains.get(key, now)
	if !cached {
		var err error
		if grant, err = v.readGrant(request, now); err != nil {
			return err
		}
	}
	for _, m := range grant.mandates {
		if err := m.CheckWindow(now); err != nil {
			return err
		}
	}
	invocation, err := grant.Leaf().OpenInvocation(request.Invocation, now)
	if err != nil {
		return err
	}
	if err := invocation.CheckBinding(grant.Leaf(), grant.chainHash, request.Audience, now); err != nil {
		return err
	}
	if !cached {
		call.uncached = new(key)
	}
	call.grant, call.invocation, call.invocationHash = grant, invocation, b64.Hash(request.Invocation)
	call.signed = digestOfSigned(request.Invocation)
	return nil
}

func (v *Verifier) authorize(ctx context.Context, call *Verified) error {
	request, grant, invocation := &call.request, call.grant, call.invocation
	if request.Payee != nil {
		request.Call.Counterparty = mandate.Unstated[string]()
	}
	mismatch := invocation.Match(request.Call)
	// Anyone who has seen an invocation can send copies, which must not use up
	// its signer's rate. Those that may yet be allowed have a rate of their own.
	caller := grant.pid.holder
	switch code, again := v.refusals.earlier(call); {
	case again && mismatch != nil:
		return mismatch
	case code == mandate.Replay:
		return ledger.Replayed()
	case again:
		caller += " again"
	}
	if !v.rates.allow(caller, call.time) {
		return mandate.RateLimited.Refuse("at most %d calls a second are taken under one PID; slow down", v.config.Rate)
	}
	// Only now, so that one person's rate bounds how fast they can fill the cache.
	if call.uncached != nil {
		v.chains.add(*call.uncached, grant)
	}
	if mismatch != nil {
		return mismatch
	}
	if err := checkScope(ctx, call); err != nil {
		return err
	}
	if err := v.checkStatus(ctx, call); err != nil {
		return err
	}
	if request.Owner != nil {
		if err := request.Owner(ctx, grant); err != nil {
			return err
		}
	}
	if invocation.Idem != "" && v.config.WithoutIdempotency {
		return mandate.Configuration.Refuse("this service keeps no idempotency keys; leave idem out")
	}
	return v.admit(ctx, call)
}

func checkScope(ctx context.Context, call *Verified) error {
	request, invocation := &call.request, call.invocation
	if request.Payee != nil {
		payee, err := request.Payee(ctx)
		if err != nil {
			return err
		}
		request.Call.Counterparty = mandate.Stated(payee)
		if err := invocation.Match(request.Call); err != nil {
			return err
		}
	}
	for _, m := range call.grant.mandates {
		if err := m.Permits(invocation, request.Call); err != nil {
			return err
		}
	}
	if _, capped := call.grant.Root().Total(); request.RequireTotal && invocation.Amount != nil && !capped {
		return mandate.RootPolicy.RefuseAt(0, "this service moves money only under a root mandate that has limits.total")
	}
	return checkConstraints(call)
}

func (v *Verifier) admit(ctx context.Context, call *Verified) (err error) {
	request, invocation := &call.request, call.invocation
	if v.shadow != nil {
		if err := v.config.Ledger.CheckRevoked(ctx, call.grant.ledger); err != nil {
			return err
		}
	}
	call.hold, err = cmp.Or(v.shadow, v.config.Ledger).Admit(ctx, ledger.Admission{
		Grant:          call.grant.ledger,
		Call:           call.summary(),
		Audience:       request.Audience,
		Nonce:          invocation.Nonce,
		Idem:           invocation.Idem,
		ArgsHash:       invocation.ArgsHash,
		InvocationHash: call.invocationHash,
		Deadline:       time.Unix(invocation.IssuedAt+1, 0).Add(mandate.MaxInvocationAge),
		Timeout:        request.Timeout,
	})
	if err != nil {
		return err
	}
	if err := v.askPolicy(ctx, call); err != nil {
		return err
	}
	call.position, err = call.hold.Record(ctx)
	return err
}

func (v *Verifier) askPolicy(ctx context.Context, call *Verified) error {
	if v.config.Policy == nil {
		return nil
	}
	allowed := false
	// Deferred, so that a policy that panics keeps no money either.
	defer func() {
		if !allowed {
			call.hold.Withdraw(ctx)
		}
	}()
	err := v.config.Policy.Allow(ctx, call)
	if allowed = err == nil; allowed {
		return nil
	}
	if refusal, ok := errors.AsType[*mandate.Refusal](err); ok {
		return refusal
	}
	return mandate.PolicyDenied.Refuse("the service's own rules do not allow this call").Because(err)
}
