package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	qr "github.com/piglig/go-qr"
	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

func mandateRequestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "request --platform URL --token-file FILE --key KEY --out FILE --action ACTION",
		Short: "Ask a person's wallet for a mandate, and save its chain",
		Long: `Ask a person for a mandate through a platform: show a QR code for their wallet,
wait for the answer, and write the chain to a new file.

A key that does not exist yet is made. Amounts are in EUR unless --currency says
otherwise, and the mandate lasts 7 days unless --duration does.

Exit status 1 means that the person refused, or did not answer in ten minutes.`,
		Example: `  procura mandate request --platform https://platform.example --token-file agents.token \
    --key agent.pem --out chain.json --purpose "Pay my water bill" \
    --action payments.transfer --payee water.example --per-call 150 --total 300`,
		Args: cobra.NoArgs,
	}
	var f rootFlags
	f.add(cmd)
	address := cmd.Flags().String("platform", "", "the platform's `URL`")
	tokenFile := cmd.Flags().String("token-file", "", "`file` with the platform's token for agents")
	tlsCA := cmd.Flags().String("tls-ca", "", "`file` with more roots for the platform's certificate")
	requireFlags(cmd, "platform", "token-file")
	asJSON := jsonFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform, err := platformClient(*address, *tokenFile, *tlsCA)
		if err != nil {
			return err
		}
		request, key, err := f.request()
		if err != nil {
			return err
		}
		if _, err := request.Mandate(time.Now()); err != nil {
			return err
		}
		ticket, err := platform.Request(cmd.Context(), request)
		if errors.Is(err, api.ErrURL) {
			return err
		} else if err != nil {
			return remoteFailure(err)
		}
		if err := showTicket(cmd, ticket, *asJSON); err != nil {
			return err
		}
		result, err := awaitApproval(cmd.Context(), platform, ticket)
		if err != nil {
			return remoteFailure(err)
		}
		if _, err := agent.New(key, *result.Chain); err != nil {
			return failure{fmt.Errorf("the platform's chain: %w", err)}
		}
		return saveChain(cmd, f.out, *result.Chain)
	}
	return cmd
}

func platformClient(address, tokenFile, tlsCA string) (*api.Client, error) {
	token, err := config.ReadSecret(tokenFile)
	if err != nil {
		return nil, err
	}
	client, err := clientTrusting(tlsCA)
	if err != nil {
		return nil, err
	}
	return &api.Client{URL: address, Token: token, Transport: client.Transport}, nil
}

func showTicket(cmd *cobra.Command, ticket *api.Ticket, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, ticket)
	}
	if err := printQRCode(cmd.ErrOrStderr(), ticket.Link); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Scan this with your wallet, or open the page. Waiting for your answer.")
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Page: %s\nLink: %s\n", printable(ticket.Page), printable(ticket.Link))
	return err
}

// printQRCode draws two rows of modules to a line. It sets both colours, because
// many scanners cannot read a code that a terminal's theme has inverted.
func printQRCode(w io.Writer, text string) error {
	code, err := qr.EncodeText(text, qr.Low)
	if err != nil {
		return err
	}
	const quietZone = 4
	var picture strings.Builder
	for y := -quietZone; y < code.Size()+quietZone; y += 2 {
		picture.WriteString("\x1b[38;5;231;48;5;16m")
		for x := -quietZone; x < code.Size()+quietZone; x++ {
			switch upper, lower := code.Module(x, y), code.Module(x, y+1); {
			case upper && lower:
				picture.WriteRune(' ')
			case upper:
				picture.WriteRune('▄')
			case lower:
				picture.WriteRune('▀')
			default:
				picture.WriteRune('█')
			}
		}
		picture.WriteString("\x1b[0m\n")
	}
	_, err = io.WriteString(w, picture.String())
	return err
}

func awaitApproval(ctx context.Context, platform *api.Client, ticket *api.Ticket) (*api.Result, error) {
	// The platform ends the wait sooner, unless it is down.
	ctx, cancel := context.WithTimeout(ctx, wallet.RequestLifetime+time.Minute)
	defer cancel()
	result, err := platform.Wait(ctx, ticket.ID)
	switch {
	case err != nil:
		return nil, fmt.Errorf("no answer was collected: %w", err)
	case result.State == api.Refused:
		return nil, fmt.Errorf("the wallet refused the mandate (%s)", result.Reason)
	case result.Chain == nil:
		return nil, fmt.Errorf("the request is %s, and gives no chain; ask again", result.State)
	}
	return result, nil
}
