package binding

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/procura/procura/mandate"
)

// A Tool is what a guard announces in tools/list, so that a client can sign
// calls on one MCP tool. Its JSON is the value of [MetaMapping].
type Tool struct {
	Mapping
	Audience string `json:"audience"`
	// Idempotent asks for an idem with each call.
	Idempotent bool `json:"idempotent"`
}

// A profileBinding is the value of [MetaBinding]. It can name only top-level
// arguments, and amounts in the minor unit of one currency.
type profileBinding struct {
	Action       string         `json:"action"`
	Audience     string         `json:"audience"`
	Counterparty *profilePayee  `json:"counterparty"`
	Amount       *profileAmount `json:"amount"`
	Idempotent   bool           `json:"idempotent,omitzero"`
}

type profilePayee struct {
	Arg   string `json:"arg,omitzero"`
	Value string `json:"value,omitzero"`
}

type profileAmount struct {
	Arg      string `json:"arg"`
	Currency string `json:"currency"`
}

// Announce returns the member to add to the tool's _meta: [MetaBinding] if that
// can say where the amount and the payee are, and otherwise [MetaMapping].
func (t Tool) Announce() (key string, value jsontext.Value, err error) {
	if simple, ok := t.simplify(); ok {
		value, err = json.Marshal(simple)
		return MetaBinding, value, err
	}
	value, err = json.Marshal(t, json.Deterministic(true))
	return MetaMapping, value, err
}

func (t Tool) simplify() (simple profileBinding, ok bool) {
	simple = profileBinding{Action: t.Action, Audience: t.Audience, Idempotent: t.Idempotent}
	if !t.Amount.None {
		simple.Amount = &profileAmount{Arg: argumentName(t.Amount.Value), Currency: upperASCII(t.Amount.Currency)}
		if simple.Amount.Arg == "" || t.Amount.Unit != Minor || !mandate.IsCurrency(simple.Amount.Currency) || len(t.Amount.Exponents) > 0 {
			return simple, false
		}
	}
	if !t.Payee.None {
		simple.Counterparty = &profilePayee{Arg: argumentName(t.Payee.Host), Value: strings.ToLower(strings.TrimSpace(t.Payee.Fixed))}
		if t.Payee.Account != "" || *simple.Counterparty == (profilePayee{}) {
			return simple, false
		}
	}
	return simple, true
}

// argumentName returns "" unless pointer names a top-level argument.
func argumentName(pointer string) string {
	if steps, _ := splitPointer(pointer); len(steps) == 1 && steps[0] != each {
		return steps[0]
	}
	return ""
}

// ReadAnnouncement is the reverse of [Tool.Announce], given the JSON of a tool's
// _meta. It returns nil if the tool has no binding. The owner is none if the
// announcement cannot say, since a signer has no use for it.
func ReadAnnouncement(meta []byte) (*Tool, error) {
	var found struct {
		Simple *profileBinding `json:"plenipo/binding"`
		Full   *Tool           `json:"procura/binding"`
	}
	if err := json.Unmarshal(meta, &found); err != nil {
		return nil, fmt.Errorf("the tool's binding cannot be read: %w", err)
	}
	simple := found.Simple
	if found.Full != nil || simple == nil {
		return found.Full, nil
	}
	t := &Tool{Audience: simple.Audience, Idempotent: simple.Idempotent,
		Action: simple.Action, Amount: Amount{None: true}, Payee: Payee{None: true}, Owner: Owner{None: true}}
	pointer := func(name string) string { return string(jsontext.Pointer("").AppendToken(name)) }
	if simple.Amount != nil {
		t.Amount = Amount{Value: pointer(simple.Amount.Arg), Unit: Minor, Currency: simple.Amount.Currency}
	}
	if payee := simple.Counterparty; payee != nil {
		if t.Payee = (Payee{Fixed: payee.Value}); payee.Arg != "" {
			t.Payee.Host = pointer(payee.Arg)
		}
	}
	return t, nil
}

// A Decision is the value of [MetaDecision] in the result of a refused tool call.
type Decision struct {
	// Decision is always DENY.
	Decision string       `json:"decision"`
	Code     mandate.Code `json:"code"`
	Reason   string       `json:"reason"`
}
