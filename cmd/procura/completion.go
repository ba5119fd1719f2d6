package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/sandbox/scenario"
	"github.com/procura/procura/verifier/ledger"
)

var (
	files   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

func choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// addCompletions tells shells what each flag and argument takes, from the word
// that its help already uses for it.
func addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		// It fails only for a flag that is unknown or has a completion.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, flagCompletion(flag))
	})
	if cmd.ValidArgs == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = argumentCompletion(cmd)
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	switch takes, _ := pflag.UnquoteUsage(flag); {
	case flag.Name == "config":
		return cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	case takes == "file", takes == "key":
		return files
	case takes == "folder":
		return folders
	case takes == "method":
		return choices("GET", "POST", "PUT", "PATCH", "DELETE")
	case flag.Name == "preset":
		return choices(preset.Names()...)
	case flag.Name == "outcome":
		return choices(string(ledger.Executed), string(ledger.NotExecuted))
	case takes == string(ledger.Unknown):
		return choices(string(ledger.Unknown), string(ledger.Pending))
	}
	return cobra.NoFileCompletions
}

func argumentCompletion(cmd *cobra.Command) cobra.CompletionFunc {
	_, usage, _ := strings.Cut(cmd.Use, " ")
	first, _, _ := strings.Cut(usage, " ")
	switch strings.Trim(first, "[].") {
	case "FILE", "KEY", "CHAIN":
		return files
	case "DIR", "AUDIT_DIR":
		return folders
	case "SCENARIO":
		var names []string
		for _, sc := range scenario.All {
			names = append(names, cobra.CompletionWithDesc(sc.Name, sc.Summary))
		}
		return choices(names...)
	}
	return cobra.NoFileCompletions
}
