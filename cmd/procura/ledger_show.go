package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/verifier/ledger"
)

func ledgerShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one reservation, open or settled in the last 7 days",
		Example: "  procura ledger show 01a3d5e0c2b41f9c07d6e8a1b3f45c20",
		Args:    cobra.ExactArgs(1),
	}
	api, asJSON := newAdminFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var r admin.Reservation
		if err := api.call(cmd, http.MethodGet, "/v1/reservations/"+url.PathEscape(args[0]), nil, &r); err != nil {
			return err
		}
		return printReservation(cmd, r, *asJSON)
	}
	return cmd
}

func printReservation(cmd *cobra.Command, r admin.Reservation, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, r)
	}
	err := printReservations(cmd, r)
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "\nCreated    %s, by gateway %s\nAction     %s\nPrincipal  %s\n", r.Created.Format("2006-01-02 15:04:05.000 UTC"), r.Gateway, r.Action, r.PrincipalID)
	for depth, hash := range r.Mandates {
		fmt.Fprintf(out, "Mandate %d  %s\n", depth, hash)
	}
	return err
}

func ledgerReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reconcile ID --outcome executed|not-executed --reason TEXT",
		Short: "Say whether a call with an unknown outcome ran",
		Long: `Say whether a call ran, once you have found out from the upstream.

"not-executed" gives the amount back and lets the agent's retry run, so be sure.
"executed" is final.`,
		Example: `  procura ledger reconcile 01a3d5e0c2b41f9c07d6e8a1b3f45c20 \
    --outcome executed --reason "on the statement as p-7"`,
		Args: cobra.ExactArgs(1),
	}
	api, asJSON := newAdminFlags(cmd), jsonFlag(cmd)
	var body admin.Reconciliation
	cmd.Flags().StringVar((*string)(&body.Outcome), "outcome", "", "`executed` or not-executed")
	noteFlags(cmd, &body.Note)
	requireFlags(cmd, "outcome", "reason")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if body.Outcome != ledger.Executed && body.Outcome != ledger.NotExecuted {
			return errors.New("--outcome must be executed or not-executed")
		}
		var r admin.Reservation
		if err := api.call(cmd, http.MethodPost, "/v1/reservations/"+url.PathEscape(args[0])+"/reconcile", body, &r); err != nil {
			return err
		}
		return printReservation(cmd, r, *asJSON)
	}
	return cmd
}

func ledgerBalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "balance --root HASH | --chain FILE",
		Short: "Show what is left of a mandate and of its delegations",
		Long: `Show what is spent and left of a root mandate, and of each delegation under it that
has been used. Spent includes calls that are pending or unknown.`,
		Example: "  procura ledger balance --chain chain.json",
		Args:    cobra.NoArgs,
	}
	api, asJSON := newAdminFlags(cmd), jsonFlag(cmd)
	root := cmd.Flags().String("root", "", "the root mandate's `hash`")
	chainFile := cmd.Flags().String("chain", "", "`file` with any chain under that root")
	cmd.MarkFlagsOneRequired("root", "chain")
	cmd.MarkFlagsMutuallyExclusive("root", "chain")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *chainFile != "" {
			chain, err := agent.LoadChain(*chainFile)
			if err != nil {
				return err
			}
			mandates, err := chain.Mandates()
			if err != nil {
				return err
			}
			*root = mandates[0].Hash
		}
		var answer admin.Balances
		if err := api.call(cmd, http.MethodGet, "/v1/mandates/"+url.PathEscape(*root), nil, &answer); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, answer)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "DEPTH\tMANDATE\tCAP\tLIMIT\tSPENT\tLEFT")
		for _, b := range answer.Balances {
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", b.Depth, b.MandateHash, strings.TrimSpace(b.Cap+" "+b.Period), b.Format(b.Limit), b.Format(b.Spent), b.Format(b.Left))
		}
		return table.Flush()
	}
	return cmd
}
