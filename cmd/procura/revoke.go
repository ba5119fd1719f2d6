package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/procura/procura/gateway/admin"
)

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke --mandate HASH | --agent THUMBPRINT | --principal ID",
		Short: "Refuse a mandate, an agent's key or a person from now on",
		Long: `Refuse every chain that contains a mandate, an agent's key or a person's approval,
at once and on every gateway that shares the ledger. It cannot be undone.

"procura mandate inspect" and "procura ledger show" print these identifiers.`,
		Example: `  procura revoke --mandate TCnv0MUXdjPNjkaT8l_UkRbhsUz-Lax2N14RzobDnBQ --reason "customer called"`,
		Args:    cobra.NoArgs,
	}
	api := newAdminFlags(cmd)
	var body admin.Revocation
	cmd.Flags().StringVar(&body.MandateHash, "mandate", "", "a mandate's `hash`")
	cmd.Flags().StringVar(&body.AgentThumbprint, "agent", "", "the RFC 7638 `thumbprint` of an agent's key")
	cmd.Flags().StringVar(&body.PrincipalID, "principal", "", "a person's principal `id`")
	cmd.MarkFlagsOneRequired("mandate", "agent", "principal")
	cmd.MarkFlagsMutuallyExclusive("mandate", "agent", "principal")
	noteFlags(cmd, &body.Note)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := api.call(cmd, http.MethodPost, "/v1/revocations", body, nil); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Revoked.")
		return nil
	}
	return cmd
}
