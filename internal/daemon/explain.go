package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/policy"
)

// A DryRun is what a gateway would make of one request.
type DryRun struct {
	*gateway.Explanation
	// Decision is ALLOW or DENY, or empty if the request was only read.
	Decision string           `json:"decision,omitempty"`
	Refusal  *binding.Problem `json:"refusal,omitzero"`

	// These are set if the call got as far as the policy.
	OPAInput     *policy.Input        `json:"opa_input,omitzero"`
	CedarRequest *policy.CedarRequest `json:"cedar_request,omitzero"`
	PolicyError  string               `json:"policy_error,omitempty"`
}

// Explain reads a request as the gateway would. With an agent, it also signs and
// decides it, on an empty ledger in memory in which the accounts are enrolled.
// The real store, audit log and upstreams are not touched. With a tool, r has
// an MCP server's path, and the call's arguments as its body.
func Explain(ctx context.Context, c *config.Gateway, logger *slog.Logger, r *http.Request, tool string, signer *agent.Agent) (*DryRun, error) {
	s, err := prepare(c, logger, nil)
	if err != nil {
		return nil, err
	}
	defer s.closers.close()
	run := new(DryRun)
	switch {
	case tool != "":
		run.Explanation, err = s.mcp.Explain(r, tool)
	case s.mcp.Serves(r.URL.Path):
		return nil, errors.New("an MCP server has this path: name a tool with --tool, and give its arguments with --data")
	default:
		run.Explanation, err = s.proxy.Explain(r)
	}
	if err != nil {
		return run.deny(mandate.AsRefusal(err)), nil
	}
	if signer == nil || run.Public {
		return run, nil
	}
	scratch, err := openScratch(ctx, logger, &s.closers)
	if err != nil {
		return nil, err
	}
	s.verification.Policy = witness{run, s.verification.Policy}
	s.useLedgers(scratch, scratch)
	if grant, err := s.guard.Verifier.Inspect(signer.Chain()); err == nil {
		if err := scratch.Enrol(ctx, grant.Ledger(), run.OwnerAccounts, ledger.Note{}); err != nil {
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

// A witness notes what a policy is shown, and then asks the real one, if any.
type witness struct {
	run   *DryRun
	rules verifier.Policy
}

func (w witness) Allow(ctx context.Context, call *verifier.Verified) (err error) {
	w.run.OPAInput = policy.NewInput(call)
	if w.run.CedarRequest, err = policy.NewCedarRequest(call); err != nil || w.rules == nil {
		return err
	}
	if err = w.rules.Allow(ctx, call); err != nil {
		w.run.PolicyError = err.Error()
	}
	if failed, ok := errors.AsType[*policy.EvaluationError](err); ok {
		w.run.PolicyError += ": " + failed.Detail
	}
	return err
}

func openScratch(ctx context.Context, logger *slog.Logger, c *closers) (*ledger.Ledger, error) {
	scratch, err := embedded.InMemory(embedded.Options{})
	if err != nil {
		return nil, err
	}
	c.add(scratch.Close)
	l, err := ledger.Open(ctx, scratch, ledger.Options{Create: true, Logger: logger})
	if err != nil {
		return nil, Failure{err}
	}
	c.add(l.Close)
	return l, nil
}
