package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

// jsonFlag adds --json to a command that prints data.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

func printJSON[T any](cmd *cobra.Command, value T) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", escapeControls(string(text)))
	return err
}

// A tally counts the checks that a command runs.
type tally[T any] struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Results []T `json:"results"`
}

func (t *tally[T]) add(result T, passed bool) {
	if t.Results = append(t.Results, result); passed {
		t.Passed++
	} else {
		t.Failed++
	}
}

// end prints the last line, or else everything as JSON, and fails if a check did.
func (t *tally[T]) end(cmd *cobra.Command, asJSON bool) error {
	if !asJSON {
		fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", t.Passed, t.Failed)
	} else if err := printJSON(cmd, t); err != nil {
		return err
	}
	if t.Failed > 0 {
		return errTallied
	}
	return nil
}

// printable keeps another party's text from steering the terminal or faking a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// escapeControls does the same for JSON without changing its meaning. JSON
// itself escapes only the control characters below U+0020.
func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
