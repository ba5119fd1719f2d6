package mcp

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/procura/procura/gateway"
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
}

// isOwed reports whether the outcome is needed even after the client has gone.
func (c *call) isOwed() bool {
	return c != nil && (c.tool.movesMoney() || c.verified.Invocation().Idem != "")
}

// settle returns the call's receipt, if it gets one.
func (c *call) settle(result ledger.Result) (signed string) {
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
		signed = c.tool.operation.Receipt(c.verified, outcome)
	})
	return signed
}

// fail settles a request that got no response, and returns what to tell the
// client. c may be nil.
func (c *call) fail(outcome ledger.Outcome, reason string) *fault {
	f := newFault(http.StatusOK, CodeNoAnswer, "the server gave no answer and the call may have run; retry only with the same idem").
		withReceipt(c.settle(ledger.Result{Outcome: outcome, Reason: reason}))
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
func (c *call) conclude(answer *message, status int) *fault {
	result := answer.child("result")
	if result == nil || answer.has("error") {
		stripMeta(result)
		if signed := c.settle(judgeError(answer, status)); signed != "" && answer.child("error") != nil && !answer.child("error").has("data") {
			answer.child("error").set("data", receiptData(signed))
		}
		return nil
	}
	kind := result.text("resultType")
	if result.child("task") != nil && !result.has("content") {
		kind = "task"
	}
	complete := kind == "" || kind == "complete"
	asks := kind == "input_required"

	verdict := ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "no result"}
	switch meta := result.child("_meta"); {
	case meta.get(binding.MetaOutcome) != nil:
		verdict.Reason = "stated"
		if stated := ledger.Outcome(meta.text(binding.MetaOutcome)); stated == ledger.Executed || stated == ledger.NotExecuted {
			verdict.Outcome = stated
		}
	case complete:
		verdict = c.tool.judge(result)
	case asks && !c.tool.sealed:
		// The client is to send the call again, and will do so with the same idem.
		verdict = ledger.Result{Outcome: ledger.NotExecuted, Reason: "input required"}
	case kind == "task":
		id := result.text("taskId") + result.child("task").text("taskId")
		verdict.Reason, verdict.Accepted, verdict.Reference = "task", true, id[:min(len(id), maxReferenceBytes)]
	}
	stripMeta(result)
	if complete && c.verified.Invocation().Idem != "" && len(result.raw) <= ledger.MaxResponseBytes &&
		(verdict.Outcome == ledger.Executed || verdict.Outcome == ledger.OutcomeUnknown && !c.tool.movesMoney()) {
		verdict.Response = &ledger.Response{Body: result.bytes()}
	}
	signed := c.settle(verdict)
	putReceipt(result, signed)

	switch {
	case complete, asks && !c.tool.sealed:
		return nil
	case verdict.Outcome == ledger.NotExecuted:
		return newFault(http.StatusOK, CodeNotRun, "the tool answered with %.32q, which is not allowed under a mandate; the call did not run", kind).withReceipt(signed)
	}
	return newFault(http.StatusOK, CodeNoAnswer,
		"the tool answered with %.32q, which is not allowed under a mandate; the call may have run, so retry only with the same idem", kind).withReceipt(signed)
}

// judge applies the tool's rules, which see only the members they point into,
// and then the defaults.
func (t *tool) judge(result *object) ledger.Result {
	if len(t.terms.Outcome) > 0 {
		part := &object{members: slices.Clone(result.members), edited: true}
		part.removeIf(func(name []byte) bool { return !slices.Contains(t.judged, string(name)) })
		var body []byte
		if part.size() <= maxJudgedBytes {
			body = part.bytes()
		}
		if verdict, decided := t.operation.Judge(0, body); decided {
			return verdict
		}
	}
	if result.has("isError") {
		return ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "isError"}
	}
	return ledger.Result{Outcome: ledger.Executed, Reason: "result"}
}

// judgeError releases only on the errors that a transport gives before a tool
// runs. Any other can follow a payment: the TypeScript SDK, for one, reports a
// result that breaks the output schema as invalid params.
func judgeError(answer *message, status int) ledger.Result {
	switch answer.errorCode() {
	case codeParse, codeInvalidRequest, codeTransport, codeNoSession, codeHeaderMismatch, codeUnknownRevision:
		return judgeStatus(status)
	}
	return ledger.Result{Outcome: ledger.OutcomeUnknown, Status: status, Reason: "error"}
}

// judgeStatus is for an HTTP answer without a result, which never commits.
func judgeStatus(status int) ledger.Result {
	result := ledger.Result{Outcome: ledger.OutcomeUnknown, Status: status, Reason: "status"}
	if gateway.DefaultOutcome(status) == ledger.NotExecuted {
		result.Outcome = ledger.NotExecuted
	}
	return result
}

func (m *message) errorCode() int {
	code, _ := strconv.Atoi(string(m.child("error").get("code")))
	return code
}
