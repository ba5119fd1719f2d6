package main

import (
	"cmp"
	"crypto"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/mandate"
)

func mandateCommand() *cobra.Command {
	return group("mandate", "Ask for a mandate, read it, delegate it, or make one for testing",
		mandateRequestCommand(),
		mandateInspectCommand(),
		mandateDelegateCommand(),
		mandateTrialCommand(),
	)
}

// agentFlags name an agent: its key and the chain granted to that key.
type agentFlags struct{ key, chain string }

func (f *agentFlags) add(cmd *cobra.Command) {
	f.addOptional(cmd)
	requireFlags(cmd, "key", "chain")
}

func (f *agentFlags) addOptional(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.key, "key", "", "the agent's private key: a `file` or a pkcs11: URI")
	cmd.Flags().StringVar(&f.chain, "chain", "", "`file` with the agent's chain")
	cmd.MarkFlagsRequiredTogether("key", "chain")
}

func (f *agentFlags) open() (*agent.Agent, error) {
	key, err := keyref.Open(f.key)
	if err != nil {
		return nil, err
	}
	chain, err := agent.LoadChain(f.chain)
	if err != nil {
		return nil, err
	}
	a, err := agent.New(key, chain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.chain, err)
	}
	return a, nil
}

func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// termFlags describe a new mandate.
type termFlags struct {
	actions, payees          []string
	perCall, total, currency string
	duration, purpose        string
	depth                    int
	constraints              constraintFlags
	cmd                      *cobra.Command
}

func (f *termFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringSliceVar(&f.actions, "action", nil, "allow this `action`, such as payments.transfer or 'accounts.*'; repeatable")
	flags.StringSliceVar(&f.payees, "payee", nil, "allow paying only this `host`, such as water.example or '*.example'; repeatable")
	flags.StringVar(&f.perCall, "per-call", "", "largest `amount` of one call, such as 150.00")
	flags.StringVar(&f.total, "total", "", "largest `amount` of all calls together")
	flags.StringVar(&f.currency, "currency", "", "ISO 4217 `code` of the amounts")
	flags.StringVar(&f.duration, "duration", "", "how long it lasts: a `time` such as 30m, 12h or 7d")
	flags.IntVar(&f.depth, "depth", 0, "how many `levels` of sub-agents may follow")
	flags.StringVar(&f.purpose, "purpose", "", "what it is for, in `words` that the person will read")
	f.constraints.add(cmd)
}

// request returns the mandate that the flags describe, for the holder of key.
// Its amounts are in defaultCurrency unless --currency says otherwise.
func (f *termFlags) request(key crypto.PublicKey, defaultCurrency string) (r agent.Request, err error) {
	// An unset shell variable must not lift a limit.
	for _, name := range []string{"action", "payee", "per-call", "total", "duration"} {
		if flag := f.cmd.Flag(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return r, fmt.Errorf("--%s is empty", name)
		}
	}
	r = agent.Request{MaxDepth: f.depth, Purpose: f.purpose}
	for _, action := range f.actions {
		r.Actions = append(r.Actions, strings.TrimSpace(action))
	}
	for _, payee := range f.payees {
		r.Counterparties = append(r.Counterparties, strings.ToLower(strings.TrimSpace(payee)))
	}
	if r.TTLSeconds, err = parseSeconds(f.duration); err != nil {
		return r, err
	}
	if r.Limits, err = f.limits(defaultCurrency); err != nil {
		return r, err
	}
	if r.Constraints, err = f.constraints.constraints(cmp.Or(f.currency, defaultCurrency)); err != nil {
		return r, err
	}
	return r.For(key)
}

func (f *termFlags) limits(currency string) (*mandate.Limits, error) {
	currency = cmp.Or(f.currency, currency)
	if f.perCall == "" && f.total == "" {
		if f.currency != "" {
			return nil, fmt.Errorf("--currency %s limits nothing without --per-call or --total", f.currency)
		}
		return nil, nil
	}
	limits := &mandate.Limits{Currency: strings.ToUpper(currency)}
	if f.perCall != "" {
		amount, err := parseAmount("--per-call", f.perCall, currency)
		if err != nil {
			return nil, err
		}
		limits.PerOperation = &amount.Value
	}
	if f.total != "" {
		amount, err := parseAmount("--total", f.total, currency)
		if err != nil {
			return nil, err
		}
		limits.Total = &amount.Value
	}
	return limits, nil
}

// currencyOf returns the currency of m's limits, if it has any.
func currencyOf(m *mandate.Received) string {
	if m.Limits == nil {
		return ""
	}
	return m.Limits.Currency
}

func parseAmount(flag, text, currency string) (*mandate.Amount, error) {
	if currency == "" {
		return nil, fmt.Errorf("%s needs --currency, such as EUR", flag)
	}
	currency = strings.ToUpper(currency)
	decimals, known := mandate.Decimals(currency)
	if !known {
		return nil, fmt.Errorf("%q is not a currency of ISO 4217", currency)
	}
	value, err := mandate.ParseDecimal(text, decimals)
	if err != nil {
		return nil, fmt.Errorf("%s %q in %s %w", flag, text, currency, err)
	}
	return &mandate.Amount{Value: value, Currency: currency}, nil
}

// parseSeconds reads a Go duration or a number of days. No text gives 0.
func parseSeconds(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	duration, err := time.ParseDuration(text)
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		duration = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || duration < time.Second {
		return 0, fmt.Errorf("--duration %q must be a second or more, such as 30m, 12h or 7d", text)
	}
	return int64(duration.Seconds()), nil
}
