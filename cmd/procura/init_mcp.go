package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/mcpdraft"
)

// draftFlags adds init's flags for MCP. The function that it returns drafts the
// entries for the server that they name, or returns "" if they name none.
func draftFlags(cmd *cobra.Command) func(file string, command []string) (string, error) {
	url := cmd.Flags().String("mcp", "", "`URL` of a running MCP server, whose tools are listed in the file")
	isCommand := cmd.Flags().Bool("mcp-command", false, "the same for the MCP server on stdio that the words after -- start")
	cmd.MarkFlagsMutuallyExclusive("mcp", "mcp-command", "upstream")
	return func(file string, command []string) (text string, err error) {
		source := mcpdraft.Source{URL: *url, Command: command}
		switch {
		case *isCommand != (len(command) > 0):
			return "", errors.New("a command goes with --mcp-command, as in: procura init --mcp-command -- node server.js")
		case !*isCommand && !cmd.Flags().Changed("mcp"):
			return "", nil
		case !*isCommand && !isURL(*url):
			return "", errors.New("--mcp must be a URL, such as http://127.0.0.1:9001/mcp")
		case *isCommand && filepath.Dir(file) != ".":
			if source.Dir, err = os.Getwd(); err != nil {
				return "", err
			}
		}
		if text, err = mcpdraft.Draft(cmd.Context(), source, cmd.ErrOrStderr()); err != nil {
			return "", failure{err}
		}
		return text, nil
	}
}
