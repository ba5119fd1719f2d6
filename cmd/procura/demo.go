package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/procura/procura/sandbox/scenario"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See the whole story in a few seconds, with no set-up",
		Long: `See the whole story in a few seconds, with no set-up: a person approves a mandate,
and an agent pays, is tricked, delegates, runs out of budget and is revoked.

This process serves a test PID provider, the platform, a bank and the gateway on
free loopback ports, and plays the wallet and the agent. It contacts no other host
and leaves no file behind. Exit status 1 means that the story did not go as expected.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			fmt.Fprint(out, `Procura lets an AI agent act only inside a mandate that a person approved.
The people, the bank and the money below are invented. The OpenID4VP exchange,
the signatures, the gateway, the ledger and the audit log are real.
`)
			options := scenario.Options{Each: storyteller(cmd).Print, Loopback: true}
			if isTerminal() {
				options.Pause = 120 * time.Millisecond
			}
			outliveReader()
			if err := scenario.Demo.Run(cmd.Context(), options); err != nil {
				return failure{err}
			}
			fmt.Fprintf(out, `
To watch it in a browser, or with your own assistant:

  procura sandbox

To put the gateway before your own API, and try it with a test mandate:

  procura init --upstream http://127.0.0.1:9000
%s`, tryIt(gatewayFile, "http://127.0.0.1:8080"))
			return nil
		},
	}
}

func isTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func storyteller(cmd *cobra.Command) *scenario.Terminal {
	return &scenario.Terminal{Out: cmd.OutOrStdout(), Colour: isTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// outliveReader lets a story delete its audit folder even when piped into head.
func outliveReader() { signal.Ignore(syscall.SIGPIPE) }
