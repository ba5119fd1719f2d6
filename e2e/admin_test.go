//go:build linux

package e2e

import (
	"encoding/csv"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
)

// twoGateways share a ledger in Postgres.
func twoGateways(t *testing.T) (w *testworld.World, b *bank, first, second *node) {
	t.Parallel()
	w, b = testworld.New(t), newBank(t)
	store := testserver.Postgres(t).URL
	first, second = newNode(t, w, store, b.URL, ""), newNode(t, w, store, b.URL, "")
	first.run(0, "ledger", "init")
	return w, b, first.start(), second.start()
}

func (n *node) page(query string) (page admin.Page) {
	n.t.Helper()
	must.Succeed(n.t, json.Unmarshal([]byte(n.api(http.MethodGet, "/v1/reservations?"+query, "").want(n.t, 200, "").body), &page))
	return page
}

func (n *node) audited(event string) (lines string) {
	for record, err := range audit.Backward(n.path("audit")) {
		if must.Get(record, err).Event == event {
			lines += string(record.Line)
		}
	}
	return lines
}

func TestReconcileAtAnotherGateway(t *testing.T) {
	w, b, a, operator := twoGateways(t)
	agent := w.Approve(testworld.Limits(100, 300)).Delegate(testworld.Limits(100, 250))
	ran, never := testworld.Idem("it-did-run-0000001"), testworld.Idem("it-never-ran-00001")
	b.setFate(func() fate { return paidThenDropped })
	a.pay(order{Cents: 100}.sign(agent, ran)).want(t, 500, "processing_error")
	b.setFate(func() fate { return droppedUnpaid })
	a.pay(order{Cents: 99}.sign(agent, never)).want(t, 500, "processing_error")
	arrived, proceed := b.stall()
	answered := make(chan answer)
	go func() { answered <- a.pay(order{Cents: 1}.sign(agent)) }()
	<-arrived

	first := operator.page("state=unknown&limit=1")
	second := operator.page("state=unknown&limit=1&after=" + first.Next)
	if len(first.Reservations) != 1 || len(second.Reservations) != 1 || second.Next != "" || second.Reservations[0].Amount.Value != 99 {
		t.Fatalf("pages: %+v, %+v", first, second)
	}
	ranID, neverID, runningID := first.Reservations[0].ID, second.Reservations[0].ID, operator.page("state=pending").Reservations[0].ID
	contains(t, operator.operate(0, "ledger", "list"), ranID, "unknown", "pending", "0.99 EUR", "water.example", "POST /payments")
	if rows := must.Get(csv.NewReader(strings.NewReader(operator.operate(0, "ledger", "export", "--state", "unknown"))).ReadAll()); len(rows) != 3 || rows[1][0] != ranID || rows[1][7] != "1.00" {
		t.Errorf("export: %q", rows)
	}
	contains(t, operator.api(http.MethodGet, "/metrics", "").body, `procura_open_reservations{state="unknown"} 2`, "procura_ledger_up 1")

	reconcile := func(id, outcome string) answer {
		return operator.api(http.MethodPost, "/v1/reservations/"+id+"/reconcile", `{"outcome":"`+outcome+`","reason":"statement 7"}`)
	}
	reconcile(runningID, "not-executed").want(t, 409, "pending")
	proceed()
	(<-answered).want(t, 200, "")
	contains(t, reconcile(ranID, "executed").want(t, 200, "").body, `"state":"committed"`)
	reconcile(ranID, "executed").want(t, 200, "")
	reconcile(ranID, "not-executed").want(t, 409, "committed")
	reconcile(ranID, "unknown").want(t, 400, "invalid_request")
	reconcile("nonsense", "executed").want(t, 404, "not_found")
	contains(t, operator.operate(0, "ledger", "reconcile", neverID, "--outcome", "not-executed", "--reason", "not booked", "--actor", "night shift"), "released")
	contains(t, operator.audited("reconciliation"), neverID, `"actor":"night shift at 127.0.0.1","reason":"not booked"`, "statement 7")

	a.pay(order{Cents: 100}.sign(agent, ran)).want(t, 409, "already_executed")
	a.pay(order{Cents: 99}.sign(agent, never)).want(t, 200, "")
	operator.write("chain.json", string(agent.JSON()))
	contains(t, operator.operate(0, "ledger", "balance", "--chain", "chain.json"), "3.00 EUR  2.00 EUR  1.00 EUR", "2.50 EUR  2.00 EUR  0.50 EUR")
	contains(t, operator.operate(0, "ledger", "show", ranID), "committed", agent.Mandate.Hash)

	metrics := a.api(http.MethodGet, "/metrics", "").body
	contains(t, metrics, `procura_decisions_total{code="allow",route="POST /payments"} 4`, `procura_outcomes_total{outcome="unknown",route="POST /payments"} 2`)
	if strings.Contains(metrics, "water.example") || strings.Contains(metrics, agent.Mandate.Hash) {
		t.Error("a metric is labelled with a payee or a mandate")
	}
}

func TestRevokeAndEnrolHoldOnEveryGateway(t *testing.T) {
	w, _, a, operator := twoGateways(t)
	limits := testworld.Limits(100, 1000)
	pay := func(agent *testworld.Agent) answer { return a.pay(order{Cents: 1}.sign(agent)) }

	root := w.Approve(limits)
	child := root.Delegate()
	grandchild, sibling := child.Delegate(), root.Delegate()
	operator.operate(0, "revoke", "--mandate", child.Mandate.Hash, "--reason", "lost laptop")
	contains(t, pay(grandchild).want(t, 401, "revoked").body, `"at":1`)
	pay(sibling).want(t, 200, "")
	operator.operate(0, "revoke", "--agent", root.Mandate.AgentThumbprint)
	pay(sibling).want(t, 401, "revoked")
	contains(t, operator.audited("revocation"), child.Mandate.Hash, "lost laptop")

	agent := w.Approve(limits)
	from := func(account string) answer {
		return a.pay(order{Cents: 1}.signAt("/accounts/"+account+"/payments", agent))
	}
	const iban = "DE93999999990000000001"
	from(iban).want(t, 403, "account_not_owned")
	operator.write("chain.json", string(agent.JSON()))
	operator.operate(0, "enrol", "--chain", "chain.json", "--account", "de93 9999 9999 0000 0000 01")
	from(iban).want(t, 200, "")
	from("DE66999999990000000002").want(t, 403, "account_not_owned")
	operator.operate(0, "enrol", "--chain", "chain.json", "--remove")
	from(iban).want(t, 403, "account_not_owned")
	if lines := operator.audited("enrolment"); lines == "" || strings.Contains(lines, iban) {
		t.Errorf("enrolment records: %s", lines)
	}

	principal := must.Get(w.Verifier().Inspect(agent.Chain)).Principal().ID
	operator.operate(0, "revoke", "--principal", principal)
	pay(w.Approve(limits)).want(t, 401, "revoked")
}

func TestAdminRefusesBadRequests(t *testing.T) {
	t.Parallel()
	n := newNode(t, testworld.New(t), "data", newBank(t).URL, "").start()
	for path, status := range map[string]int{"/v1/reservations": 401, "/v1/nonsense": 401, "/healthz": 200, "/readyz": 200, "/metrics": 200} {
		request := must.Get(http.NewRequest(http.MethodGet, n.admin+path, nil))
		request.Header.Set("Authorization", "Bearer wrong")
		if a := send(client, request); a.status != status {
			t.Errorf("%s with a wrong token: %+v", path, a)
		}
	}
	send(client, must.Get(http.NewRequest(http.MethodGet, n.server.URL+"/v1/reservations", nil))).want(t, 404, "no_route")

	hash, stranger := strings.Repeat("A", 43), testworld.New(t).Approve().JSON()
	for _, tc := range []struct {
		path, body string
		status     int
		says       string
	}{
		{"/v1/revocations", `{}`, 400, "exactly one"},
		{"/v1/revocations", fmt.Sprintf(`{"agent_jkt":%q,"mandate_hash":%[1]q}`, hash), 400, "exactly one"},
		{"/v1/revocations", `{"mandate_hash":"86e41cf5-d468"}`, 400, "43 base64url"},
		{"/v1/revocations", `{"mandate_id":"x"}`, 400, "mandate_id"},
		{"/v1/revocations", `{"mandate_hash":7}`, 400, "wrong type"},
		{"/v1/revocations", `[`, 400, "one JSON object"},
		{"/v1/revocations", `{"reason":"` + strings.Repeat("x", 600<<10) + `"}`, 413, "longer than"},
		{"/v1/reservations/x/reconcile", `{"outcome":"executed"}`, 400, "reason"},
		{"/v1/enrolments", `{"accounts":["a"]}`, 400, "chain"},
		{"/v1/enrolments", fmt.Sprintf(`{"chain":%s,"accounts":["a"]}`, stranger), 400, "PID_ISSUER_UNTRUSTED"},
	} {
		if a := n.api(http.MethodPost, tc.path, tc.body); a.status != tc.status || !strings.Contains(a.body, tc.says) {
			t.Errorf("%s %.60s: %+v", tc.path, tc.body, a)
		}
	}
	n.api(http.MethodGet, "/v1/reservations?state=lost", "").want(t, 400, "invalid_request")
	contains(t, n.api(http.MethodGet, "/v1/reservations", "").body, `{"reservations":[]}`)
	n.write("wrong.token", "wrong")
	contains(t, n.operate(1, "ledger", "list", "--token-file", "wrong.token"), "token is missing or wrong")
}
