package policy_test

import (
	"fmt"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/policy"
)

func TestALegalPersonsEMandate(t *testing.T) {
	w := testworld.New(t)
	w.Attest(mandate.Powers{Actions: []string{"*"}})
	w.Wallet.PID.Disclosures = map[string]string{"given_name": w.Wallet.PID.Disclosures["given_name"]}
	agent := w.ApproveEMandate(mandate.SCACredential, named("root-mandate"), testworld.ForCompany, testworld.Limits(100, 300),
		testworld.Constrained(mandate.Constraints{Uses: new(int64(5))}))
	call := must.Get(w.Verifier(w.Extended).Verify(t.Context(), agent.Request(testworld.Pay("water.example", 40))))
	in, person := policy.NewInput(call), call.Grant().Principal().LegalPerson.RepresentativeID

	wantJSON(t, in.Principal, fmt.Sprintf(`{"type":"legal_person","id":%[1]q,"id_basis":"euid","issuer":%[2]q,"trusted_via":"issuer",
		"euid":%[1]q,"legal_name":"Rossi Srl","role":{"code":"director","basis":"legal_representation"},
		"representative":{"id":%[3]q,"id_basis":"holder_key","claims":{"given_name":"Maria"}}}`, testworld.Company, w.Server.URL, person))
	wantJSON(t, in.Root, fmt.Sprintf(`{"type":"eudi_pid","mandate_id":"root-mandate",
		"emandate":{"type":"urn:eudi:sca:emandate:1","credential":"sca","sca_issuer":%q,"sca_holder_binding":"cnf"}}`, w.Server.URL))
	wantJSON(t, in.Constraints, `[{"depth":0,"mandate_id":"root-mandate","uses":5}]`)

	for condition, allowed := range map[string]bool{
		`principal in Plenipo::LegalPerson::"ITRI.12345678901" && context.principal_type == "legal_person"`: true,
		`Plenipo::LegalPerson::"ITRI.12345678901".representative.claims.given_name == "Maria"`:              true,
		`context.emandate.credential == "sca" && context.min_residual == 260`:                               true,
		`context.constraints == ["uses"]`:                true,
		`principal in Plenipo::Person::"` + person + `"`: false,
	} {
		rules := must.Get(policy.ParseCedar("p.cedar", []byte("permit (principal, action, resource) when { "+condition+" };")))
		if err := rules.Allow(t.Context(), call); (err == nil) != allowed {
			t.Errorf("%s: %v", condition, err)
		}
	}
}
