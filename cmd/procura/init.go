package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/keys"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a gateway's first configuration file",
		Long: `Write a gateway's first configuration file, with comments, and beside it an admin
token and the key of a test PID provider. Nothing that exists is overwritten.

With --mcp or --mcp-command, the file lists a server's tools. The gateway starts
only once you have stated each tool's amount, payee and owner.`,
		Example: `  procura init --upstream http://127.0.0.1:9000
  procura init --preset berlin-group --upstream https://core.bank.example
  procura init --mcp http://127.0.0.1:9001/mcp
  procura init --mcp-command -- node server.js`,
	}
	path := configFlag(cmd, gatewayFile)
	var starter config.Starter
	cmd.Flags().StringVar(&starter.Upstream, "upstream", "http://127.0.0.1:9000", "`URL` of the API to guard")
	cmd.Flags().StringVar(&starter.Audience, "audience", "http://127.0.0.1:8080", "the `name` that agents sign for, usually the gateway's public origin")
	presetName := cmd.Flags().String("preset", "", "write out the routes of a known `API`: "+strings.Join(preset.Names(), ", "))
	draft := draftFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("mcp", "mcp-command", "preset")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !isURL(starter.Upstream) {
			return errors.New("--upstream must be a URL, such as http://127.0.0.1:9000")
		}
		if starter.Guarded, err = draft(*path, args); err != nil {
			return err
		}
		if *presetName != "" {
			if err := starter.UsePreset(*presetName); err != nil {
				return err
			}
		}
		text, err := starter.YAML()
		if err != nil {
			return err
		}
		if err := writeStarter(*path, text); err != nil {
			return err
		}
		if starter.Guarded == "" {
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Change its routes to match your API, then try it:\n\n%s", *path, tryIt(*path, starter.Audience))
			return nil
		}
		todo := "State each tool's amount, payee and owner"
		if *presetName != "" {
			todo = "List your payees and the upstream's credentials"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. %s in it, then run:\n\n  procura check --config %s\n", *path, todo, shellescape.Quote(*path))
		return nil
	}
	return cmd
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != ""
}

func writeStarter(path, text string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := createFile(path, text, 0o644); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name another file with --config", path)
	} else if err != nil {
		return err
	}
	if _, err := keys.Create(filepath.Join(dir, config.StarterPIDKey)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := createFile(filepath.Join(dir, config.StarterAdminToken), rand.Text()+"\n", 0o600); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func createFile(path, text string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// tryIt returns the commands that take a starter file to a first guarded payment.
func tryIt(path, audience string) string {
	return fmt.Sprintf(`  procura gateway --config %s &
  procura mandate test --pid-key %s --key agent.pem --out chain.json \
    --action payments.transfer --payee water.example --per-call 150 --total 300
  procura call http://127.0.0.1:8080/payments --audience %s \
    --key agent.pem --chain chain.json \
    --action payments.transfer --payee water.example --amount 42.50 \
    --data '{"amount":"42.50","currency":"EUR","payee":"water.example"}'
`, shellescape.Quote(path), shellescape.Quote(filepath.Join(filepath.Dir(path), config.StarterPIDKey)), shellescape.Quote(audience))
}
