package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/procura/procura/vectors"
)

func vectorsCommand() *cobra.Command {
	return group("vectors", "Run or write conformance vectors", vectorsRunCommand(), vectorsGenerateCommand())
}

type vectorResult struct {
	File string `json:"file"`
	vectors.Result
}

func vectorsRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE...",
		Short: "Check the verifier against files of vectors",
		Long: `Check the verifier against files of vectors in the format of Plenipo profile 0.2.
Each vector gets an empty ledger and no network. Exit status 1 means that some failed.`,
		Example: "  procura vectors run vectors/core.json vectors/departures.json",
		Args:    cobra.MinimumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		var report tally[vectorResult]
		for _, path := range paths {
			results, err := runVectors(cmd.Context(), path)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			for _, result := range results {
				report.add(vectorResult{path, result}, result.Passed)
			}
		}
		if !*asJSON {
			printVectorResults(cmd.OutOrStdout(), report.Results)
		}
		return report.end(cmd, *asJSON)
	}
	return cmd
}

func runVectors(ctx context.Context, path string) ([]vectors.Result, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer source.Close()
	file, err := vectors.Parse(source)
	if err != nil {
		return nil, err
	}
	return file.Run(ctx)
}

func printVectorResults(w io.Writer, results []vectorResult) {
	for _, result := range results {
		if result.Passed {
			fmt.Fprintf(w, "ok    %s: %s\n", result.ID, result.Got)
			continue
		}
		fmt.Fprintf(w, "FAIL  %s: got %s, but %s expects %s\n", result.ID, result.Got, result.File, result.Want)
		if result.Detail != "" {
			fmt.Fprintf(w, "      %s\n", result.Detail)
		}
	}
}

func vectorsGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Print Procura's own vectors, for any implementation of the profile",
		Example: `  procura vectors generate > core.json
  procura vectors generate --departures > departures.json
  procura vectors generate --extensions > extensions.json`,
		Args: cobra.NoArgs,
	}
	departures := cmd.Flags().Bool("departures", false, "print the vectors on which Procura differs from Plenipo instead")
	extensions := cmd.Flags().Bool("extensions", false, "print the vectors for the extensions instead")
	cmd.MarkFlagsMutuallyExclusive("departures", "extensions")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *extensions {
			return printJSON(cmd, vectors.Extensions())
		}
		if *departures {
			return printJSON(cmd, vectors.Departures())
		}
		return printJSON(cmd, vectors.Core())
	}
	return cmd
}
