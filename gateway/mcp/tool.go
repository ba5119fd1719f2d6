package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
)

const anyTool = "*"

type tool struct {
	guard *gateway.Guard
	// label is its name in the audit log.
	label string
	terms gateway.Terms
	// operation is nil if the tool is public.
	operation *gateway.Operation
	// sealed says that nothing unsigned may reach a call as its input.
	sealed bool
	// judged are the members of a result that outcome rules point into.
	judged []string

	bindingKey string
	binding    []byte
	// hasOutputSchema is what the last tools/list said, and nil before the first.
	hasOutputSchema atomic.Pointer[bool]
}

func newTool(guard *gateway.Guard, name string, rules Rules, target gateway.Target) (t *tool, err error) {
	settings := rules.Tools[name]
	t = &tool{guard: guard, label: target.Name + " " + name, terms: settings.Terms}
	switch {
	case foldName(name) == "":
		return nil, setting("", "a tool needs a name")
	case name == anyTool && !settings.Public:
		return nil, setting("", `"*" can only be public, since a tool's name is not signed: list each guarded tool`)
	case settings.Body != "" && settings.Body != binding.JSON:
		return nil, setting("/body", "a tool's arguments are always JSON: remove it")
	case settings.Elicitation && settings.Amount.Value == "":
		return nil, setting("/elicitation", "only tools that move money are kept from asking for input: remove it")
	case !settings.Public:
		t.terms.Audience = cmp.Or(settings.Audience, rules.Audience, guard.Audience)
	}
	target.Name = t.label
	if t.operation, err = guard.Operation(t.terms, target); err != nil || t.operation == nil {
		return t, err
	}
	for pointer, value := range map[string]string{
		"/amount/value": settings.Amount.Value, "/amount/currency": settings.Amount.Currency, "/owner/account": settings.Owner.Account,
		"/payee/host": settings.Payee.Host, "/payee/account": settings.Payee.Account,
	} {
		if strings.HasPrefix(value, "query:") {
			return nil, setting(pointer, "a tool has no query: point into its arguments, as in /amount")
		}
	}
	for i, rule := range settings.Outcome {
		if len(rule.Status) > 0 {
			return nil, setting("/outcome/"+strconv.Itoa(i)+"/status", "a tool's result has no status: point into it with at, as in /structuredContent/state")
		}
		if rule.Conceal {
			return nil, setting("/outcome/"+strconv.Itoa(i)+"/conceal", "only a route's answers can have a value concealed: remove it")
		}
		for _, pointer := range []string{rule.At, rule.Reference} {
			for first := range jsontext.Pointer(pointer).Tokens() {
				t.judged = append(t.judged, first)
				break
			}
		}
	}
	t.sealed = t.movesMoney() && !settings.Elicitation
	t.bindingKey, t.binding, err = binding.Tool{Mapping: t.terms.Mapping, Audience: t.terms.Audience, Idempotent: t.movesMoney()}.Announce()
	return t, err
}

func (t *tool) movesMoney() bool { return t.operation != nil && !t.terms.Amount.None }

// foldName is equal for names that a forgiving server might take for one another.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKC.String(name))
}

// actions has the tool that moves money under each audience and action.
type actions map[[2]string]string

func (a actions) claim(t *tool) error {
	if !t.movesMoney() {
		return nil
	}
	key := [2]string{t.terms.Audience, t.terms.Action}
	if other, taken := a[key]; taken {
		return setting("/action", fmt.Sprintf("%q also moves money as %s, and a tool's name is not signed, so a call on one could be sent to the other: give each its own action or audience", other, t.terms.Action))
	}
	a[key] = t.label
	return nil
}

// admit returns a call that may run, or the response to one that may not. It
// returns neither if t is nil or public.
func (t *tool) admit(ctx context.Context, m *mcpwire.Message, authenticated bool) (c *call, denial []byte, decision string) {
	if t == nil || t.operation == nil {
		return nil, nil, ""
	}
	attempt, reading, err := t.read(m)
	if err != nil {
		return nil, t.deny(m, t.guard.Refused(t.label, err)), ""
	}
	attempt.Authenticated, attempt.Receipt = authenticated, m.WantsReceipt
	verified, refusal := t.operation.Decide(ctx, attempt, reading)
	if refusal != nil {
		return nil, t.deny(m, refusal), refusal.Decision
	}
	return &call{ctx: context.WithoutCancel(ctx), tool: t, verified: verified, wantsOutcome: m.WantsOutcome}, nil, verified.ID()
}

func (t *tool) read(m *mcpwire.Message) (attempt gateway.Attempt, reading binding.Reading, err error) {
	attempt.Chain, attempt.Invocation = m.Authorization.Get("chain"), m.Authorization.Text("invocation")
	arguments := m.Params.Get("arguments")
	switch {
	case attempt.Chain == nil || attempt.Invocation == "" || len(m.Authorization.Members) > 2:
		err = mandate.Malformed.Refuse(`this tool needs a mandate: put {"chain", "invocation"} in _meta[%q], signed for the action %s and the audience %s`,
			binding.MetaAuthorization, t.terms.Action, t.terms.Audience)
	case len(arguments) > binding.MaxBodyBytes:
		err = mandate.BodyTooLarge.Refuse("the arguments are longer than %d bytes", binding.MaxBodyBytes)
	case t.sealed && (m.Params.Has("inputResponses") || m.Params.Has("requestState")):
		err = mandate.MalformedBody.Refuse("inputResponses and requestState are not signed, so a tool that moves money takes neither")
	default:
		if attempt.Arguments, err = binding.ReadTool(arguments); err == nil {
			reading, err = t.operation.Read(attempt)
		}
	}
	return attempt, reading, err
}

// deny answers with a result that a model can read, or with the result of the
// same call if it has already run.
func (t *tool) deny(m *mcpwire.Message, refusal *mandate.Refusal) []byte {
	result := storedResult(refusal)
	if result == nil {
		has := t.hasOutputSchema.Load()
		result = mcpwire.Denial(refusal, has != nil && *has || has == nil && m.ListedElsewhere)
	}
	putReceipt(result, refusal.Receipt)
	return m.Respond(result)
}

func storedResult(refusal *mandate.Refusal) *mcpwire.Object {
	stored, ok := errors.AsType[*ledger.Response](refusal)
	if !ok {
		return nil
	}
	result, err := mcpwire.ReadObject(stored.Body, mcpwire.Shape{"_meta": nil}, mcpwire.Lenient...)
	if err != nil {
		return nil
	}
	result.Open("_meta").Set(binding.MetaReplay, []byte("true"))
	return result
}
