package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
	"github.com/procura/procura/verifier/ledger"
)

func ledgerCommand() *cobra.Command {
	return group("ledger", "Look at reservations, reconcile them, and create or rebuild a ledger",
		ledgerListCommand(), ledgerExportCommand(), ledgerShowCommand(), ledgerReconcileCommand(), ledgerBalanceCommand(),
		ledgerInitCommand(), ledgerRecoverCommand())
}

func ledgerInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create an empty ledger in a new Redis or Postgres store",
		Long: `Create an empty ledger in a new store, once for all the gateways that share it.

A gateway never does this by itself, so that a wiped store cannot pass for a fresh
budget. If the ledger was ever used, run "procura ledger recover" instead.`,
		Example: "  procura ledger init --config procura.yaml",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd, gatewayFile)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.LoadGateway(*path)
		if err != nil {
			return err
		}
		if err := daemon.InitLedger(cmd.Context(), settings); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Created the ledger.")
		return nil
	}
	return cmd
}

func ledgerRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover [AUDIT_DIR...]",
		Short: "Rebuild the ledger from the gateways' audit logs",
		Long: `Rebuild the ledger from the audit folders of all the gateways that used it, whether
the store is empty, stale or intact. Stop the gateways first, and start them again
afterwards. Each log is verified before anything is written.

Calls whose outcome the logs do not show stay counted, as unknown.`,
		Example: `  procura ledger recover --config procura.yaml audit
  procura ledger recover --config procura.yaml a/audit b/audit --key a.jwk --key b.jwk`,
	}
	path := configFlag(cmd, gatewayFile)
	keyRefs := cmd.Flags().StringArray("key", nil, "public `key` of a log's checkpoints; repeatable (default: the configured audit key)")
	without := cmd.Flags().StringSlice("without", nil, "`id` of a gateway whose log is gone for good; what it spent may be spent again")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		settings, err := config.LoadGateway(*path)
		if err != nil {
			return err
		}
		opts := ledger.RecoverOptions{Dirs: dirs, Without: *without}
		if opts.Keys, err = publicKeys(*keyRefs); err != nil {
			return err
		}
		report, err := daemon.RecoverLedger(cmd.Context(), settings, opts)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		fmt.Fprintf(cmd.OutOrStdout(), `Rebuilt the ledger from %d records of the gateways %s.
Reservations: %d committed, %d released, %d unknown.
Also restored: %d nonces, %d revocations, %d enrolments.
Start the gateways, then reconcile what "procura ledger list" shows.
`, report.Records, strings.Join(report.Gateways, ", "), report.Committed, report.Released, report.Unknown, report.Nonces, report.Revocations, report.Enrolments)
		return nil
	}
	return cmd
}
