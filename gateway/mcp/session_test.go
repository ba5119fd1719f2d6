package mcp_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const notExecuted = `{"isError":true,"_meta":{"plenipo/outcome":"not-executed"}}`

// polled closes each POST after a priming event, and gives its result on a GET.
func polled(value string) script {
	var posted atomic.Value
	return func(w http.ResponseWriter, r *http.Request, id string) {
		if r.Method == http.MethodPost {
			posted.Store(id)
			stream(w, "id: primed\nretry: 10\ndata:\n\n")
		} else {
			stream(w, "id: last\ndata: "+result(posted.Load().(string), value)+"\n\n")
		}
	}
}

func resuming(session []string, event string) []string {
	return slices.Concat(session, []string{"Last-Event-ID", event})
}

func TestResultOnALaterGET(t *testing.T) {
	r := newRig(t).overScript(polled(notExecuted))
	session := r.session()
	r.post(toolCall("1", r.Pay(1_00, "", "idem")), session...).want(200, "id: primed\nretry: 10\ndata: \n\n", "!error")
	r.post(toolCall("1", r.Pay(2_00, "", "")), session...).want(400, "still under way")

	// An older call's result has the same id, and must not release this one.
	r.send("GET", "", resuming(session, "older")...).want(200, `"isError":true`, "!plenipo")
	r.post(toolCall("2", r.Pay(1_00, "", "idem")), session...).want(200, "IDEMPOTENCY_IN_PROGRESS")

	for range 2 {
		r.send("GET", "", resuming(session, "primed")...).want(200, "id: last", result("1", `{"isError":true}`))
		r.WantLedger(0, 0)
	}
}

func TestListOnALaterGETAtAnotherGateway(t *testing.T) {
	r := newRig(t).overScript(polled(`{"tools":[{"name":"secret"},{"name":"pay"}]}`))
	session := r.session()
	r.start().post(listTools, session...).want(200, "primed")
	wantText(t, r.last().body, `"id":"procura:`)
	r.start().send("GET", "", resuming(session, "primed")...).want(200, `"id":1`, "plenipo/binding", "!secret", "!procura:")
}

func TestResultThatNeverComesIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.overURL(r.listen(polled(paid)), 2*time.Second)
	session := r.session()
	r.post(toolCall("1", r.Pay(1_00, "", "")), session...).want(200, "primed")
	r.WantLedger(1_00, 1)

	// The server may yet answer that call, so its id is not used again.
	eventually(t, "the id is free", func() bool { return r.post(toolCall("1", r.Pay(2_00, "", "")), session...).StatusCode == http.StatusOK })
	wantText(t, r.last().body, `"id":"procura:`)
	r.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, session...)
	wantText(t, r.last().body, `"requestId":"procura:`)
	r.proxy.Close()
	r.WantLedger(3_00, 2)
}

func TestAnswersNeverCross(t *testing.T) {
	for name, start := range map[string]func(*rig) *rig{
		"http":  func(r *rig) *rig { return r.overBank(sdk.StreamableHTTPOptions{}) },
		"stdio": func(r *rig) *rig { return r.overStdio() },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(newRig(t))
			one, other := r.session(), r.session()
			payment := r.Pay(1_00, "progress", "")
			payment.SetProgressToken(1)
			running := r.open(t.Context(), "POST", toolCall("1", payment), one...).until("notifications/progress")

			r.post(toolCall("1", r.Pay(200_00, "", "")), other...).want(200, "LIMIT_PER_OPERATION")
			r.post(toolCall(`"1"`, r.Pay(2_00, "", "")), one...).want(400, "still under way")
			r.post(toolCall("1", r.Pay(3_00, "", "")), other...).want(200, "paid 300")
			r.post(`{"jsonrpc":"2.0","id":1,"result":{"action":"accept"}}`, one...).want(409, "no input")
			_ = r.Book.Proceed()
			running.finish().want(200, "paid 100", "!DENY")
			r.WantLedger(4_00, 0)
		})
	}
}

func TestSessionBelongsToItsCredential(t *testing.T) {
	r := newRig(t).overScript(answering(`{"tools":[]}`))
	session := r.session("Authorization", "Bearer maria")
	for _, thief := range []string{"", "Bearer mallory"} {
		r.send("GET", "", append(session, "Authorization", thief)...).want(404, "-32001")
	}
	// Another gateway needs no state to know.
	r.start().post(listTools, append(session, "Authorization", "Bearer maria")...).want(200, `"tools"`)
	if got := r.last().Header.Get("Mcp-Session-Id"); got != "s1" || len(r.seen()) != 2 || !strings.HasPrefix(session[1], "procura.") {
		t.Errorf("the client has the session %q and the server %q", session[1], got)
	}
}

func TestLostSessionIsAJSONRPCError(t *testing.T) {
	for _, r := range []*rig{newRig(t).overBank(sdk.StreamableHTTPOptions{}), newRig(t).overStdio()} {
		session := r.session()
		r.send("DELETE", "", session...).want(204)
		r.post(toolCall("7", r.Pay(1_00, "", "")), session...).want(404, `"id":7`, `"code":-32001`)
		r.send("GET", "", session...).want(404, `"code":-32001`)
		r.WantLedger(0, 0)
	}
}

func TestDenialKeepsClearOfAnOutputSchema(t *testing.T) {
	r := newRig(t).overBank(sdk.StreamableHTTPOptions{})
	session, unsigned := r.session(), toolCall("2", &sdk.CallToolParams{Name: "balance"})
	r.post(unsigned, session...).want(200, "DENY", "structuredContent")
	r.post(listTools, session...).want(200, "outputSchema")

	old := r.proxy
	r.start().proxy.Succeed(old)
	r.post(unsigned, session...).want(200, "DENY", "!structuredContent")
	// After a restart, the client has seen a list that the gateway has not.
	r.start().post(unsigned, session...).want(200, "DENY", "!structuredContent")
}

func TestTasksBelongToTheirCredential(t *testing.T) {
	const related = `"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t-17"}}`
	maria, r := []string{"Authorization", "Bearer maria"}, newRig(t)
	r.server.PublicMethods = []string{"tasks/*", "subscriptions/listen"}
	r.overScript(func(w http.ResponseWriter, _ *http.Request, id string) {
		stream(w, `data: {"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"t-17","notifications":{"taskIds":["t-17"]},`+related+"}}\n\n"+
			"data: "+result(id, `{"taskId":"t-17","task":{"taskId":"t-17"},`+related+`}`)+"\n\n")
	})
	created := r.post(toolCall("1", &sdk.CallToolParams{Name: "about"}), maria...).want(200, "!t-17").text
	task := regexp.MustCompile(`procura\.[\w-]+`).FindString(created)
	if strings.Count(created, task) != 6 {
		t.Fatalf("the task has more than one name in %s", created)
	}

	get := `{"jsonrpc":"2.0","id":2,"method":"tasks/get","params":{"taskId":"` + task + `","_meta":{"io.modelcontextprotocol/protocolVersion":"` + stateless + `"}}}`
	mirrors := []string{"Mcp-Protocol-Version", stateless, "Mcp-Method", "tasks/get", "Mcp-Name", task}
	for credential, want := range map[string]string{maria[1]: "t-17", "Bearer luca": task, "": task} {
		r.start().post(get, append(mirrors, "Authorization", credential)...)
		if got := r.last(); !strings.Contains(got.body, `"taskId":"`+want+`"`) || got.Header.Get("Mcp-Name") != want {
			t.Errorf("with %q the server got %s and %v", credential, got.body, got.Header)
		}
	}
	r.post(get, append(mirrors, "Mcp-Name", "another")...).want(400, "-32020")
	r.post(`{"jsonrpc":"2.0","id":3,"method":"subscriptions/listen","params":{"notifications":{"taskIds":["`+task+`","procura.","procura.AAAAAAAAAAA"]}}}`, maria...)
	wantText(t, r.last().body, `["t-17","procura.","procura.AAAAAAAAAAA"]`)
}

func TestTasksAreListedOnlyIfThatIsNamed(t *testing.T) {
	for extra, want := range map[string][2]string{"prompts/*": {"-32601", `!"list"`}, "tasks/list": {`"result"`, `"list"`}} {
		r := newRig(t)
		r.server.PublicMethods = []string{"tasks/*", extra}
		r.overScript(answering(`{"capabilities":{"tasks":{"list":{},"cancel":{}}}}`))
		r.post(`{"jsonrpc":"2.0","id":1,"method":"tasks/list"}`).want(200, want[0])
		r.post(`{"jsonrpc":"2.0","id":1,"method":"tasks/List"}`).want(200, "-32601")
		r.post(`{"jsonrpc":"2.0","id":1,"method":"server/discover"}`).want(200, "cancel", want[1])
	}
}
