package mcp_test

import (
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/mandate/binding"
)

const paid = `{"content":[],"structuredContent":{"id":"p1"}}`

func TestBadMessagesAreNotForwarded(t *testing.T) {
	r := newRig(t).overScript(answering(paid))
	good := toolCall("1", r.Pay(1_00, "", ""))
	swap := func(old, new string) string {
		wantText(t, good, old)
		return strings.Replace(good, old, new, 1)
	}
	request := func(method, params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
	}
	for name, c := range map[string]struct {
		body    string
		headers []string
		status  int
		want    string
	}{
		"nothing":             {"", nil, 400, "-32700"},
		"half a message":      {good[:200], nil, 400, "-32700"},
		"two messages":        {good + good, nil, 400, "-32700"},
		"invalid UTF-8":       {swap("water", "wat\xff"), nil, 400, "-32700"},
		"deep nesting":        {swap(`"cents":100`, `"cents":`+strings.Repeat("[", 100_000)), nil, 400, "-32700"},
		"a batch":             {" [" + good + "]", nil, 400, "batches are not supported"},
		"a string":            {`"tools/call"`, nil, 400, "must be a JSON object"},
		"too long":            {good + strings.Repeat(" ", 4<<20), nil, 413, "longer than"},
		"another version":     {swap(`"2.0"`, `"1.0"`), nil, 400, "-32600"},
		"no id":               {swap(`"id":1,`, ""), nil, 400, "needs an id"},
		"a null id":           {swap(`"id":1`, `"id":null`), nil, 400, "whole number"},
		"a fractional id":     {swap(`"id":1`, `"id":1.5`), nil, 400, "whole number"},
		"an alias as id":      {swap(`"id":1`, `"id":"procura:x:1"`), nil, 400, "may not start"},
		"a second name":       {swap(`"name":"pay"`, `"name":"pay","n\u0061me":"about"`), nil, 400, "repeated"},
		"Name":                {swap(`"name":"pay"`, `"name":"about","Name":"pay"`), nil, 400, "must be spelled"},
		"a long s":            {swap(`"id":1`, `"id":1,"paramſ":{}`), nil, 400, "must be spelled"},
		"Method":              {swap(`"method":"tools/call"`, `"method":"ping","Method":"tools/call"`), nil, 400, "must be spelled"},
		"a request's result":  {swap(`"id":1`, `"id":1,"result":{}`), nil, 400, "excludes"},
		"params in a list":    {request("tools/call", `["pay"]`), nil, 400, "must be objects"},
		"an unlisted tool":    {swap(`"pay"`, `"secret"`), nil, 200, "-32602"},
		"an unlisted method":  {request("resources/read", `{"uri":"file:///a"}`), nil, 200, "-32601"},
		"Tools/Call":          {swap("tools/call", "Tools/Call"), nil, 200, "-32601"},
		"a task's result":     {request("tasks/result", `{"taskId":"t"}`), nil, 200, "-32601"},
		"a subscription":      {request("subscriptions/listen", `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["a"]}}`), nil, 200, "-32601"},
		"a form":              {good, []string{"Content-Type", "text/plain"}, 415, "application/json"},
		"gzip":                {good, []string{"Content-Encoding", "gzip"}, 415, "Content-Encoding"},
		"another Mcp-Method":  {good, []string{"Mcp-Protocol-Version", legacy, "Mcp-Method", "tools/list"}, 400, "-32020"},
		"another Mcp-Name":    {good, []string{"Mcp-Name", "=?base64?YWJvdXQ=?="}, 400, "-32020"},
		"no Mcp-Name":         {good, []string{"Mcp-Protocol-Version", stateless, "Mcp-Method", "tools/call"}, 400, "-32020"},
		"another revision":    {swap(`"_meta":{`, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`), nil, 400, "-32020"},
		"a future revision":   {good, []string{"Mcp-Protocol-Version", "2030-01-01", "Mcp-Method", "tools/call", "Mcp-Name", "pay"}, 400, "-32022"},
		"another page":        {good, []string{"Origin", "https://evil.example"}, 403, "may not call"},
		"a rebound page":      {good, []string{"Origin", "http://evil.example", "Host", "evil.example"}, 403, "may not call"},
		"a forged session":    {good, []string{"Mcp-Session-Id", "procura.AAAA"}, 404, "-32001"},
		"no mandate":          {toolCall("1", &sdk.CallToolParams{Name: "pay"}), nil, 200, "DENY MALFORMED:"},
		"long arguments":      {swap(`"cents":100`, `"cents":100,"note":"`+strings.Repeat("x", 1<<20)+`"`), nil, 200, "DENY BODY_TOO_LARGE"},
		"unsigned input":      {swap(`"name":"pay"`, `"name":"pay","requestState":"x"`), nil, 200, "DENY MALFORMED_BODY"},
		"a chain that is not": {swap(`"root":`, `"roots":`), nil, 200, "DENY MALFORMED:"},
	} {
		if a := r.post(c.body, c.headers...); a.StatusCode != c.status || !strings.Contains(a.text, c.want) || !strings.HasPrefix(a.text, `{"jsonrpc":"2.0","id":`) {
			t.Errorf("%s: got %d %.300s, want %d %s", name, a.StatusCode, a.text, c.status, c.want)
		}
	}
	r.send("GET", "").want(405, "HTTP+SSE")
	if len(r.seen()) > 0 {
		t.Fatalf("the server got %.300s", r.last().body)
	}
	r.post(good, "Mcp-Name", "=?base64?cGF5?=", "Origin", "http://localhost:6274").want(200, paid)
}

func TestMessagesAreRelayedAsTheyCame(t *testing.T) {
	const answer = `{"content":[],"n":12345678901234567890.10,"text":"\ud83d","_meta":{"x/k":1}}`
	r := newRig(t).overScript(answering(strings.Replace(answer, `"x/k"`, `"plenipo/replay":true,"x/k"`, 1)))
	payment := r.Pay(1_00, "", "")
	payment.Meta["traceparent"], payment.Meta["Plenipo/other"] = "00-ab-cd-01", 1
	sent := strings.Replace(toolCall("9007199254740993", payment), `"name":"pay"`, `"name":"pay","x":[1.0, 1e400]`, 1)
	a := r.post(sent, "Host", "gw.example", "Mcp-Param-Region", "eu", "Authorization", "Bearer ours", "Cookie", "a=b", "Accept-Encoding", "gzip")
	if want := result("9007199254740993", answer); a.text != want {
		t.Errorf("the client got %s\nwant %s", a.text, want)
	}
	got := r.last()
	want := `{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"_meta":{"traceparent":"00-ab-cd-01"},` +
		`"name":"pay","x":[1.0, 1e400],"arguments":{"payee":"water.example","cents":100}}}`
	if got.body != want {
		t.Errorf("the server got %s\nwant %s", got.body, want)
	}
	if h := got.Header; got.URL.Path != "/tools/" || !strings.HasPrefix(got.Host, "127.0.0.1:") || h.Get("Mcp-Param-Region") != "eu" ||
		h.Get("Accept-Encoding") != "identity" || h.Get("Authorization")+h.Get("Cookie") != "" {
		t.Errorf("the server got %s%s with %v", got.Host, got.URL, h)
	}
	r.WantLedger(1_00, 0)
}

func TestAuthorizationReachesOnlyAServerThatChecksOwners(t *testing.T) {
	r := newRig(t).edit("pay", func(tool *mcp.Tool) { tool.Owner = binding.Owner{Upstream: true} }).overScript(answering(paid))
	r.post(toolCall("1", r.Pay(1_00, "", ""))).want(200, "DENY ACCOUNT_NOT_OWNED")
	for body, want := range map[string]string{
		toolCall("1", r.Pay(1_00, "", "")): "Bearer maria", initialize: "Bearer maria", toolCall("1", &sdk.CallToolParams{Name: "about"}): "",
	} {
		r.post(body, "Authorization", "Bearer maria").want(200, `"result"`, "!DENY")
		if got := r.last(); got.Header.Get("Authorization") != want {
			t.Errorf("%s came with %v", got.body, got.Header)
		}
	}
}

func TestListedOriginsAndHosts(t *testing.T) {
	r := newRig(t)
	r.server.Origins, r.server.Hosts = []string{"https://App.example/"}, []string{"gw.example"}
	r.overScript(answering(`{}`))
	r.post(initialize, "Host", "GW.example:443", "Origin", "https://app.example").want(200)
	r.post(initialize, "Host", "gw.example", "Origin", "http://localhost").want(403)
	r.post(initialize).want(403)
}

func TestOtherToolsCanBePublic(t *testing.T) {
	r := newRig(t)
	r.server.Tools["*"] = mcp.Tool{Public: true}
	r.server.PublicMethods = []string{"resources/*"}
	r.overScript(answering(`{"tools":[{"name":"Pay"},{"name":"secret"}]}`))
	for _, name := range []string{"Pay", "PAY", " pay", "pay\n", "p ay", "pay\u200b", "pay\x00", "ｐａｙ", ""} {
		r.post(toolCall("1", &sdk.CallToolParams{Name: name})).want(200, "not offered")
	}
	r.post(toolCall("1", &sdk.CallToolParams{Name: "pay"})).want(200, "DENY MALFORMED")
	r.post(strings.Replace(listTools, "tools/list", "prompts/list", 1)).want(200, "not offered")
	if len(r.seen()) > 0 {
		t.Fatalf("the server got %s", r.last().body)
	}
	r.post(toolCall("1", &sdk.CallToolParams{Name: "secret"})).want(200, `"result"`)
	r.post(strings.Replace(listTools, "tools/list", "resources/list", 1)).want(200, `"result"`)
	r.post(listTools).want(200, "secret", "!Pay")
}

func TestListingIsFilteredOnAStream(t *testing.T) {
	r := newRig(t).edit("pay", func(tool *mcp.Tool) { tool.Amount.Unit = binding.Decimal })
	r.overScript(func(w http.ResponseWriter, _ *http.Request, id string) {
		stream(w, "\ufeff: hello\r\n\r\ndata:\r\n\r\n"+`data: {"jsonrpc":"2.0","method":"notifications/message"}`+"\r\r")
		stream(w, "data: ["+result(id, `{"tools":[{"name":"secret"}]}`)+"]\n\n")
		stream(w, "event: message\r\ndata: "+result(id, "\r\ndata:"+`{"nextCursor":"c2","tools":[7,{"name":"secret"},`+
			`{"name":"pay","execution":{"taskSupport":"optional"},"_meta":{"x/k":1,"plenipo/binding":"forged"}},`+
			`{"name":"about","_meta":{"procura/binding":"forged"}},{"name":"balance"}]}`)+"\r\n\r\n")
	})
	a := r.post(listTools).want(200, ": hello\n", "notifications/message", `"nextCursor":"c2"`, `"x/k":1`, "!secret", "!forged", "!taskSupport",
		`"procura/binding":{"action":"payments.transfer","amount":{"value":"/cents","unit":"decimal","currency":"EUR"},"payee":{"host":"/payee"},"owner":"none","audience":"https://bank.example","idempotent":true}`,
		`"plenipo/binding":{"action":"accounts.read","audience":"https://bank.example","counterparty":null,"amount":null}`)
	if a.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("the headers are %v", a.Header)
	}
}

func TestTasksAreForPublicToolsOnly(t *testing.T) {
	r := newRig(t)
	r.server.PublicMethods = []string{"tasks/*"}
	r.overScript(answering(paid))
	for _, params := range []*sdk.CallToolParams{r.Pay(1_00, "", ""), {Name: "about", Meta: sdk.Meta{}}} {
		params.Meta["io.modelcontextprotocol/clientCapabilities"] = map[string]any{
			"elicitation": struct{}{}, "extensions": map[string]any{"io.modelcontextprotocol/tasks": struct{}{}},
		}
		r.post(strings.Replace(toolCall("1", params), `"name"`, `"task":{},"name"`, 1)).want(200, paid)
	}
	wantText(t, r.seen()[0].body, "!task", "!elicitation")
	wantText(t, r.seen()[1].body, `"task":{}`, "/tasks", "elicitation")
}
