package mandate_test

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

const workedExample = `{"actions":["bills.pay"],"agent":{"jwk":{"crv":"P-256","kty":"EC","x":"xl38CiC9sxu6ffIzXujKIP1SMcrAo-eGpHghtxgJQ2Q",` +
	`"y":"1Efg-EP7PaMT2OLb92KE7KoHXkjMSDGNp68oggG-RQM"}},"counterparties":["gas.example"],"exp":1800086400,"id":"example-01",` +
	`"limits":{"currency":"EUR","per_operation":4250,"total":90000},"nbf":1800000000,"v":"0.1"}`

func TestEMandateWorkedExample(t *testing.T) {
	m := must.Get(mandate.Parse([]byte(workedExample), 0))
	root := must.Get(mandate.EMandate{}.Root(&m.Mandate))
	if m.Hash != "TCnv0MUXdjPNjkaT8l_UkRbhsUz-Lax2N14RzobDnBQ" || b64.Hash(root.TransactionData) != "NyjQH5mVcM7a50YoUlO6kZbfJ7WDdETAPYz9tZ5AhNg" {
		t.Errorf("the mandate's hash is %s, and the transaction data %s", m.Hash, must.Get(b64.Decode(root.TransactionData)))
	}
	credential, purpose, err := mandate.ShownEMandate(root.TransactionData)
	if err != nil || credential != "sca" || !strings.Contains(purpose, "Limits: 42.50 EUR per operation, 900.00 EUR in total.") {
		t.Errorf("a wallet would sign with %q and show %q (%v)", credential, purpose, err)
	}
}

func TestEMandatePurpose(t *testing.T) {
	for want, changes := range map[string]object{
		"Mandate for an AI agent. Actions: payments.transfer, accounts.read. Counterparties: b.example, A.example. Limits: 0.05 EUR per operation. " +
			"Valid from 2026-12-31T23:00:00Z to 2027-01-31T00:00:00Z. Sub-delegation: up to 5 levels.$": {
			"counterparties": list{"b.example", "A.example"}, "limits": object{"currency": "EUR", "per_operation": 5},
		},
		"Counterparties: any. Limits: none.":            {"counterparties": forge.Omit, "limits": forge.Omit},
		"Limits: 500 JPY in total.":                     {"limits": object{"currency": "JPY", "total": 500}},
		"Sub-delegation: not allowed.$":                 {"delegation": forge.Omit, "purpose": ""},
		"Sub-delegation: up to 1 level. Purpose: Gas$":  {"delegation.max_depth": 1, "purpose": "Gas"},
		"^On behalf of legal person DE1.X. Mandate":     {"principal": object{"type": "legal_person", "euid": "DE1.X"}},
		"^On behalf of legal person DE1.X as cfo. Mand": {"principal": object{"type": "legal_person", "euid": "DE1.X", "role": "cfo"}},
	} {
		if got := "^" + received(changes).EMandatePurpose() + "$"; !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}

func TestEMandateDecimalsAreTheProfiles(t *testing.T) {
	want := map[string]int{}
	for decimals, codes := range map[int]string{
		0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF", 3: "BHD IQD JOD KWD LYD OMR TND", 4: "CLF UYW",
	} {
		for code := range strings.FieldsSeq(codes) {
			want[code] = decimals - 2
		}
	}
	for n := range rune(26 * 26 * 26) {
		code := string([]rune{'A' + n/676, 'A' + n/26%26, 'A' + n%26})
		if got, _ := mandate.Decimals(code); got != 2+want[code] {
			t.Errorf("%s has %d decimals, want %d", code, got, 2+want[code])
		}
	}
}

func TestEMandatePayment(t *testing.T) {
	for _, c := range []struct {
		changes     object
		payee, want string
	}{
		{nil, "", "none"},
		{object{"counterparties": list{"gas.example"}, "limits": forge.Omit}, "", "none"},
		{object{"counterparties": list{"*.Gas.example"}}, "", `"payee":{"id":"*.gas.example","name":"*.gas.example"}`},
		{object{"limits": object{"currency": "KWD", "total": 15010}}, "*.example", `"amount":15.01,`},
		{object{"limits.total": forge.Omit}, "*.example", `"mit_options":{"amount_variable":true,"max_amount":150}`},
		{nil, "water.example", "DISPLAY_MISMATCH"},
		{object{"id": strings.Repeat("a", 37)}, "", "MALFORMED at depth 0: payload.transaction_id"},
		{object{"actions": list{strings.Repeat("a", 1000)}}, "", "MALFORMED at depth 0: payload.purpose"},
	} {
		got := "none"
		if root, err := (mandate.EMandate{Payee: c.payee}).Root(&received(c.changes).Mandate); err != nil {
			got = err.Error()
		} else if n := must.Get(jsontree.Parse(must.Get(b64.Decode(root.TransactionData)))).Get("payload").Get("payment_payload"); n != nil {
			got = string(n.Append(nil))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v for %q: got %s, want %s", c.changes, c.payee, got, c.want)
		}
	}
}

// Whatever payload is accepted, the person was shown the profile's words for the mandate.
func FuzzEMandate(f *testing.F) {
	m := must.Get(mandate.Parse([]byte(workedExample), 0))
	f.Add(must.Get(b64.Decode(must.Get(mandate.EMandate{}.Root(&m.Mandate)).TransactionData)))
	f.Fuzz(func(t *testing.T, text []byte) {
		root := mandate.Root{TransactionData: b64.Encode(text), Mandate: []byte(workedExample)}
		_, shown, _ := mandate.ShownEMandate(root.TransactionData)
		_, err := mandate.Extensions{EMandate: new(mandate.EMandatePolicy)}.Approval(root)
		if err == nil && shown != m.EMandatePurpose() {
			t.Fatalf("accepted with the words %q", shown)
		}
	})
}

func FuzzRepresentation(f *testing.F) {
	f.Add([]byte(`{"legal_person_id":"DE1.X","role":{"code":"cfo","basis":"power_of_attorney","valid_until":5},` +
		`"powers":{"actions":["a.*"],"counterparties":["*.example"],"limits":{"currency":"EUR","total":1},"max_delegation_depth":0}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := mandate.ParseRepresentation(text)
		if err != nil {
			return
		}
		written := must.Get(json.Marshal(r))
		if again, err := mandate.ParseRepresentation(written); err != nil || string(must.Get(json.Marshal(again))) != string(written) {
			t.Fatalf("%s was written as %s: %v", text, written, err)
		}
	})
}
