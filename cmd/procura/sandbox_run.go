package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/procura/procura/sandbox/scenario"
)

type scenarioResult struct {
	Name    string `json:"name"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitempty"`
}

func sandboxRunCommand() *cobra.Command {
	var list strings.Builder
	for _, sc := range scenario.All {
		fmt.Fprintf(&list, "\n  %-26s %s", sc.Name, sc.Summary)
	}
	cmd := &cobra.Command{
		Use:   "run [SCENARIO...]",
		Short: "Play scenarios, and check their decisions and the bank's balance",
		Long: `Play scenarios, and check their decisions and the bank's final balance. Named ones
are told step by step; with no name, all run and each gets a line. Exit status 1
means that some failed.

Scenarios:` + list.String(),
		Example: "  procura sandbox run\n  procura sandbox run prompt-injection swapped-iban",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		chosen, err := findScenarios(names)
		if err != nil {
			return err
		}
		outliveReader()
		var report tally[scenarioResult]
		for _, sc := range chosen {
			if err := cmd.Context().Err(); err != nil {
				return failure{err}
			}
			result := play(cmd, sc, len(names) > 0, *asJSON)
			report.add(result, result.Passed)
		}
		return report.end(cmd, *asJSON)
	}
	return cmd
}

func findScenarios(names []string) (chosen []scenario.Scenario, err error) {
	if len(names) == 0 {
		return scenario.All, nil
	}
	for _, name := range names {
		sc, ok := scenario.Find(strings.ToLower(name))
		if !ok {
			return nil, fmt.Errorf(`there is no scenario %q; "procura sandbox run --help" lists them`, name)
		}
		chosen = append(chosen, sc)
	}
	return chosen, nil
}

func play(cmd *cobra.Command, sc scenario.Scenario, inFull, quiet bool) scenarioResult {
	out := cmd.OutOrStdout()
	var options scenario.Options
	if inFull && !quiet {
		fmt.Fprintf(out, "%s: %s\n", sc.Name, sc.Summary)
		options.Each = storyteller(cmd).Print
		defer fmt.Fprintln(out)
	}
	result, line := scenarioResult{Name: sc.Name, Passed: true}, "ok   "+sc.Name
	if err := sc.Run(cmd.Context(), options); err != nil {
		result.Passed, result.Problem, line = false, err.Error(), "FAIL "+sc.Name+": "+err.Error()
	}
	if !quiet {
		fmt.Fprintln(out, line)
	}
	return result
}
