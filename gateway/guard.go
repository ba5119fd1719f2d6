// Package gateway guards an HTTP API with mandates, as a reverse proxy
// ([Guard.Proxy]) or as middleware ([Guard.Protect]). Either way a request goes
// through only if a listed route matches it and the signed invocation matches
// its method, target and body.
//
// Package gateway/mcp does the same for MCP tools, on the same [Guard].
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// A Guard is what a service's routes and tools share. Do not change it once it
// is in use.
type Guard struct {
	Verifier *verifier.Verifier
	// Audience is the name that agents sign for, such as https://bank.example.
	Audience string
	// Payees is needed by routes that read their payee from an account.
	Payees Directory
	// Owners is needed by routes that check the owner by a claim.
	Owners Owners
	// Observer, if set, is told of every decision and outcome.
	Observer Observer
	// Shadow is needed by routes in shadow mode.
	Shadow *Shadow
	// Logger hears of trouble, at level info of each authentic call that is refused,
	// and at level debug of every decision and settlement. The default is slog's.
	Logger *slog.Logger
}

// A Directory says whose an account is.
type Directory interface {
	// Counterparty returns the host that is paid through an account, which is in
	// the form of [binding.NormalizeAccount], or "" if the account is unknown.
	Counterparty(ctx context.Context, account string) (string, error)
}

// Owners know which accounts a person holds.
type Owners interface {
	// Owns takes an account in the form of [binding.NormalizeAccount]. An error
	// that is a [*mandate.Refusal] is told to the caller.
	Owns(ctx context.Context, person *verifier.Principal, account string) (bool, error)
}

// An Observer counts what a guard does. Its methods must be quick.
type Observer interface {
	// Decided reports a refusal's code, or "" for a call that was let through.
	// route is "" if none matched.
	Decided(route string, code mandate.Code, took time.Duration)
	// Settled reports what became of a call that was let through.
	Settled(route string, outcome ledger.Outcome, took time.Duration)
}

func (g *Guard) logger() *slog.Logger { return cmp.Or(g.Logger, slog.Default()) }

// Refused counts a call that was refused before it reached [Operation.Decide].
// name is the route's or tool's, or "" if none matched.
func (g *Guard) Refused(name string, err error) *mandate.Refusal {
	refusal := mandate.AsRefusal(err)
	g.logCounted(context.Background(), "refused", name, refusal.Code)
	g.Verifier.CountRefusal(name, refusal.Code)
	if g.Observer != nil {
		g.Observer.Decided(name, refusal.Code, 0)
	}
	return refusal
}

// newTroubleLimit keeps an outage from writing a log line for every call.
func newTroubleLimit() *rate.Limiter { return rate.NewLimiter(1, 10) }

// setting returns a fault in the setting at a JSON pointer.
func setting(pointer, problem string) error {
	return &binding.SettingError{Pointer: pointer, Problem: problem}
}

// within moves a fault's pointer into the list item that it was found in.
func within(list string, index int, err error) error {
	if fault, ok := errors.AsType[*binding.SettingError](err); ok {
		return setting(list+"/"+strconv.Itoa(index)+fault.Pointer, fault.Problem)
	}
	return err
}
