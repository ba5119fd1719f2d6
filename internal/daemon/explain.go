package daemon

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier/ledger"
)

// A DryRun is what a gateway would make of one request.
type DryRun struct {
	*gateway.Explanation
	// Decision is ALLOW or DENY, or empty if the request was only read.
	Decision string           `json:"decision,omitempty"`
	Refusal  *binding.Problem `json:"refusal,omitzero"`
}

// Explain reads a request as the gateway would. With an agent, it also signs and
// decides it, on an empty ledger in memory in which the accounts are enrolled.
// The real store, audit log and upstreams are not touched.
func Explain(ctx context.Context, c *config.Gateway, logger *slog.Logger, r *http.Request, signer *agent.Agent) (*DryRun, error) {
	g := &Gateway{config: c, logger: logger}
	defer g.closers.close() //nolint:errcheck // nothing here is durable
	if err := g.prepare(); err != nil {
		return nil, err
	}
	run := new(DryRun)
	var err error
	if run.Explanation, err = g.proxy.Explain(r); err != nil {
		return run.deny(mandate.AsRefusal(err)), nil
	}
	if signer == nil || run.Public {
		return run, nil
	}
	if err := g.openScratch(ctx); err != nil {
		return nil, err
	}
	if grant, err := g.guard.Verifier.Inspect(signer.Chain()); err == nil {
		if err := g.ledger.Enrol(ctx, grant.Ledger(), run.OwnerAccounts, ledger.Note{}); err != nil {
			return nil, err
		}
	}
	header, err := signer.Chain().Header()
	if err != nil {
		return nil, err
	}
	invocation, err := signer.Sign(run.Audience, agent.Call{Action: run.Action, Counterparty: run.Counterparty, Amount: run.Amount}, run.ArgsHash)
	if err != nil {
		return nil, err
	}
	if _, refusal := run.Decide(ctx, header, invocation); refusal != nil {
		return run.deny(refusal), nil
	}
	run.Decision = "ALLOW"
	return run, nil
}

func (r *DryRun) deny(refusal *mandate.Refusal) *DryRun {
	r.Decision, r.Refusal = "DENY", new(binding.NewProblem(refusal))
	return r
}

func (g *Gateway) openScratch(ctx context.Context) error {
	scratch, err := embedded.InMemory(embedded.Options{})
	if err != nil {
		return err
	}
	g.closers.add(scratch.Close)
	return g.openLedger(ctx, scratch, ledger.Options{Create: true, Logger: g.logger})
}
