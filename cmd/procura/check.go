package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find the faults in a gateway's configuration file",
		Long: `Find the faults in a gateway's file and in the keys and lists that it names, and
warn of settings that deserve a second look. It creates nothing and does not open
the store, so it is safe beside a running gateway. A fault exits with 2.`,
		Example: "  procura check --config procura.yaml",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd, gatewayFile)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.LoadGateway(*path)
		if err != nil {
			return err
		}
		if err := daemon.CheckGateway(settings, newLogger(cmd)); err != nil {
			return err
		}
		report := struct {
			Routes   int      `json:"routes"`
			Tools    int      `json:"tools"`
			Warnings []string `json:"warnings"`
		}{Routes: len(settings.Routes), Warnings: settings.Warnings()}
		for _, server := range settings.MCP {
			report.Tools += len(server.Tools)
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		for _, warning := range report.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", *path)
		return err
	}
	return cmd
}
