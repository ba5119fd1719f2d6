package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
)

const gatewayFile = "procura.yaml"

func gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Guard an API: let through only the calls that a mandate allows",
		Long: `Guard an API: let through only the calls that a mandate allows.

The gateway logs to standard error and prints "listening on URL" there once it
is ready. On SIGTERM it lets the calls under way finish, then exits. On SIGHUP it
reads its file again; a file with a fault changes nothing.`,
		Example: "  procura gateway --config procura.yaml",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd, gatewayFile)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// From the start, since an unhandled SIGHUP would end the process.
		reloads := make(chan os.Signal, 1)
		signal.Notify(reloads, syscall.SIGHUP)
		daemon.TuneCollector()
		settings, err := config.LoadGateway(*path)
		if err != nil {
			return err
		}
		gateway, err := daemon.OpenGateway(cmd.Context(), settings, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return gateway.Run(cmd.Context(), cmd.ErrOrStderr(), reloads)
	}
	return cmd
}

func configFlag(cmd *cobra.Command, fallback string) *string {
	return cmd.Flags().StringP("config", "c", fallback, "the configuration `file`")
}

func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
