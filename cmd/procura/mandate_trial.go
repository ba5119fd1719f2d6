package main

import (
	"crypto"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

// mandateTrialCommand is "mandate test"; Go reserves that word in file names.
func mandateTrialCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test --pid-key FILE --key KEY --out FILE --action ACTION",
		Short: "Make a mandate that a test PID provider approved, to try a gateway with",
		Long: `Make a chain that an invented person approved with a PID from a local test
provider, and print the trust entry with which a gateway accepts it. Keys that do
not exist yet are made. Amounts are in EUR unless --currency says otherwise, and
the mandate lasts 7 days unless --duration does.

Whoever can read the provider's key can approve anything as anyone. Never trust
it in a gateway that guards real money or data.`,
		Example: `  procura mandate test --pid-key test-pid.pem --key agent.pem --out chain.json \
    --action payments.transfer --payee water.example --per-call 150 --total 300`,
		Args: cobra.NoArgs,
	}
	var f rootFlags
	f.add(cmd)
	pidKey := cmd.Flags().String("pid-key", "", "`file` with the test provider's private key")
	person := cmd.Flags().String("person", "TEST-0001", "the person's personal_administrative_`number`")
	requireFlags(cmd, "pid-key")
	asJSON := jsonFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !keyref.IsFile(*pidKey) {
			return errors.New("--pid-key must be a file")
		}
		pidPath, err := filepath.Abs(*pidKey)
		if err != nil {
			return err
		}
		request, _, err := f.request()
		if err != nil {
			return err
		}
		m, err := request.Mandate(time.Now())
		if err != nil {
			return err
		}
		providerKey, err := openOrCreateKey(cmd, *pidKey)
		if err != nil {
			return err
		}
		root, err := approveAsTestPerson(providerKey, *person, m, request.EMandate)
		if err != nil {
			return err
		}
		if err := saveChain(cmd, f.out, mandate.Chain{Root: root}); err != nil {
			return err
		}
		return printTrialTrust(cmd, request, pidPath, *asJSON)
	}
	return cmd
}

func approveAsTestPerson(key crypto.Signer, number string, m mandate.Mandate, eMandate string) (mandate.Root, error) {
	provider, err := identity.NewProvider(identity.ProviderConfig{Issuer: config.TestIssuer, Key: key, WithoutStatus: true})
	if err != nil {
		return mandate.Root{}, err
	}
	wallet, err := provider.NewWallet(identity.Person{GivenName: "Test", FamilyName: "Person", Number: number})
	if err != nil {
		return mandate.Root{}, err
	}
	return approveWithAttestations(provider, wallet, m, eMandate)
}

func printTrialTrust(cmd *cobra.Command, request agent.Request, keyPath string, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, struct {
			Issuer        string `json:"issuer"`
			Key           string `json:"key"`
			WithoutStatus bool   `json:"without_status"`
		}{config.TestIssuer, keyPath, true})
	}
	fmt.Fprint(cmd.ErrOrStderr(), `
A test gateway needs this; a file from "procura init" has the trust entry already.
Never give it to a gateway that guards real money or data.

`)
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "trust:\n  pid:\n    - {issuer: %s, key: %q, without_status: true}\n%s",
		config.TestIssuer, keyPath, trialExtensions(request, keyPath))
	return err
}
