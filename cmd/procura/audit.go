package main

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/receipt"
)

func auditCommand() *cobra.Command {
	return group("audit", "Check a gateway's audit log, offline", auditVerifyCommand(), auditHeadCommand())
}

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify DIR --key PUBLIC [--head FILE] [--receipt FILE]",
		Short: "Check a log's hash chain and signed checkpoints",
		Long: `Check a log's hash chain and signed checkpoints. The log may be in use.

A log that was cut short still verifies by itself. To catch that, keep what
"procura audit head" prints somewhere else, and pass it as --head. A receipt
serves too: the log must hold the record that it names.`,
		Example: `  procura audit verify audit --key audit.public.jwk
  procura audit verify audit --key old.jwk --key new.jwk --head monday.json
  procura audit verify audit --key audit.jwk --receipt receipt.jws --receipt-key receipts.jwk`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), isFolder),
	}
	keyRefs := cmd.Flags().StringArray("key", nil, "a `key` that signed the log: PEM, JWK, certificate or pkcs11: URI (repeatable)")
	headFile := cmd.Flags().String("head", "", "a `file` with an earlier checkpoint, which the log must still reach")
	receiptFiles := cmd.Flags().StringArray("receipt", nil, "a `file` with a receipt, whose record the log must hold (repeatable)")
	receiptKeys := cmd.Flags().StringArray("receipt-key", nil, "a `key` that signed the receipts (repeatable; default: those of --key)")
	asJSON := jsonFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var opts audit.VerifyOptions
		if opts.Keys, err = publicKeys(*keyRefs); err != nil {
			return err
		}
		if len(*receiptKeys) == 0 {
			receiptKeys = keyRefs
		}
		receipts, err := loadReceipts(*receiptFiles, *receiptKeys)
		if err != nil {
			return err
		}
		witness := receipt.NewWitness(receipts...)
		if len(receipts) > 0 {
			opts.Each = witness.See
		}
		// An unset variable in a script must not switch the check off.
		if cmd.Flags().Changed("head") {
			if opts.Head, err = audit.LoadCheckpoint(*headFile); err != nil {
				return err
			}
		}
		summary, err := audit.Verify(args[0], opts)
		if err != nil {
			return failure{err}
		}
		for i, r := range receipts {
			if err := witness.Check(r, summary); err != nil {
				return failure{fmt.Errorf("receipt %s: %w", (*receiptFiles)[i], err)}
			}
		}
		if *asJSON {
			return printJSON(cmd, summary)
		}
		printAuditSummary(cmd.OutOrStdout(), summary, opts.Head)
		for i, r := range receipts {
			printReceipt(cmd.OutOrStdout(), (*receiptFiles)[i], r)
		}
		return nil
	}
	return cmd
}

func printAuditSummary(w io.Writer, s audit.Summary, given *audit.Checkpoint) {
	fmt.Fprintf(w, "ok: log %s is intact, and signed up to record %d at %s\n", s.ID, s.Head.Seq, s.Head.Time.Format(time.RFC3339))
	fmt.Fprintf(w, "records: %d, checkpoints: %d, files: %d\n", s.Records, s.Checkpoints, s.Segments)
	if s.Unsigned > 0 {
		fmt.Fprintf(w, "unsigned records at the end: %d; nothing proves these (the gateway is running, or was killed)\n", s.Unsigned)
	}
	if s.Adopted > 0 {
		fmt.Fprintf(w, "records signed only after a restart: %d; a crash leaves at most about a second's worth\n", s.Adopted)
	}
	if s.TornBytes > 0 {
		fmt.Fprintf(w, "bytes of an unfinished write at the end, ignored: %d\n", s.TornBytes)
	}
	if given == nil {
		fmt.Fprintln(w, "without --head, the removal of the newest records would not show")
	} else {
		fmt.Fprintf(w, "it reaches the given head, record %d\n", given.Seq)
	}
}

func auditHeadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "head DIR",
		Short: "Print a log's last checkpoint, to keep somewhere else",
		Long: `Print a log's last checkpoint as one line of JSON. Keep it where the gateway's
machine cannot change it, for "procura audit verify --head".`,
		Example: "  procura audit head audit > monday.json",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), isFolder),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		head, err := audit.Head(args[0])
		if err != nil {
			return failure{err}
		}
		if *asJSON {
			return printJSON(cmd, head)
		}
		line, err := json.Marshal(head)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", line)
		}
		return err
	}
	return cmd
}

func isFolder(_ *cobra.Command, args []string) error {
	if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name the gateway's audit folder", keyref.Redact(args[0]))
	}
	return nil
}
