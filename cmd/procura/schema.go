package main

import (
	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema gateway|platform",
		Short: "Print the JSON Schema of a configuration file",
		Long: `Print the JSON Schema of a configuration file, with which an editor completes keys
and marks typos. For editors on yaml-language-server, start the file with:

  # yaml-language-server: $schema=gateway.schema.json

The schema knows keys, types and fixed words. "procura check" finds the rest.`,
		Example:   "  procura schema gateway > gateway.schema.json",
		ValidArgs: []string{"gateway", "platform"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "platform" {
				return printJSON(cmd, config.PlatformSchema())
			}
			return printJSON(cmd, config.GatewaySchema())
		},
	}
}
