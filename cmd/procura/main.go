// Command procura guards HTTP APIs and MCP tools with mandates that a person
// approved in an EUDI wallet. Run "procura help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/daemon"
	"github.com/procura/procura/internal/keyref"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Once draining has begun, a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	if !errors.Is(err, errTallied) {
		fmt.Fprintln(os.Stderr, "procura:", keyref.Scrub(err.Error()))
	}
	if errors.As(err, new(failure)) || errors.As(err, new(daemon.Failure)) {
		os.Exit(1)
	}
	os.Exit(2)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "procura",
		Short: "Let an AI agent act only inside a mandate that a person approved",
		Long: `Procura lets an AI agent act only inside a mandate that a person approved
with an EUDI wallet. Start with "procura demo".

Exit status: 0 on success, 1 on a refusal or a failed check, 2 on bad usage or
configuration.`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(versionCommand(), schemaCommand())
	root.AddCommand(demoCommand(), sandboxCommand())
	root.AddCommand(vectorsCommand())
	root.AddCommand(callCommand(), mandateCommand())
	root.AddCommand(gatewayCommand(), initCommand(), checkCommand(), explainCommand())
	root.AddCommand(ledgerCommand(), revokeCommand(), enrolCommand())
	root.AddCommand(platformCommand())
	root.AddCommand(auditCommand(), keysCommand())
	root.AddCommand(bridgeCommand())
	addCompletions(root)
	return root
}

// A failure is a refusal or a failed check, and exits with 1. Any other error
// is bad usage or configuration, and exits with 2.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// remoteFailure is for an error that may quote another party.
func remoteFailure(err error) error { return failure{errors.New(printable(err.Error()))} }

// errTallied fails a command whose own last line already says how much failed.
var errTallied = failure{errors.New("some checks failed")}

// group returns a command that only holds others, and refuses any other word.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("%s needs a command\n\n%s", use, cmd.UsageString())
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
