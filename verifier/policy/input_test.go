package policy_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/policy"
)

func named(id string) testworld.Term { return func(m *mandate.Mandate) { m.ID = id } }

// delegatedPayment returns a sub-agent's second payment, on a Sunday evening in
// UTC, and what turns its random parts into names.
func delegatedPayment(t *testing.T) (*verifier.Verified, *strings.Replacer) {
	w := testworld.New(t)
	now := time.Now().UTC().Truncate(24 * time.Hour)
	now = now.AddDate(0, 0, 7-int(now.Weekday())).Add(23*time.Hour + 30*time.Minute)
	w.Set(now.In(time.FixedZone("east", 2*60*60)))
	root := w.Approve(named("root-mandate-0001"), testworld.Limits(150_00, 300_00))
	leaf := root.Delegate(named("leaf-mandate-0001"), testworld.Limits(50_00, 100_00), testworld.Actions("payments.*"), testworld.Payees("water.example"),
		func(m *mandate.Mandate) { m.Expires = now.Unix() + 3600 })
	v := w.Verifier()
	must.Get(v.Verify(t.Context(), root.Request(testworld.Pay("gas.example", 10_00))))
	request := leaf.Request(testworld.Pay("water.example", 42_50))
	request.Method, request.Path = "POST", "/payments"
	call := must.Get(v.Verify(t.Context(), request))

	claims := must.Get(jsontree.Parse(must.Get(b64.Decode(strings.Split(request.Invocation, ".")[1]))))
	return call, strings.NewReplacer(
		"$PERSON", call.Grant().Principal().ID, "$ISSUER", w.Server.URL, "$CLAIMS", string(call.Grant().Principal().Claims),
		"$ROOT_JKT", root.Mandate.AgentThumbprint, "$JKT", leaf.Mandate.AgentThumbprint,
		"$NONCE", call.Invocation().Nonce, "$ARGS", b64.Hash("{}"), "$OPERATION", b64.Hash(must.Get(claims.Canonical())),
		"$NOW", fmt.Sprint(now.Unix()), "$DAY", now.Format(time.DateOnly), "$HOUR_ON", fmt.Sprint(now.Unix()+3600), "$WEEK_ON", fmt.Sprint(root.Mandate.Expires))
}

func wantJSON[T any](t *testing.T, value T, want string) {
	t.Helper()
	a, b := jsontext.Value(must.Get(json.Marshal(value))), jsontext.Value(want)
	if a.Canonicalize() != nil || b.Canonicalize() != nil || string(a) != string(b) {
		t.Errorf("got\n%s\nwant\n%s", a, b)
	}
}

func TestInputIsTheProfiles(t *testing.T) {
	call, names := delegatedPayment(t)
	wantJSON(t, policy.NewInput(call), names.Replace(`{
		"plenipo": "1",
		"root": {"type": "eudi_pid", "mandate_id": "root-mandate-0001"},
		"chain": {"depth": 1, "mandate_ids": ["root-mandate-0001", "leaf-mandate-0001"], "exp": $HOUR_ON},
		"agent": {"jkt": "$JKT", "root_jkt": "$ROOT_JKT"},
		"principal": {"type": "natural_person", "id": "$PERSON", "id_basis": "claim:personal_administrative_number",
			"issuer": "$ISSUER", "trusted_via": "issuer", "claims": $CLAIMS},
		"action": "payments.transfer", "counterparty": "water.example", "amount": {"value": 4250, "currency": "EUR"},
		"request": {"method": "POST", "path": "/payments"},
		"limits": [
			{"depth": 0, "mandate_id": "root-mandate-0001", "currency": "EUR", "per_operation": 15000, "total": 30000, "spent": 5250, "residual": 24750},
			{"depth": 1, "mandate_id": "leaf-mandate-0001", "currency": "EUR", "per_operation": 5000, "total": 10000, "spent": 4250, "residual": 5750}],
		"invocation": {"aud": "https://bank.example", "iat": $NOW, "nonce": "$NONCE", "args_hash": "$ARGS"},
		"time": {"epoch": $NOW, "iso": "$DAYT23:30:00.000Z", "time_zone": "UTC", "local_hour": 23, "weekday": 7}}`))
}

func TestWhatACallLacksIsNull(t *testing.T) {
	w := testworld.New(t)
	call := must.Get(w.Verifier().Verify(t.Context(), w.Approve().Request(testworld.Read())))
	if text := string(must.Get(json.Marshal(policy.NewInput(call)))); !strings.Contains(text, `"counterparty":null,"amount":null,"request":null,"limits":[]`) {
		t.Error(text)
	}
}

func TestCedarRequestIsTheProfiles(t *testing.T) {
	call, names := delegatedPayment(t)
	uids := strings.NewReplacer(
		"PERSON_", `{"type": "Plenipo::Person", "id": "$PERSON"}`, "AGENT_", `{"type": "Plenipo::Agent", "id": "$JKT"}`,
		"ROOT_", `{"type": "Plenipo::Mandate", "id": "root-mandate-0001"}`, "LEAF_", `{"type": "Plenipo::Mandate", "id": "leaf-mandate-0001"}`,
		"TREE_", `{"type": "Plenipo::Action", "id": "payments"}`, "ACTION_", `{"type": "Plenipo::Action", "id": "payments.transfer"}`,
		"PAYEE_", `{"type": "Plenipo::Counterparty", "id": "water.example"}`, "CALL_", `{"type": "Plenipo::Operation", "id": "$OPERATION"}`)
	wantJSON(t, must.Get(policy.NewCedarRequest(call)), names.Replace(uids.Replace(`{
		"principal": AGENT_, "action": ACTION_, "resource": CALL_,
		"context": {"depth": 1, "chain_length": 2, "root_type": "eudi_pid", "principal_type": "natural_person", "pid_trusted_via": "issuer",
			"time": $NOW, "local_hour": 23, "weekday": 7, "chain_exp": $HOUR_ON, "amount": 4250, "currency": "EUR", "min_residual": 5750,
			"request": {"method": "POST", "path": "/payments"}},
		"entities": [
			{"uid": PERSON_, "parents": [], "tags": {}, "attrs":
				{"id_basis": "claim:personal_administrative_number", "issuer": "$ISSUER", "trusted_via": "issuer", "claims": $CLAIMS}},
			{"uid": ROOT_, "parents": [PERSON_], "tags": {}, "attrs": {"depth": 0, "actions": ["*"], "nbf": $NOW, "exp": $WEEK_ON,
				"currency": "EUR", "per_operation": 15000, "total": 30000, "spent": 5250, "residual": 24750}},
			{"uid": LEAF_, "parents": [ROOT_], "tags": {}, "attrs": {"depth": 1, "actions": ["payments.*"], "nbf": $NOW, "exp": $HOUR_ON,
				"counterparties": ["water.example"], "currency": "EUR", "per_operation": 5000, "total": 10000, "spent": 4250, "residual": 5750}},
			{"uid": AGENT_, "parents": [LEAF_, PERSON_], "tags": {}, "attrs": {"depth": 1, "mandate": {"__entity": LEAF_}}},
			{"uid": TREE_, "parents": [], "tags": {}, "attrs": {}},
			{"uid": ACTION_, "parents": [TREE_], "tags": {}, "attrs": {}},
			{"uid": PAYEE_, "parents": [], "tags": {}, "attrs": {"host": "water.example"}},
			{"uid": CALL_, "parents": [PAYEE_], "tags": {}, "attrs": {"amount": 4250, "currency": "EUR", "counterparty": "water.example"}}]}`)))
}
