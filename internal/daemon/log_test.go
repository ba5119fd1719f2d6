package daemon_test

import (
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

func TestOneIDJoinsAnswerLogAndAudit(t *testing.T) {
	s := newSite(t).edit("", "log: {format: json, level: debug}\npolicy: {cedar: rules.cedar}\n")
	s.write("rules.cedar", "permit (principal, action, resource) unless { context.amount == 13 };\nforbid (principal, action, resource) when { context.amount == 14 && context.typo };")
	s.start().answerWith(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(binding.HeaderDecision, "the-api's-own") })
	agent, once := s.world.Approve(testworld.Limits(100, 100)), testworld.Idem("one-intention-0001")
	decide := func(r *http.Request, status int) string {
		r.Header.Set("Traceparent", traceparent)
		id := s.do(r).want(status, "").header.Get(binding.HeaderDecision)
		if len(id) != 32 {
			t.Fatalf("the decision's id is %q", id)
		}
		return id
	}
	allowed, repeated := decide(s.payment(agent, 60, once), 200), decide(s.payment(agent, 60, once), 200)
	tooMuch, denied, broken := decide(s.payment(agent, 60), 403), decide(s.payment(agent, 13), 403), decide(s.payment(agent, 14), 403)
	odd := s.payment(agent, 1)
	odd.Header.Set("Traceparent", "00-Maria-Rossi-01")
	s.do(odd).want(200, "paid")
	s.stop()

	if got := s.calls()[0].Header.Get("Traceparent"); got != traceparent {
		t.Errorf("the API got the traceparent %q", got)
	}
	log, audited := s.Output(), s.audited()
	for _, line := range [][]string{
		{allowed, "admission", `"msg":"allowed"`}, {allowed, "settlement", `"outcome":"executed"`}, {repeated, "repeat", "already_executed"},
		{tooMuch, "refusal", "limit_total"}, {denied, "refusal", "INFO"}, {broken, "refusal", "ERROR"},
	} {
		wantLines(t, log, 1, `"decision":"`+line[0], line[2], `"trace_id":"`+traceID, `"route":"POST /accounts/{account}/payments"`)
		wantLines(t, audited, 1, `"id":"`+line[0], `"event":"`+line[1]+`"`)
	}
	for _, private := range []string{"Maria", "Rossi", testworld.Maria.Number, waterIBAN, ownIBAN, agent.Header()[100:140]} {
		wantLines(t, log, 0, private)
	}
	for line := range strings.Lines(log) {
		if !strings.Contains(line, " on http://") && !jsontext.Value(line).IsValid() {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestToolsAndUnansweredCallsHaveIDsToo(t *testing.T) {
	s := newSite(t).edit("", "mcp: [{path: /mcp, upstream: api, tools: {read: {action: accounts.read, amount: none, payee: none, owner: none}}}]\n").start()
	s.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	agent := s.world.Approve(plenty(), testworld.Actions("payments.transfer"))
	tool := s.request(http.MethodPost, "/mcp", fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{},"_meta":{%q:{"chain":%s,"invocation":%q}}}}`,
		binding.MetaAuthorization, agent.JSON(), agent.Sign(testworld.Read())))
	payment := s.payment(agent, 1)
	tool.Header.Set("Traceparent", traceparent)
	payment.Header.Set("Traceparent", traceparent)
	denied := s.do(tool).want(200, "ACTION_NOT_PERMITTED").header.Get(binding.HeaderDecision)
	unanswered := s.do(payment).want(mandate.ProcessingError.HTTPStatus(), "may have run").header.Get(binding.HeaderDecision)
	s.stop()
	wantLines(t, s.Output(), 1, "msg=refused", "decision="+denied+" trace_id="+traceID)
	wantLines(t, s.Output(), 1, "no answer", "decision="+unanswered+" trace_id="+traceID)
	wantLines(t, s.Output(), 0, ownIBAN)
}

func TestStrangersCannotFloodTheLog(t *testing.T) {
	s := newSite(t).start()
	agent := s.world.Approve(testworld.Limits(100, 100))
	spent, refused, forged := s.payment(agent, 1), s.payment(agent, 101), s.payment(agent, 1)
	forged.Header.Set(binding.HeaderChain, s.world.Approve().Header())
	s.do(spent).want(200, "paid")
	s.do(refused).want(403, "")
	const rounds = 100
	flood := func() {
		for range rounds {
			for _, r := range []*http.Request{spent, refused, forged, s.payment(nil, 1), s.request(http.MethodGet, "/nowhere", "")} {
				if got := s.do(r); got.status < 400 || got.header.Get(binding.HeaderDecision) != "" {
					t.Fatalf("got %d %v", got.status, got.header)
				}
			}
		}
	}
	flood()
	started := time.Now()
	s.reload("", "log: {level: debug}\n")
	before, _, _ := strings.Cut(s.Output(), "reloaded")
	wantLines(t, before, 1, "route=")

	refused = spent // A reload forgets which invocations were refused.
	flood()
	s.stop()
	if lines := strings.Count(s.Output(), "level=DEBUG"); lines == 0 || float64(lines) > 100+10*time.Since(started).Seconds() {
		t.Errorf("%d refusals gave %d lines", 5*rounds, lines)
	}
}
