package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
)

type callFlags struct {
	holder              agentFlags
	request             requestFlags
	audience, receipt   string
	tlsCA               string
	action, payee, idem string
	amount, currency    string
	timeout             time.Duration
	asJSON              *bool
}

func callCommand() *cobra.Command {
	var f callFlags
	cmd := &cobra.Command{
		Use:   "call URL --key KEY --chain FILE --action ACTION",
		Short: "Sign and send one HTTP request",
		Long: `Sign and send one HTTP request under a mandate, and print the answer's body.

--action, --payee and --amount say what the request does. The gateway reads the
same from the request itself, and refuses if they differ.

A request that could change something gets an idem, printed before it is sent.
To retry, pass it with --idem: the call then runs at most once. Without it, the
same command is a second call. Redirects are not followed.

Exit status 1 means a refusal, no answer, or a status other than 2xx.`,
		Example: `  procura call https://bank.example/accounts/main/payments \
    --key agent.pem --chain chain.json \
    --action payments.transfer --payee water.example --amount 42.50 \
    --data '{"amount":"42.50","currency":"EUR","payee":"water.example"}'

  procura call http://127.0.0.1:8080/accounts/main --audience https://bank.example \
    --key agent.pem --chain chain.json --action accounts.read`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.holder.add(cmd)
	f.request.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.audience, "audience", "", "the service's `name` in invocations (default: the URL's origin)")
	flags.StringVar(&f.action, "action", "", "the request's `action`, such as payments.transfer")
	flags.StringVar(&f.payee, "payee", "", "the `host` that it pays")
	flags.StringVar(&f.amount, "amount", "", "the `amount` that it moves, such as 42.50")
	flags.StringVar(&f.currency, "currency", "", "ISO 4217 `code` of the amount (default: the mandate's)")
	flags.StringVar(&f.idem, "idem", "", "the `idem` of an earlier attempt at the same call")
	flags.StringVar(&f.receipt, "receipt", "", "ask for a signed receipt, and save it in this new `file`")
	flags.StringVar(&f.tlsCA, "tls-ca", "", "`file` with more roots for the service's certificate")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long to keep trying")
	f.asJSON = jsonFlag(cmd)
	requireFlags(cmd, "action")
	return cmd
}

func (f *callFlags) run(cmd *cobra.Command, address string) error {
	holder, err := f.holder.open()
	if err != nil {
		return err
	}
	req, err := f.request.build(cmd, address)
	if err != nil {
		return err
	}
	call, err := f.describe(cmd, holder)
	if err != nil {
		return err
	}
	client, err := clientTrusting(f.tlsCA)
	if err != nil {
		return err
	}
	if f.receipt != "" {
		if _, err := os.Stat(f.receipt); err == nil {
			return fmt.Errorf("--receipt %s exists already; name a new file", f.receipt)
		}
		req.Header.Add("Prefer", receipt.Preference)
	}
	if call.Idem = call.IdemFor(req); call.Idem != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "To retry this call without running it twice, add: --idem %s\n", call.Idem)
	}
	origin := req.URL.Scheme + "://" + req.URL.Host
	transport := &agent.Transport{Agent: holder, Origin: origin, Audience: cmp.Or(f.audience, origin), Base: client.Transport}
	ctx, cancel := context.WithTimeout(agent.WithCall(cmd.Context(), call), f.timeout)
	defer cancel()

	resp, err := transport.Client().Do(req.WithContext(ctx))
	if err != nil {
		return explainUnanswered(err)
	}
	defer resp.Body.Close()
	if f.receipt != "" {
		saveReceipt(cmd, f.receipt, resp.Header.Get(receipt.Header))
	}
	return f.report(cmd, resp, call.Idem)
}

// saveReceipt never fails the command, whose status must tell whether the call ran.
func saveReceipt(cmd *cobra.Command, path, signed string) {
	if signed == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "The service sent no receipt.")
	} else if err := fsync.WriteNew(path, []byte(signed+"\n")); err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "The receipt could not be saved (%v). It is:\n%s\n", err, printable(signed))
	}
}

func (f *callFlags) describe(cmd *cobra.Command, holder *agent.Agent) (call agent.Call, err error) {
	// An unset shell variable must not turn a retry into a second payment.
	if cmd.Flags().Changed("idem") && !mandate.IsIdem(f.idem) {
		return call, errors.New("--idem must be 16 to 128 letters, digits, _ or -")
	}
	call = agent.Call{Action: f.action, Counterparty: strings.ToLower(f.payee), Idem: f.idem}
	if f.amount != "" {
		call.Amount, err = parseAmount("--amount", f.amount, cmp.Or(f.currency, currencyOf(holder.Mandate())))
	}
	return call, err
}

// explainUnanswered tells a request that could not be signed, which is bad usage,
// from one that got no answer.
func explainUnanswered(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, inDoubt := errors.AsType[*agent.UnknownOutcomeError](err); !inDoubt {
		if refusal, ok := errors.AsType[*mandate.Refusal](err); ok {
			return fmt.Errorf("not sent: %s", refusal.Detail)
		}
	}
	return remoteFailure(err)
}

func (f *callFlags) report(cmd *cobra.Command, resp *http.Response, idem string) (err error) {
	refusal := agent.ReadRefusal(resp)
	replayed := resp.Header.Get(binding.HeaderReplay) == "true"
	if replayed {
		fmt.Fprintln(cmd.ErrOrStderr(), "This is the stored answer of an earlier attempt; the call did not run again.")
	}
	if *f.asJSON {
		err = printAnswerJSON(cmd, resp, idem, replayed, refusal)
	} else if refusal == nil {
		_, err = io.Copy(cmd.OutOrStdout(), resp.Body)
	}
	switch {
	case refusal != nil:
		return failure{fmt.Errorf("refused with %d %s", resp.StatusCode, printable(refusal.Error()))}
	case err != nil:
		return failure{fmt.Errorf("the service answered %d, but its body was cut short: %w", resp.StatusCode, err)}
	case resp.StatusCode/100 != 2:
		return failure{fmt.Errorf("the service answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
	}
	return nil
}

func printAnswerJSON(cmd *cobra.Command, resp *http.Response, idem string, replayed bool, refusal *mandate.Refusal) error {
	answer := struct {
		Status   int              `json:"status"`
		Idem     string           `json:"idem,omitzero"`
		Replayed bool             `json:"replayed"`
		Refusal  *binding.Problem `json:"refusal,omitzero"`
		Body     jsontext.Value   `json:"body,omitzero"`
	}{Status: resp.StatusCode, Idem: idem, Replayed: replayed}
	if refusal != nil {
		answer.Refusal = new(binding.NewProblem(refusal))
		return printJSON(cmd, answer)
	}
	var err error
	if answer.Body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if !answer.Body.IsValid() {
		if answer.Body, err = json.Marshal(strings.ToValidUTF8(string(answer.Body), "\uFFFD")); err != nil {
			return err
		}
	}
	return printJSON(cmd, answer)
}
