package main

import "github.com/spf13/cobra"

func sandboxCommand() *cobra.Command {
	return group("sandbox", "Try mandates on a pretend bank", sandboxRunCommand())
}
