package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
)

func mandateInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect CHAIN",
		Short: "Say what a chain allows",
		Long: `Say what each mandate in a chain file allows, with the hash and the agent's
thumbprint by which "procura revoke" names them.

Delegations are checked. The person's approval and revocation are not: only a
gateway, which knows whom to trust, can check them.`,
		Example: "  procura mandate inspect chain.json",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chain, err := agent.LoadChain(args[0])
		if err != nil {
			return err
		}
		mandates, err := chain.Mandates()
		if err != nil {
			return failure{fmt.Errorf("%s: %s", args[0], printable(err.Error()))}
		}
		needs := extensionsOf(chain, mandates)
		if *asJSON {
			return printChainJSON(cmd, chain, mandates, needs)
		}
		for _, m := range mandates {
			printMandate(cmd.OutOrStdout(), m)
			fmt.Fprintln(cmd.OutOrStdout())
		}
		if len(needs) > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Needs a gateway with these extensions: %s.\n", strings.Join(needs, ", "))
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Not checked: the person's approval, and revocation. A gateway checks both.")
		return err
	}
	return cmd
}

// extensionsOf names, as a gateway's file does, the extensions that a chain uses.
func extensionsOf(chain mandate.Chain, mandates []*mandate.Received) (names []string) {
	for name, used := range map[string]bool{
		"emandate":        chain.Root.Mandate != nil,
		"legal_person":    mandates[0].Principal != nil,
		"delegate_sd_jwt": slices.ContainsFunc(chain.Delegations, func(link string) bool { return strings.Contains(link, "~") }),
		"constraints":     slices.ContainsFunc(mandates, func(m *mandate.Received) bool { return m.Constraints != nil }),
	} {
		if used {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func printMandate(out io.Writer, m *mandate.Received) {
	if m.Depth == 0 {
		fmt.Fprintln(out, "Root mandate")
	} else {
		fmt.Fprintln(out, "Delegation", m.Depth)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(label, text string) { fmt.Fprintf(table, "  %s\t%s\n", label, printable(text)) }
	for _, term := range m.Terms() {
		row(term.Label, term.Text)
	}
	if err := m.CheckWindow(time.Now()); err != nil {
		row("Not usable", mandate.AsRefusal(err).Detail)
	}
	if m.Status != nil {
		row("Status list", fmt.Sprintf("%s, entry %d", m.Status.List.URI, m.Status.List.Index))
	}
	row("ID", m.ID)
	row("Mandate hash", m.Hash)
	row("Agent thumbprint", m.AgentThumbprint)
	table.Flush()
}

func printChainJSON(cmd *cobra.Command, chain mandate.Chain, mandates []*mandate.Received, needs []string) error {
	type link struct {
		Depth    int             `json:"depth"`
		Hash     string          `json:"mandate_hash"`
		AgentJKT string          `json:"agent_jkt"`
		Mandate  mandate.Mandate `json:"mandate"`
		Terms    []mandate.Term  `json:"terms"`
	}
	var report struct {
		ChainHash       string   `json:"chain_hash"`
		ApprovalChecked bool     `json:"approval_checked"`
		Mandates        []link   `json:"mandates"`
		Extensions      []string `json:"extensions,omitempty"`
	}
	report.Extensions = needs
	var err error
	if report.ChainHash, err = chain.Hash(); err != nil {
		return err
	}
	for _, m := range mandates {
		report.Mandates = append(report.Mandates, link{m.Depth, m.Hash, m.AgentThumbprint, m.Mandate, m.Terms()})
	}
	return printJSON(cmd, report)
}

// saveChain writes a new chain and says on stderr what its last mandate allows.
func saveChain(cmd *cobra.Command, path string, chain mandate.Chain) error {
	mandates, err := chain.Mandates()
	if err != nil {
		return err
	}
	if err := agent.SaveChain(path, chain); err != nil {
		return err
	}
	printMandate(cmd.ErrOrStderr(), mandates[len(mandates)-1])
	fmt.Fprintf(cmd.ErrOrStderr(), "Saved the chain in %s.\n", path)
	return nil
}
