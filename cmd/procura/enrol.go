package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway/admin"
)

func enrolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enrol --chain FILE --account ACCOUNT... | --remove",
		Short: "Link a person's approval to the accounts that it may use",
		Long: `Link the approval in a chain to accounts, for routes and tools that have
"check: enrolment". The accounts replace any that it was linked to before.

Do this only once you know, from your own login, that the person who approved the
mandate holds the accounts.`,
		Example: `  procura enrol --chain chain.json --account DE93999999990000000001
  procura enrol --chain chain.json --remove`,
		Args: cobra.NoArgs,
	}
	api := newAdminFlags(cmd)
	var body admin.Enrolment
	chainFile := cmd.Flags().String("chain", "", "`file` with the chain")
	cmd.Flags().StringArrayVar(&body.Accounts, "account", nil, "an `account` of the person's; repeatable")
	remove := cmd.Flags().Bool("remove", false, "unlink all accounts")
	requireFlags(cmd, "chain")
	cmd.MarkFlagsOneRequired("account", "remove")
	cmd.MarkFlagsMutuallyExclusive("account", "remove")
	noteFlags(cmd, &body.Note)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chain, err := agent.LoadChain(*chainFile)
		if err != nil {
			return err
		}
		if body.Chain, err = chain.JSON(); err != nil {
			return err
		}
		method, done := http.MethodPost, "Enrolled."
		if *remove {
			method, done = http.MethodDelete, "Removed the enrolment."
		}
		if err := api.call(cmd, method, "/v1/enrolments", body, nil); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), done)
		return nil
	}
	return cmd
}
