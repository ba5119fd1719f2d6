package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/mandate"
)

func mandateDelegateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delegate --key KEY --chain FILE --to PUBLIC_KEY --out FILE",
		Short: "Pass part of a mandate to a sub-agent",
		Long: `Pass part of a mandate to a sub-agent, and write its chain to a new file.

What the flags do not narrow is inherited, except that the sub-agent can delegate
again only with --depth. Its mandate ends with yours at the latest, and what it
spends counts against your total. Constraints and --sd-jwt need a gateway with the
matching extension.`,
		Example: `  procura mandate delegate --key agent.pem --chain chain.json \
    --to sub.jwk --out sub-chain.json --payee water.example --total 50 --duration 1h`,
		Args: cobra.NoArgs,
	}
	var holder agentFlags
	var terms termFlags
	holder.add(cmd)
	terms.add(cmd)
	to := cmd.Flags().String("to", "", "`file` with the sub-agent's public key")
	out := cmd.Flags().String("out", "", "new `file` for the sub-agent's chain")
	sdJWT := cmd.Flags().Bool("sd-jwt", false, "write the link as a Delegate SD-JWT")
	requireFlags(cmd, "to", "out")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		parent, err := holder.open()
		if err != nil {
			return err
		}
		key, err := keyref.Public(*to)
		if err != nil {
			return err
		}
		request, err := terms.request(key, currencyOf(parent.Mandate()))
		if err != nil {
			return err
		}
		request.SDJWT = *sdJWT
		chain, err := parent.Delegate(request)
		if errors.Is(err, mandate.Malformed) {
			return err
		} else if err != nil {
			return failure{err}
		}
		return saveChain(cmd, *out, chain)
	}
	return cmd
}
