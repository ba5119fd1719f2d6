package main

import (
	"crypto"
	"encoding/json/jsontext"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/keyref"
)

func keysCommand() *cobra.Command {
	return group("keys", "Make signing keys, and print their public halves", keysNewCommand(), keysPublicCommand())
}

func keysNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new KEY",
		Short: "Make a P-256 key in a file or an HSM, and print its public JWK",
		Long: `Make a P-256 key, and print its public half as a JWK.

KEY is a file, written as a JWK if it ends in .jwk or .json and otherwise as PEM,
or a pkcs11: URI, for a key that cannot leave its HSM. No key is ever replaced.`,
		Example: `  procura keys new agent.pem > agent.public.jwk
  procura keys new 'pkcs11:token=bank;object=audit?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-source=file:pin.txt'`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := keyref.Create(args[0])
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "created", keyref.Redact(args[0]))
		return printJWK(cmd, key.Public(), *asJSON)
	}
	return cmd
}

func keysPublicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "public KEY",
		Short: "Print a key's public half as a JWK",
		Long: `Print a key's public half as a JWK.

KEY is a file with a private key, a public key or a certificate, or a pkcs11: URI.`,
		Example: "  procura keys public audit.pem > audit.public.jwk",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := keyref.Public(args[0])
		if err != nil {
			return err
		}
		return printJWK(cmd, key, *asJSON)
	}
	return cmd
}

func printJWK(cmd *cobra.Command, key crypto.PublicKey, indented bool) error {
	jwk, err := jws.MarshalJWK(key)
	if err != nil {
		return err
	}
	if indented {
		return printJSON(cmd, jsontext.Value(jwk))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", jwk)
	return err
}
