package bridge_test

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent/internal/testbank"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

func TestSignsAndRelays(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		f.config.Authorization = "Bearer maria"
		c := f.connect()
		// The client has not listed the tools, so the bridge must.
		c.want("pay", bill(), "payment 1")
		c.wantTools("balance confirm donate echo mandate_status pay statement wire")
		c.want("donate", arguments{"cents": 1}, "payment 2")
		c.want("balance", arguments{"region": " Città"}, "Città")
		c.want("statement", nil, "Bearer maria")
		c.want("confirm", nil, "confirmed")
		c.want("nonesuch", nil, "error: ", "nonesuch")

		wire := arguments{"iban": testbank.WaterIBAN, "currency": "eur", "items": []arguments{{"amount": "1.50"}, {"amount": "2"}}}
		c.want("wire", wire, "REQUEST_UNMAPPED", "procura_payee")
		wire["procura_payee"] = "gas.example"
		c.want("wire", wire, "INVOCATION_MISMATCH", "procura_payee")
		// The bank's schema forbids unknown arguments, so it shows that they are taken out.
		wire["procura_payee"] = "Water.example"
		c.want("wire", wire, "payment 3")

		for _, tool := range []string{"echo", "balance"} {
			result := must.Get(c.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Meta: mcp.Meta{"traceparent": "00-ab"}}))
			if !strings.Contains(testbank.Text(result), "00-ab") || result.Meta["x/k"] == nil {
				t.Errorf("%s lost some _meta: %s %v", tool, testbank.Text(result), result.Meta)
			}
		}
		must.Get(c.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: bill("cents", 7), Meta: mcp.Meta{"progressToken": "p"}}))
		f.await("progress", func() bool { return c.progress.Load() == 1 })
		if prompt := must.Get(c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greeting"})); prompt.Description != "hello" {
			t.Errorf("the prompt is %v", prompt)
		}
		// The client may still be opening its stream.
		f.await("the server's list change", func() bool {
			f.Server.AddTool(&mcp.Tool{Name: "new", InputSchema: arguments{"type": "object"}}, nil)
			time.Sleep(30 * time.Millisecond)
			return c.changes.Load() > 0
		})
	})
}

func TestOffersWhatTheMandateCovers(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		c := f.connect()
		c.wantTools("balance confirm donate echo mandate_status pay statement wire")
		f.await("the bridge's list change", func() bool {
			f.renew(testworld.Actions("payments.*"), testworld.Payees("water.example"))
			time.Sleep(200 * time.Millisecond)
			return c.changes.Load() > 0
		})
		c.wantTools("echo mandate_status pay wire")
		for tool, err := range c.Tools(t.Context(), nil) {
			must.Succeed(t, err)
			text := string(must.Get(json.Marshal(tool)))
			if strings.Contains(text, "/binding") || strings.Contains(text, "procura_repeat") != (tool.Name == "pay" || tool.Name == "wire") ||
				strings.Contains(text, `"required":["procura_payee"]`) != (tool.Name == "wire") || strings.Contains(text, "x/listed") != (tool.Name == "echo") {
				t.Errorf("the entry is %s", text)
			}
		}
		c.want("balance", nil, "DENY ACTION_NOT_PERMITTED", "was not carried out", "outside what the person approved")
		c.want("pay", bill("cents", 100_01), "DENY LIMIT_PER_OPERATION", "100.00 EUR", "Do not split")
		c.want("pay", bill(), "payment 1")
		c.want("mandate_status", nil, "A mandate is in force", "May pay: water.example", "42.50 EUR, which leaves 257.50 EUR",
			"pay (payments.transfer)", "donate (payments.donate): the mandate does not list the payee charity.example", "mcp://other.example")

		f.renew(func(m *mandate.Mandate) { m.NotBefore, m.Expires = m.NotBefore-100, m.NotBefore-1 })
		c.wantTools("echo mandate_status")
		c.want("pay", bill("cents", 1), "DENY EXPIRED", "must approve a new mandate")
		must.Get(0, os.Remove(f.config.ChainFile))
		c.want("pay", bill("cents", 1), "DENY AUTHORIZATION_REQUIRED")
	})
}

func TestSignsForNoOtherAudience(t *testing.T) {
	f := simple(t)
	f.meddle(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the call was sent") })
	f.connect().want("foreign", nil, "DENY AUDIENCE_MISMATCH")
}

func TestFollowsNoRedirect(t *testing.T) {
	f := simple(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the chain went elsewhere") }))
	defer elsewhere.Close()
	f.meddle(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	f.connect().want("pay", bill(), "follows no redirect")
}

func TestResumesAStream(t *testing.T) {
	f := newFixture(t, testbank.Legacy, "stdio")
	c := f.connect()
	c.want("pay", bill("then", "hang up"), "payment 1")
	c.want("mandate_status", nil, "Paid through this bridge: 42.50 EUR")
}

func TestReplacesALostSession(t *testing.T) {
	f := newFixture(t, testbank.Legacy, "stdio")
	c := f.connect()
	c.want("pay", bill(), "payment 1")
	for session := range f.Server.Sessions() {
		must.Get(0, session.Close())
	}
	c.want("pay", bill("cents", 1), "payment 2")
}

func TestAnnouncesWhenTheServerCannot(t *testing.T) {
	for revision, status := range map[string]int{testbank.Legacy: http.StatusMethodNotAllowed, testbank.Stateless: http.StatusNotFound} {
		t.Run(revision, func(t *testing.T) {
			f := newFixture(t, revision, "http")
			f.Front.Store(new(func(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
				if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen" {
					w.WriteHeader(status)
				} else {
					proxy.ServeHTTP(w, r)
				}
			}))
			c := f.connect()
			f.await("the list change", func() bool {
				f.renew()
				c.say("mandate_status", nil)
				return c.changes.Load() > 0
			})
		})
	}
}

func TestBadLinesOnStdio(t *testing.T) {
	f := simple(t)
	out, in := f.pipes()
	answers := bufio.NewReader(out)
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":%s}}`
	pay := fmt.Sprintf(call, `{"payee":"water.example","cents":1}`)
	for _, c := range []struct{ line, want string }{
		{`{"jsonrpc":`, "-32700"},
		{"[" + pay + "]", "batches"},
		{strings.Replace(pay, `"id":1`, `"id":1.5`, 1), "whole number"},
		{fmt.Sprintf(call, `{"payee":"water.example","cents":1,"cents":900}`), "repeated"},
		{fmt.Sprintf(call, `{"payee":"water.example","cents":1,"procura_repeat":true}`), "procura_repeat must be"},
		{fmt.Sprintf(call, `[]`), "must be an object"},
		{fmt.Sprintf(call, `{"a":"`+strings.Repeat("x", 5<<20)+`"}`), "longer than"},
		{strings.Replace(pay, `"id":1,`, "", 1) + "\n\r\n\ufeff" + `{"jsonrpc":"2.0","id":"é","method":"ping"}` + "\r", `"id":"é","result"`},
		{`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"echo","arguments":{"n":12345678901234567890123}}}`, "12345678901234567890123"},
	} {
		must.Get(io.WriteString(in, c.line+"\n"))
		if got := must.Get(answers.ReadString('\n')); !strings.Contains(got, c.want) {
			t.Errorf("%.100s got %s, want %s", c.line, got, c.want)
		}
	}
	f.wantPayments(0)
}

func TestOnlyLocalProgramsAreServed(t *testing.T) {
	f := simple(t)
	b := f.bridge()
	for name, c := range map[string]struct {
		edit func(*http.Request)
		want int
	}{
		"another machine":  {func(r *http.Request) { r.RemoteAddr = "192.0.2.1:9" }, 403},
		"a rebound name":   {func(r *http.Request) { r.Host = "evil.example:4405" }, 403},
		"a page":           {func(r *http.Request) { r.Header.Set("Origin", "https://evil.example") }, 403},
		"a local page":     {func(r *http.Request) { r.Header.Set("Origin", "http://localhost:3000") }, 403},
		"a sandboxed page": {func(r *http.Request) { r.Header.Set("Origin", "null") }, 403},
		"a form":           {func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") }, 415},
		"a preflight":      {func(r *http.Request) { r.Method = http.MethodOptions }, 405},
		"a false label":    {func(r *http.Request) { r.Header.Set("Mcp-Method", "tools/list") }, 400},
		"a program":        {func(*http.Request) {}, 200},
	} {
		r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "http://localhost:4405/mcp",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"payee":"water.example","cents":1}}}`))
		r.RemoteAddr, r.Header = "127.0.0.1:9", http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		c.edit(r)
		w := httptest.NewRecorder()
		if b.ServeHTTP(w, r); w.Code != c.want || !strings.Contains(w.Body.String(), `"jsonrpc"`) {
			t.Errorf("%s got %d %s, want %d", name, w.Code, w.Body, c.want)
		}
	}
	f.wantPayments(1)
}
