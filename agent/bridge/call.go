package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
)

// A call is one attempt on one of the gateway's tools.
type call struct {
	*Bridge
	request *request
	tool    *tool
	agent   *agent.Agent
	// payment has no Idem unless the tool wants one.
	payment   payment
	intention intention
}

// call leaves it to the gateway to refuse what is outside the mandate, so that
// the attempt is in its audit log.
func (b *Bridge) call(ctx context.Context, r *request) *reply {
	name := r.Params.Text("name")
	if own := b.ownTool(name); own != nil {
		text, err := own(ctx, r)
		if err != nil {
			text = err.Error()
		}
		return whole(http.StatusOK, r.Respond(textResult(text, err != nil)), nil)
	}
	t := b.catalog.find(name)
	if t == nil {
		// If this fails the call goes unsigned, and the gateway says what is wrong.
		_ = b.list(ctx, r)
		if t = b.catalog.find(name); t == nil {
			t = &tool{name: name}
		}
	}
	if r.fromStdio && r.IsStateless() {
		r.mirrorArguments(t)
	}
	c := &call{Bridge: b, request: r, tool: t}
	if !t.isPublic() {
		if err := c.sign(); err != nil {
			return c.refuse(err)
		}
	}
	return b.relay(ctx, r, c.finish)
}

func (c *call) sign() error {
	if c.tool.unusable != nil {
		c.catalog.drop(c.tool.name)
		return c.tool.unusable
	}
	if c.agent = c.holder.current(); c.agent == nil {
		return errNoMandate
	}
	params := c.request.Params
	payee, repeat, err := takeArguments(params)
	if err != nil {
		return err
	}
	signed, argsHash, err := c.tool.guarded.Read(params.Get("arguments"), payee)
	if err != nil {
		// The mapping may have changed since it was listed.
		c.catalog.drop(c.tool.name)
		return err
	}
	if c.tool.guarded.WantsIdem() {
		if err := c.begin(signed, argsHash, repeat); err != nil {
			return err
		}
		signed.Idem = c.payment.Idem
	}
	authorization, err := c.agent.Authorize(c.config.Audience, signed, argsHash)
	if err != nil {
		c.notRun()
		return err
	}
	params.Open("_meta").Set(binding.MetaAuthorization, authorization)
	if signed.Idem != "" || c.request.WantsOutcome {
		params.Open("_meta").Set(mcpwire.MetaOutcome, jsonTrue)
	}
	if c.request.WantsReceipt {
		params.Open("_meta").Set(receipt.MetaKey, jsonTrue)
	}
	return nil
}

func (c *call) begin(signed agent.Call, argsHash string, repeat int) error {
	c.intention = c.state.intention(c.config.Audience, c.tool.name, argsHash)
	p, send, err := c.intention.begin(payment{
		Repeat: repeat, Root: c.agent.Root().Hash, Agent: c.agent.Mandate().AgentThumbprint,
		Tool: c.tool.name, Payee: signed.Counterparty, Amount: signed.Amount,
	})
	if err != nil {
		return err
	}
	switch c.payment = p; {
	case send:
		return nil
	case p.Executed:
		return mandate.AlreadyExecuted.Refuse("this payment was made under an earlier mandate: %s", p)
	}
	return mandate.IdempotencyUnresolved.Refuse("an identical payment may have been made already: %s", p)
}

// refuse answers a call that was not sent, as the gateway would.
func (c *call) refuse(err error) *reply {
	refusal, ok := errors.AsType[*mandate.Refusal](err)
	if !ok {
		c.config.Logger.Error("a call could not be signed", "tool", c.tool.name, "error", err)
		refusal = mandate.Internal.Refuse("the bridge could not use its key or its state folder; its log says why")
	}
	result := mcpwire.Denial(refusal, c.tool.hasOutputSchema)
	addText(result, c.advice(refusal))
	if refusal.Code == mandate.AlreadyExecuted {
		return whole(http.StatusOK, c.request.Respond(result), c.told)
	}
	return whole(http.StatusOK, c.request.Respond(result), nil)
}

// finish records what a response says of the payment, and adds what a model needs
// to know to act on it.
func (c *call) finish(response *mcpwire.Message, status int) ([]byte, func()) {
	result := response.Child("result")
	if result == nil || response.Has("error") {
		return c.failed(response, status), nil
	}
	var refusal *mandate.Refusal
	// Only the guard can write in _meta. A tool that has paid may still pass on
	// another service's denial in its structured content.
	if result.Has("isError") && (c.payment.Idem == "" || result.Child("_meta").Has(binding.MetaDecision)) {
		refusal = agent.ReadDenial(result.Bytes())
	}
	if agent.IsStaleBinding(refusal) {
		c.catalog.drop(c.tool.name)
	}
	var delivered func()
	switch kind := result.Text("resultType"); {
	case refusal != nil:
		switch refusal.Code {
		case mandate.AlreadyExecuted:
			delivered = c.executed()
		case mandate.IdempotencyInProgress, mandate.IdempotencyUnresolved, mandate.IdempotencyConflict, mandate.Replay:
		default:
			if c.notRun(); c.payment.Executed {
				delivered = c.told
			}
		}
		addText(result, c.advice(refusal))
	case c.payment.Idem == "":
	case result.Child("_meta").Has(mcpwire.MetaOutcome):
		c.notRun()
	case result.Child("_meta").Has(binding.MetaReplay):
		delivered = c.executed()
		addText(result, "This is the stored answer to an identical earlier call. Nothing more was paid. "+c.howToRepeat())
	case result.Has("isError"):
		addText(result, "The tool failed, and the bridge cannot tell whether it had paid by then. "+c.howToRetry())
	case result.Child("task") == nil && (kind == "" || kind == "complete"):
		delivered = c.executed()
	}
	return response.Bytes(), delivered
}

// failed gives a payment's doubt as a result, since many clients keep a JSON-RPC
// error from the model.
func (c *call) failed(response *mcpwire.Message, status int) []byte {
	if c.payment.Idem == "" {
		return response.Bytes()
	}
	// A client has to see the server's own errors, and that its session is gone.
	code := response.ErrorCode()
	isTheGuards := status == http.StatusOK && (code == mcpwire.CodeNotRun || code == mcpwire.CodeNoAnswer)
	if code == mcpwire.CodeNotRun || response.IsTransportError() && status/100 == 4 {
		if c.notRun(); !c.isInDoubt() {
			return response.Bytes()
		}
	}
	if !isTheGuards {
		return response.Bytes()
	}
	text := "It is not known whether this payment was made (" + response.Child("error").Text("message") + "). " + c.howToRetry()
	result := textResult(text, true)
	if data, _ := mcpwire.ReadObject(response.Child("error").Get("data"), nil); data.Has(receipt.MetaKey) {
		result.Open("_meta").Set(receipt.MetaKey, data.Get(receipt.MetaKey))
	}
	return c.request.Respond(result)
}

func (c *call) isInDoubt() bool { return c.payment.Doubtful > 0 && !c.payment.Executed }

func (c *call) notRun() { c.amend(func(p *payment) { p.Doubtful-- }) }

// executed returns what to do once the client knows. Until then the duplicate
// window stays shut, so that a retry is recognised however late it comes.
func (c *call) executed() (delivered func()) {
	first := false
	c.amend(func(p *payment) { first, p.Executed = !p.Executed, true })
	if first && c.payment.Amount != nil {
		c.logState(c.state.update(func(s *summary) error {
			s.Paid[c.agent.Mandate().Hash] += c.payment.Amount.Value
			return nil
		}))
	}
	return c.told
}

func (c *call) told() {
	c.amend(func(p *payment) { p.Until = time.Now().UTC().Add(c.config.DuplicateWindow) })
}

// amend may fail, since what is on disk already errs toward not paying again.
func (c *call) amend(edit func(*payment)) {
	if c.payment.Idem == "" {
		return
	}
	p, err := c.intention.amend(c.payment.Idem, edit)
	if c.logState(err); p.Idem != "" {
		c.payment = p
	}
}

func (c *call) logState(err error) {
	if err != nil {
		c.config.Logger.Error("the outcome of a payment could not be saved", "idem", c.payment.Idem, "error", err)
	}
}
