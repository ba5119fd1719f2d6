package verifier

import (
	"context"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// A Verified is a call that may run, once. Only [Verifier.Verify] makes one.
type Verified struct {
	request        Request
	time           time.Time
	grant          *Grant
	invocation     *mandate.Invocation
	invocationHash string
	signed         signedDigest
	hold           *ledger.Hold
	position       audit.Position
	// uncached is the chain's key, if the cache lacked it.
	uncached *chainKey
	// receipts is the verifier's configuration, if the call gets a receipt.
	receipts *Config
	// shadowOf is the real ledger, if the call was admitted in a shadow of it.
	shadowOf *ledger.Ledger
}

// ID names the decision in the audit log, and its reservation if it has one.
func (c *Verified) ID() string { return c.hold.ID() }

// Grant returns the authority under which the call runs.
func (c *Verified) Grant() *Grant { return c.grant }

// Invocation returns what the agent signed.
func (c *Verified) Invocation() mandate.Invocation { return *c.invocation }

// Time is the moment at which the call was judged.
func (c *Verified) Time() time.Time { return c.time }

// HTTP returns the request's method and path, if it came over HTTP.
func (c *Verified) HTTP() (method, path string) { return c.request.Method, c.request.Path }

// Balances returns the caps that the call drew on, with the call counted.
func (c *Verified) Balances() []ledger.Balance { return c.hold.Balances() }

// TimeLeft is how much of its timeout the call still has. Once that is gone the
// call must not be started: an operator may soon declare that it never ran.
func (c *Verified) TimeLeft() time.Duration { return c.hold.TimeLeft() }

// Settle says what became of the call, as [ledger.Hold.Settle] describes. Until
// it is settled, and for good if it never is, the amount stays counted.
func (c *Verified) Settle(ctx context.Context, result ledger.Result) error {
	if c.shadowOf != nil {
		c.shadowOf.Trail(shadowSettlementEvent{c.ID(), result.Outcome, result.Status})
	}
	return c.hold.Settle(ctx, result)
}

func (c *Verified) summary() ledger.Call {
	return ledger.Call{Route: c.request.Route, Action: c.invocation.Action, Payee: c.invocation.Counterparty, Amount: c.invocation.Amount}
}
