package main

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [METHOD] PATH",
		Short: "Show what the gateway reads in a request, and what it would decide",
		Long: `Show which route a request matches, and the action, payee and amount that the
gateway reads in it. With --key and --chain, also sign it, and show the decision and
what a policy sees: OPA's input and Cedar's request. For an MCP tool, give the
server's path, --tool, and the call's arguments as --data.

It is a dry run: nothing is forwarded, and the decision is made on an empty ledger,
so it knows nothing of earlier spending, local revocations or enrolments. A refusal
exits with 1.`,
		Example: `  procura explain /payments --data '{"amount":"42.50","currency":"EUR","payee":"water.example"}'
  procura explain GET /balance --key agent.pem --chain chain.json
  procura explain /mcp --tool transfer --data '{"amount_cents":4250,"payee":"water.example"}'`,
		Args: cobra.RangeArgs(1, 2),
	}
	path := configFlag(cmd, gatewayFile)
	var request requestFlags
	request.add(cmd)
	var holder agentFlags
	holder.addOptional(cmd)
	tool := cmd.Flags().String("tool", "", "the `name` of a tool of the MCP server at PATH")
	asJSON := jsonFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := config.LoadGateway(*path)
		if err != nil {
			return err
		}
		target := args[len(args)-1]
		if len(args) == 2 {
			request.method = args[0]
		}
		address := target
		if strings.HasPrefix(target, "/") {
			address = "http://gateway"
		}
		r, err := request.build(cmd, address)
		if err != nil {
			return err
		}
		if address != target {
			r.RequestURI = target
			r.URL.Path, _, _ = strings.Cut(target, "?")
		}
		var signer *agent.Agent
		if holder.chain != "" {
			if signer, err = holder.open(); err != nil {
				return err
			}
		}
		run, err := daemon.Explain(cmd.Context(), settings, settings.Log.Logger(cmd.ErrOrStderr(), slog.LevelWarn), r.WithContext(cmd.Context()), *tool, signer)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, run)
		} else {
			err = printDryRun(cmd, run)
		}
		if err == nil && run.Refusal != nil {
			return failure{fmt.Errorf("refused with %d: %w", run.Refusal.Status, run.Refusal.Refusal())}
		}
		return err
	}
	return cmd
}

func printDryRun(cmd *cobra.Command, run *daemon.DryRun) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(table, "%s\t%s\n", label, printable(value))
		}
	}
	if run.Explanation != nil {
		row("Route", run.Route)
		row("Upstream", run.Upstream)
		if run.Shadow {
			row("Shadow mode", "the request is forwarded whatever the decision")
		}
		if run.Public {
			row("Mandate", "not needed: the route is public")
		} else {
			amount := "none"
			if run.Amount != nil {
				amount = run.Amount.String()
			}
			row("Audience", run.Audience)
			row("Action", run.Action)
			row("Payee", cmp.Or(run.Counterparty, "none"))
			row("Payee's account", strings.Join(run.PayeeAccounts, ", "))
			row("Amount", amount)
			row("Signer must own", strings.Join(run.OwnerAccounts, ", "))
			row("args_hash", run.ArgsHash)
		}
		row("Headers passed", strings.Join(run.Passed, ", "))
		row("Headers dropped", strings.Join(run.Dropped, ", "))
	}
	if run.OPAInput != nil {
		input, inputErr := json.Marshal(run.OPAInput)
		request, requestErr := json.Marshal(run.CedarRequest)
		if err := cmp.Or(inputErr, requestErr); err != nil {
			return err
		}
		row("OPA input", string(input))
		row("Cedar request", string(request))
	}
	row("Policy", run.PolicyError)
	row("Decision", run.Decision)
	return table.Flush()
}
