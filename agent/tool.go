package agent

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A Tool is an MCP tool that a guard has said how to sign for. Packages sdksign
// and bridge are built on it; use it directly with another MCP library.
type Tool struct {
	binding.Tool
	reader *binding.Reader
}

// ReadTool reads the _meta of an entry in tools/list. It returns nil if the tool
// needs no mandate. audience is the caller's own idea of the service: a tool that
// names another is refused, or one server could collect signatures for the next.
func ReadTool(meta []byte, audience string) (*Tool, error) {
	if jsontext.Value(meta).Kind() != '{' {
		return nil, nil
	}
	announced, err := binding.ReadAnnouncement(meta)
	if err != nil {
		return nil, mandate.Malformed.Refuse("the server does not say readably how to sign for this tool").Because(err)
	}
	if announced == nil {
		return nil, nil
	}
	if announced.Audience != audience {
		return nil, mandate.AudienceMismatch.Refuse("the tool wants calls signed for %.200q, and this client signs only for %q", announced.Audience, audience)
	}
	reader, err := announced.Compile(nil)
	if err != nil {
		return nil, mandate.Malformed.Refuse("the server's mapping for this tool cannot be used: %.200s", err)
	}
	return &Tool{*announced, reader}, nil
}

// WantsIdem reports whether each call on the tool must name its intention.
func (t *Tool) WantsIdem() bool { return t.Idempotent || !t.Amount.None }

// Read returns what a call with these arguments does, and their hash. payee is
// used only if the arguments name an account: the guard's directory knows whose
// that is, and refuses the call unless it is payee's.
func (t *Tool) Read(arguments []byte, payee string) (call Call, argsHash string, err error) {
	parsed, err := binding.ReadTool(arguments)
	if err != nil {
		return Call{}, "", err
	}
	reading, err := t.reader.Read(parsed, nil)
	if err != nil {
		return Call{}, "", err
	}
	call.Action = t.Action
	if amount, ok := reading.Call.Amount.Value(); ok {
		call.Amount = &amount
	}
	if call.Counterparty, _ = reading.Call.Counterparty.Value(); len(reading.PayeeAccounts) > 0 {
		if call.Counterparty = strings.ToLower(strings.TrimSpace(payee)); !mandate.IsHost(call.Counterparty) {
			return Call{}, "", mandate.RequestUnmapped.Refuse("the call pays an account, so its holder must be named too, by a host name such as shop.example")
		}
	}
	return call, parsed.Hash(), nil
}

// Covers refuses a tool on which a's mandate allows no call at all.
func (a *Agent) Covers(t *Tool) error {
	m, payee, currency := a.Mandate(), strings.ToLower(t.Payee.Fixed), strings.ToUpper(t.Amount.Currency)
	switch {
	case !m.CoversAction(t.Action):
		return mandate.ActionNotPermitted.Refuse("the mandate does not cover the action %s", t.Action)
	case m.Counterparties != nil && t.Payee.None && !t.Amount.None:
		return mandate.CounterpartyNotPermitted.Refuse("the mandate lists its payees, and this tool names none")
	case m.Counterparties != nil && payee != "" && t.Payee.Account == "" && !m.CoversCounterparty(payee):
		return mandate.CounterpartyNotPermitted.Refuse("the mandate does not list the payee %s", payee)
	case m.Limits != nil && mandate.IsCurrency(currency) && currency != m.Limits.Currency:
		return mandate.CurrencyMismatch.Refuse("the mandate is for %s, not %s", m.Limits.Currency, currency)
	}
	return nil
}

// Authorize is [Agent.Sign] for MCP: it returns the value of
// [binding.MetaAuthorization] for one attempt at a call.
func (a *Agent) Authorize(audience string, call Call, argsHash string) (jsontext.Value, error) {
	invocation, err := a.Sign(audience, call, argsHash)
	if err != nil {
		return nil, err
	}
	chain, err := a.chain.JSON()
	if err != nil {
		return nil, err
	}
	// An invocation is base64url and dots, which need no escaping.
	return fmt.Appendf(nil, `{"chain":%s,"invocation":"%s"}`, chain, invocation), nil
}

// ReadDenial returns the guard's refusal in the JSON of a tool's result, or nil
// if the result is the tool's own.
func ReadDenial(result []byte) *mandate.Refusal {
	var found struct {
		IsError bool `json:"isError"`
		Meta    struct {
			Decision binding.Decision `json:"plenipo/decision"`
		} `json:"_meta"`
		// The profile itself has the decision only here.
		Structured struct {
			Decision binding.Decision `json:"plenipo"`
		} `json:"structuredContent"`
	}
	if json.Unmarshal(result, &found) != nil || !found.IsError {
		return nil
	}
	for _, d := range []binding.Decision{found.Meta.Decision, found.Structured.Decision} {
		if d.Decision == "DENY" && d.Code != "" {
			return d.Code.Refuse("%s", d.Reason)
		}
	}
	return nil
}

// IsStaleBinding reports whether a refusal, which may be nil, suggests that the
// tool's mapping has changed since it was listed.
func IsStaleBinding(refusal *mandate.Refusal) bool {
	return refusal != nil && (refusal.Code == mandate.Malformed || refusal.Code == mandate.InvocationMismatch || refusal.Code == mandate.AudienceMismatch)
}
