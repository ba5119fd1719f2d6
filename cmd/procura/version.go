package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build and of the profile it speaks",
		Example: "  procura version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version string `json:"version"`
			Profile string `json:"profile"`
			Go      string `json:"go"`
		}{version(), "plenipo-0.2", runtime.Version()}
		if *asJSON {
			return printJSON(cmd, build)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "procura %s (profile %s, %s)\n", build.Version, build.Profile, build.Go)
		return err
	}
	return cmd
}

// release is set by scripts/release. Other builds have the version that Go gave them.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
