package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent/bridge"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/internal/serve"
)

type bridgeFlags struct {
	bridge.Config
	key, platform, tokenFile, authorizationFile, tlsCA, listen string
}

func bridgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bridge --url URL --audience NAME --state FOLDER (--key KEY --chain FILE | --platform URL --token-file FILE)",
		Short: "Let any MCP client act under a mandate, by signing its calls",
		Long: `Let any MCP client act under a mandate. The bridge is an MCP server that holds
the agent's key, offers the gateway's tools that the mandate covers, and signs
each call. It remembers payments in the state folder, so a retry never pays twice.

It speaks on standard input and output, unless --listen is given. With --platform
the model can ask the person for a mandate, and --key may be left out.`,
		Example: `  procura bridge --url https://bank.example/mcp --audience mcp://bank.example \
    --state ~/.procura/bank --key agent.pem --chain chain.json
  procura bridge --url https://bank.example/mcp --audience mcp://bank.example \
    --state ~/.procura/bank --platform https://platform.example --token-file agents.token`,
		Args: cobra.NoArgs,
	}
	var f bridgeFlags
	flags := cmd.Flags()
	flags.StringVar(&f.URL, "url", "", "the `URL` of the gateway's MCP endpoint")
	flags.StringVar(&f.Audience, "audience", "", "the service's `name`, and the only one that is signed for")
	flags.StringVar(&f.StateDir, "state", "", "the `folder` in which payments are remembered")
	flags.StringVar(&f.key, "key", "", "the agent's private key: a `file` or a pkcs11: URI")
	flags.StringVar(&f.ChainFile, "chain", "", "`file` with the mandate's chain; read again when it changes")
	flags.StringVar(&f.platform, "platform", "", "`URL` of a platform at which the model may request a mandate")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with the platform's token for agents")
	flags.StringVar(&f.listen, "listen", "", "serve HTTP at /mcp on this loopback `address`; any program on the machine can then spend")
	flags.StringVar(&f.authorizationFile, "authorization-file", "", "`file` with the Authorization header that the service wants, such as: Bearer abc")
	flags.StringVar(&f.tlsCA, "tls-ca", "", "`file` with more roots for the gateway's and the platform's certificates")
	flags.DurationVar(&f.DuplicateWindow, "duplicate-window", bridge.DefaultDuplicateWindow, "for this `time` after a payment, an identical call is a retry")
	requireFlags(cmd, "url", "audience", "state")
	cmd.MarkFlagsRequiredTogether("platform", "token-file")
	cmd.AddCommand(bridgeForgetCommand())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := f.complete(cmd); err != nil {
			return err
		}
		b, err := bridge.New(f.Config)
		if err != nil {
			return err
		}
		defer b.Close()
		if f.listen == "" {
			return b.ServeStdio(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		}
		server, err := serve.Listen(f.listen, nil, f.Logger)
		if err != nil {
			return err
		}
		server.Announce(cmd.ErrOrStderr())
		context.AfterFunc(cmd.Context(), b.Close)
		return server.Run(cmd.Context(), b, 30*time.Second)
	}
	return cmd
}

func (f *bridgeFlags) complete(cmd *cobra.Command) (err error) {
	f.Logger = newLogger(cmd)
	if f.DuplicateWindow <= 0 {
		return errors.New("--duplicate-window must be positive, such as 10m")
	}
	if cmd.Flag("listen").Changed {
		if f.listen, err = loopbackAddress(f.listen); err != nil {
			return err
		}
	}
	if f.key != "" {
		if f.Key, err = keyref.Open(f.key); err != nil {
			return err
		}
	}
	if f.platform != "" {
		if f.Platform, err = platformClient(f.platform, f.tokenFile, f.tlsCA); err != nil {
			return err
		}
	}
	if f.authorizationFile != "" {
		if f.Authorization, err = config.ReadSecret(f.authorizationFile); err != nil {
			return err
		}
		if !strings.Contains(f.Authorization, " ") {
			f.Authorization = "Bearer " + f.Authorization
		}
	}
	client, err := clientTrusting(f.tlsCA)
	if err != nil {
		return err
	}
	// Each open call and stream holds a connection, and none may wait for another.
	transport := client.Transport.(*http.Transport)
	transport.MaxConnsPerHost, f.Transport = 0, transport
	return nil
}

// loopbackAddress resolves no name, since "localhost" may be anything in DNS.
func loopbackAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, _ := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("--listen must be a loopback address and a port, such as 127.0.0.1:4405, not %q: whoever reaches the bridge can spend", address)
	}
	return net.JoinHostPort(host, port), nil
}

func bridgeForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget --state FOLDER IDEM",
		Short: "Drop a payment whose outcome the bridge never learned",
		Long: `Drop a payment whose outcome the bridge never learned. The same call then makes
a new payment, so first ask the service whether the old one was made. The tool
mandate_status lists such payments. The bridge may keep running.`,
		Example: "  procura bridge forget --state ~/.procura/bank 7d0a4c1e-52f3-4b0e-9a57-1c2f6e8b3d90",
		Args:    cobra.ExactArgs(1),
	}
	dir := cmd.Flags().String("state", "", "the bridge's state `folder`")
	requireFlags(cmd, "state")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		payment, err := bridge.Forget(*dir, strings.TrimSpace(args[0]))
		if err != nil {
			return failure{err}
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Forgot", printable(payment))
		return err
	}
	return cmd
}
