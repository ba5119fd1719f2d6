package main

import (
	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
)

func platformCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "platform",
		Short: "Ask people's wallets for mandates, and publish their status lists",
		Long: `Ask people's wallets for mandates, and publish their status lists.

Agents ask with "procura mandate request". The platform logs to standard error
and prints "listening on URL" there once it is ready. Its file looks like this;
docs/platform.md shows how to make the keys and certificates.

  listen: 127.0.0.1:8443
  public_url: https://localhost:8443
  tls: {certificate: platform.crt, key: platform.pem}
  signer: {certificate: platform.crt, key: platform.pem}
  status: {key: status.pem}
  token_file: agents.token
  admin_token_file: platform-admin.token
  trust:
    pid:
      - {issuer: https://pid.example, key: pid.jwk}`,
		Example: "  procura platform --config platform.yaml",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd, "platform.yaml")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.LoadPlatform(*path)
		if err != nil {
			return err
		}
		return daemon.RunPlatform(cmd.Context(), settings, newLogger(cmd), cmd.ErrOrStderr())
	}
	return cmd
}
