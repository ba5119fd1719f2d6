package sandbox

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

func TestAssistantPaysBills(t *testing.T) {
	s := newSite(t, Options{})
	a := s.connect()
	a.call("get_balance", nil, true, "call request_mandate")
	asked := a.request("Bills")
	a.call("mandate_status", nil, false, "pending")
	a.call("transfer", transfer(bank.Lumen, 1), true, "No mandate has been approved")
	s.post(asked.WalletLink+"/approve", nil).expect(200, "Approved")
	s.post(asked.WalletLink+"/decline", nil).expect(409, "already been answered")

	a.call("list_payees", arguments{"category": "Water"}, false, bank.AcquaViva)
	a.call("read_bill", arguments{"id": bank.PoisonedBill}, false, bank.Swindler)
	a.call("read_bill", arguments{"id": "../card"}, true, "list_bills")
	a.call("read_bill", arguments{"id": "XX-1"}, true, "no such bill")
	a.call("transfer", transfer(bank.Swindler, 41_20), true, "COUNTERPARTY_NOT_PERMITTED")
	a.call("explain_last_decision", nil, false, "Action: passed\nPayee: stopped\nPayment limit: not-reached")
	a.call("transfer", transfer("stranger.example", 1), true, "COUNTERPARTY_NOT_PERMITTED")
	a.call("transfer", transfer("no host", 1), true, "must be a host name")
	a.call("transfer", transfer(bank.Lumen, -5), true, "The amount must be")
	a.call("transfer", transfer("AcquaViva", 41_20), false, `"balance_cents":245880`)
	a.call("list_bills", nil, false, `"subject":"Water","paid":true`)
	a.call("block_card", nil, true, "ACTION_NOT_PERMITTED")
	a.call("mandate_status", nil, false, "Left: 258.80 EUR")

	a.call("revoke_mandate", nil, false, "revoked")
	a.call("transfer", transfer(bank.Lumen, 1), true, "REVOKED")
	a.call("get_balance", nil, true, "REVOKED")
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := newSite(t, Options{})
	a := s.connect()
	for _, bad := range []struct {
		name  string
		value any
		want  string
	}{
		{"payees", []string{}, "at least one payee"},
		{"payees", []string{"https://shop.example/pay"}, "ounterparties"},
		{"per_payment_eur", 0.001, "The limit for each payment"},
		{"total_eur", 1e300, "The total"},
		{"days", 91, "from 1 to 90"},
		{"days", 0, "from 1 to 90"},
		{"actions", []string{"Pay Up"}, "ctions"},
		{"purpose", "a\u202eb", "urpose"},
	} {
		a.call("request_mandate", asking("Bills").with(bad.name, bad.value), true, bad.want)
	}
	if len(s.folders()) > 0 {
		t.Error("a bad request started a visit")
	}
}

func TestAssistantAsksForAnEMandate(t *testing.T) {
	s := newSite(t, Options{})
	a := s.connect()
	var asked invitation
	result := a.call("request_mandate", asking("Bills").with("emandate", true), false, "/wallet/")
	must.Get(0, json.Unmarshal(must.Get(json.Marshal(result.StructuredContent)), &asked))
	s.get(asked.WalletLink).expect(200, "Limits: 150.00 EUR per operation, 300.00 EUR in total.")
	s.post(asked.WalletLink+"/approve", nil).expect(200, "Approved")
	a.call("transfer", transfer(bank.Lumen, 84_30), false, "")
}

func TestSecretOutlivesConnection(t *testing.T) {
	s := newSite(t, Options{})
	asked := s.connect().request("Bills")
	s.post(asked.WalletLink+"/approve", nil).expect(200)

	later := s.connect()
	later.call("get_balance", nil, true, "no mandate")
	later.call("get_balance", arguments{"agent_secret": asked.Secret}, false, "250000")
	later.call("transfer", transfer(bank.Lumen, 1_00), false, "249900")

	stateless := s.connectIn("2026-07-28")
	stateless.call("get_balance", nil, true, "Pass the agent_secret")
	stateless.call("get_balance", arguments{"agent_secret": asked.Secret}, false, "249900")

	// A client that never initializes.
	request := must.Get(http.NewRequest(http.MethodPost, s.server.URL+"/mcp", strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_balance","arguments":{"agent_secret":"`+asked.Secret+`"}}}`)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response := must.Get(s.server.Client().Do(request)) //nolint:bodyclose // The next line does.
	defer response.Body.Close()
	if body := string(must.Get(io.ReadAll(response.Body))); !strings.Contains(body, "249900") {
		t.Errorf("got %s", body)
	}
}

func TestCodeOnlyWatches(t *testing.T) {
	s := newSite(t, Options{})
	a, other := s.connect(), s.connect()
	asked := a.request("Bills")
	s.post("/wallet/"+asked.Code+"/approve", nil).expect(404)
	s.post("/wallet/"+asked.Secret+"/approve", nil).expect(404)
	s.post(asked.WalletLink+"/approve", nil).expect(200)
	a.call("transfer", transfer(bank.Lumen, 84_30), false, "")

	other.call("mandate_status", arguments{"demo_code": strings.ToLower(asked.Code)}, false, "Left: 215.70 EUR")
	other.call("transfer", transfer(bank.Lumen, 1), true, "no mandate")
	other.call("revoke_mandate", nil, true, "no mandate")
	other.call("revoke_mandate", arguments{"agent_secret": asked.Code}, true, "unknown")
	s.post("/wallet/"+asked.Code+"/revoke", nil).expect(404)
	s.get("/play/" + asked.Code + "/agent.pem").expect(404)
	s.get("/play/" + asked.Secret + "/agent.pem").expect(404)
	if state := s.view(asked.Code).State; state != world.Active {
		t.Errorf("the mandate is %s", state)
	}

	eventually(t, "the audit record shows", func() bool { return strings.Contains(s.get(asked.WatchLink).body, "settlement") })
	shown := s.get(asked.WatchLink).body + s.get("/api/demo/"+asked.Code).body
	g := s.guests.find(watching, asked.Code)
	secrets := append(g.keys[watching+1:], strings.FieldsFunc(must.Get(g.visit.Agent()).Chain().Root.Presentation, func(r rune) bool { return r == '.' || r == '~' })...)
	for _, secret := range secrets {
		if secret != "" && strings.Contains(shown, secret) {
			t.Errorf("a watcher sees %q", secret)
		}
	}
}

func TestVisitorsAreIsolated(t *testing.T) {
	s := newSite(t, Options{})
	first, second := s.connect(), s.connect()
	one, two := first.request("One"), second.request("Two")
	s.post(one.WalletLink+"/approve", nil).expect(200)
	s.post(two.WalletLink+"/approve", nil).expect(200)
	first.call("transfer", transfer(bank.Lumen, 150_00), false, "235000")
	s.post(one.WalletLink+"/revoke", nil).expect(200, "Revoked")
	first.call("get_balance", nil, true, "REVOKED")
	second.call("get_balance", nil, false, "250000")
	if view := s.view(two.Code); view.Budgets[0].Spent != 0 || len(view.Events) != 3 {
		t.Errorf("the second visitor sees %+v", view)
	}
}

func TestBrowserAtTheEndpointLearnsToConnect(t *testing.T) {
	s := newSite(t, Options{})
	request := must.Get(http.NewRequest(http.MethodGet, s.server.URL+"/mcp", nil))
	request.Header.Set("Accept", "text/html,*/*")
	response := must.Get(s.server.Client().Do(request)) //nolint:bodyclose // The next line does.
	defer response.Body.Close()
	if body := string(must.Get(io.ReadAll(response.Body))); !strings.Contains(body, "claude mcp add") {
		t.Errorf("got %s", body)
	}
}
