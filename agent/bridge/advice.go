package bridge

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
)

// advice says what a refusal means for the person, and what a model can do next.
func (c *call) advice(refusal *mandate.Refusal) string {
	switch refusal.Code {
	case mandate.AlreadyExecuted:
		return "This call has already run. Nothing more was paid. " + c.howToRepeat()
	case mandate.IdempotencyInProgress, mandate.Replay:
		return "An identical call is still running, and only one of the two is carried out. Wait a few seconds. " + c.howToRetry()
	case mandate.IdempotencyUnresolved, mandate.IdempotencyConflict:
		if c.agent != nil && (c.payment.Root != c.agent.Root().Hash || c.payment.Agent != c.agent.Mandate().AgentThumbprint) {
			return "That was under an earlier mandate, so the service could not recognise a retry and might pay twice. " +
				"Do not try again or vary the arguments. The person must ask the service whether it was made, and if it was not, " +
				fmt.Sprintf("run: procura bridge forget --state %q %s", c.config.StateDir, c.payment.Idem)
		}
		return "Nothing more was paid. Tell the person that the outcome is not known yet, and that the service may have to settle it. " + c.howToRetry()
	}
	text := "This call was not carried out. "
	if c.isInDoubt() {
		text = "This attempt was not carried out, but an earlier one may have been: tell the person so, and do not pay in another way. "
	} else if c.payment.Executed {
		text = "This attempt was not carried out, but an identical call has already run. "
	}
	return text + c.remedy(refusal.Code)
}

func (c *call) remedy(code mandate.Code) string {
	renew := "the person must approve a new mandate and give its chain to the bridge."
	if c.config.Platform != nil {
		renew = "call " + requestTool + " to ask the person for a new mandate."
	}
	switch code {
	case mandate.ActionNotPermitted, mandate.CounterpartyNotPermitted, mandate.CurrencyMismatch, mandate.LimitPerOperation, mandate.LimitTotal,
		mandate.LimitUses, mandate.LimitPeriod, mandate.ArgumentNotPermitted:
		return "It is outside what the person approved, which " + statusTool + " shows. Do not split it or look for a way around. Tell the person; if they want it done, " + renew
	case mandate.AuthorizationRequired, mandate.Expired, mandate.NotYetValid, mandate.Revoked:
		return "No mandate is in force. Tell the person; if they want to go on, " + renew
	case mandate.RootPolicy, mandate.LifetimePolicy:
		return "The service wants a mandate on other terms. To go on, " + renew
	case mandate.RequestUnmapped, mandate.MalformedBody, mandate.BodyTooLarge, mandate.InvocationMismatch:
		if c.tool.guarded != nil && c.tool.guarded.Payee.Account != "" {
			return "Correct the arguments and call again. " + payeeArgument + " must name the holder of the account that is paid."
		}
		return "Correct the arguments and call again."
	case mandate.InvocationStale:
		return "The clock of the person's computer may be wrong."
	case mandate.Malformed:
		return "The tool may have changed. Try once more, and then tell the person."
	}
	if status := code.HTTPStatus(); status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		return "This should pass: wait a little, then make the same call again."
	}
	return "Trying again will not help. Give the person the reason above; the set-up or the service has to change."
}

func (c *call) howToRetry() string {
	arguments := "exactly the same arguments"
	if c.payment.Repeat > 1 {
		arguments += fmt.Sprintf(" and %s %d", repeatArgument, c.payment.Repeat)
	} else {
		arguments += " and no " + repeatArgument
	}
	return "Calling again with " + arguments + " is safe: it cannot pay twice. A call with any other arguments is a new payment."
}

func (c *call) howToRepeat() string {
	return fmt.Sprintf("Only if the person wants the same payment made once more, call again with %s %d.", repeatArgument, c.payment.Repeat+1)
}

func textResult(text string, isError bool) *mcpwire.Object {
	result := new(mcpwire.Object)
	if addText(result, text); isError {
		result.Set("isError", jsonTrue)
	}
	return result
}

// addText leaves the content that is there as it is.
func addText(result *mcpwire.Object, text string) {
	start := []byte("[")
	if items, ok := bytes.CutSuffix(result.Get("content"), []byte("]")); ok && len(bytes.TrimSpace(items)) > 1 {
		start = slices.Concat(items, []byte(","))
	}
	result.Set("content", slices.Concat(start, []byte(`{"type":"text","text":`), mcpwire.Quote(text), []byte("}]")))
}
