package mcp

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

const (
	// maxJudgedBytes bounds the parts of a result that outcome rules read.
	maxJudgedBytes    = 1 << 20
	maxReferenceBytes = 200
)

// A call is an admitted call on a guarded tool. Only its first settlement counts.
type call struct {
	ctx      context.Context
	tool     *tool
	verified *verifier.Verified
	settling sync.Once
	receipt  string
	// wantsOutcome says that the client asked to be told of a release.
	wantsOutcome bool
}

// isOwed reports whether the outcome is needed even after the client has gone.
func (c *call) isOwed() bool {
	return c != nil && (c.tool.movesMoney() || c.verified.Invocation().Idem != "")
}

// settle returns the call's receipt, if it gets one.
func (c *call) settle(result ledger.Result) string {
	if c == nil {
		return ""
	}
	outcome := result.Outcome
	if result.Outcome == ledger.OutcomeUnknown && !c.tool.movesMoney() {
		// There is nothing for an operator to reconcile, and its idem stays used.
		result.Outcome, result.Accepted = ledger.Executed, false
	}
	c.settling.Do(func() {
		c.tool.operation.Settle(c.ctx, c.verified, result)
		c.receipt = c.tool.operation.Receipt(c.verified, outcome)
	})
	return c.receipt
}

// fail settles a request that got no response, and returns what to tell the
// client. c may be nil.
func (c *call) fail(outcome ledger.Outcome, reason string) *mcpwire.Fault {
	f := withReceipt(mcpwire.NewFault(http.StatusOK, CodeNoAnswer, "the server gave no answer and the call may have run; retry only with the same idem"),
		c.settle(ledger.Result{Outcome: outcome, Reason: reason}))
	switch {
	case outcome == ledger.NotExecuted:
		f.Code, f.Message = CodeNotRun, "the server could not be reached, so the request did not run; try again later"
	case c == nil:
		f.Message = "the server gave no answer"
	}
	return f
}

// conclude settles the call by its response. It returns a fault if the client
// must not see that response. status is the HTTP status around it, if any.
func (c *call) conclude(answer *mcpwire.Message, status int) *mcpwire.Fault {
	result := answer.Child("result")
	if result == nil || answer.Has("error") {
		mcpwire.StripMeta(result)
		verdict := judgeError(answer, status)
		if verdict.Outcome != ledger.NotExecuted {
			keepInDoubt(answer, status)
		}
		putErrorReceipt(answer, c.settle(verdict))
		return nil
	}
	kind := kindOf(result)
	complete := kind == "" || kind == "complete"
	asks := kind == "input_required"

	verdict := ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "no result"}
	switch meta := result.Child("_meta"); {
	case meta.Get(binding.MetaOutcome) != nil:
		verdict.Reason = "stated"
		if stated := ledger.Outcome(meta.Text(binding.MetaOutcome)); stated == ledger.Executed || stated == ledger.NotExecuted {
			verdict.Outcome = stated
		}
	case complete:
		verdict = c.tool.judge(result)
	case asks && !c.tool.sealed:
		// The client is to send the call again, and will do so with the same idem.
		verdict = ledger.Result{Outcome: ledger.NotExecuted, Reason: "input required"}
	case kind == "task":
		id := result.Text("taskId") + result.Child("task").Text("taskId")
		verdict.Reason, verdict.Accepted, verdict.Reference = "task", true, id[:min(len(id), maxReferenceBytes)]
	}
	mcpwire.StripMeta(result)
	removeDenial(result)
	if complete && c.verified.Invocation().Idem != "" && len(result.Raw) <= ledger.MaxResponseBytes &&
		(verdict.Outcome == ledger.Executed || verdict.Outcome == ledger.OutcomeUnknown && !c.tool.movesMoney()) {
		verdict.Response = &ledger.Response{Body: result.Bytes()}
	}
	signed := c.settle(verdict)
	putReceipt(result, signed)
	if c.wantsOutcome && verdict.Outcome == ledger.NotExecuted {
		result.Open("_meta").Set(mcpwire.MetaOutcome, mcpwire.Quote(string(ledger.NotExecuted)))
	}

	switch {
	case complete, asks && !c.tool.sealed:
		return nil
	case verdict.Outcome == ledger.NotExecuted:
		return withReceipt(mcpwire.NewFault(http.StatusOK, CodeNotRun, "the tool answered with %.32q, which is not allowed under a mandate; the call did not run", kind), signed)
	}
	return withReceipt(mcpwire.NewFault(http.StatusOK, CodeNoAnswer,
		"the tool answered with %.32q, which is not allowed under a mandate; the call may have run, so retry only with the same idem", kind), signed)
}

// removeDenial keeps a tool from passing on another service's denial. Clients of
// the profile would take it for ours, and so for a call that did not run.
func removeDenial(result *mcpwire.Object) {
	if !result.Has("isError") {
		return
	}
	if structured, err := mcpwire.ReadObject(result.Get("structuredContent"), nil, mcpwire.Lenient...); err == nil && structured.Has("plenipo") {
		structured.Remove("plenipo")
		result.Set("structuredContent", structured.Bytes())
	}
}

// judge applies the tool's rules, which see only the members they point into,
// and then the defaults.
func (t *tool) judge(result *mcpwire.Object) ledger.Result {
	if len(t.terms.Outcome) > 0 {
		part := &mcpwire.Object{Members: slices.Clone(result.Members), Edited: true}
		part.RemoveIf(func(name []byte) bool { return !slices.Contains(t.judged, string(name)) })
		var body []byte
		if part.Size() <= maxJudgedBytes {
			body = part.Bytes()
		}
		if verdict, decided := t.operation.Judge(0, body); decided {
			return verdict
		}
	}
	if result.Has("isError") {
		return ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "isError"}
	}
	return ledger.Result{Outcome: ledger.Executed, Reason: "result"}
}

// judgeError releases only on the errors that a transport gives before a tool
// runs. Any other can follow a payment: the TypeScript SDK, for one, reports a
// result that breaks the output schema as invalid params.
func judgeError(answer *mcpwire.Message, status int) ledger.Result {
	if answer.IsTransportError() {
		return judgeStatus(status)
	}
	return ledger.Result{Outcome: ledger.OutcomeUnknown, Status: status, Reason: "error"}
}

// keepInDoubt changes the code of a server's error that a client would take for
// the guard's word that the call did not run, and so pay again under a new idem.
func keepInDoubt(answer *mcpwire.Message, status int) {
	if answer.ErrorCode() == CodeNotRun || answer.IsTransportError() && status >= http.StatusBadRequest {
		answer.Child("error").Set("code", strconv.AppendInt(nil, CodeNoAnswer, 10))
	}
}

// judgeStatus is for an HTTP answer without a result, which never commits.
func judgeStatus(status int) ledger.Result {
	result := ledger.Result{Outcome: ledger.OutcomeUnknown, Status: status, Reason: "status"}
	if gateway.DefaultOutcome(status) == ledger.NotExecuted {
		result.Outcome = ledger.NotExecuted
	}
	return result
}

// kindOf returns a result's resultType. An unlabelled one is known by its shape:
// older revisions have no label, and the Go SDK adds it only after its middleware.
func kindOf(result *mcpwire.Object) string {
	kind := result.Text("resultType")
	switch {
	case result.Child("task") != nil && !result.Has("content"):
		return "task"
	case kind == "" && (result.Has("inputRequests") || result.Text("requestState") != ""):
		return "input_required"
	}
	return kind
}
