package platform_test

import (
	"strings"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/wallet/api"
)

func extended(f *fixture) {
	f.Attest(mandate.Powers{Actions: []string{"payments.*"}})
	f.config.Wallet.Verifier = f.Verifier(f.Extended, func(c *verifier.Config) {
		c.Extensions.EMandate.IdentityClaims = []string{"family_name", "birthdate"}
		c.Extensions.LegalPerson.IdentityClaims = []string{"birthdate"}
	})
}

func asEMandate(credential string) func(*agent.Request) {
	return func(r *agent.Request) { r.EMandate = credential }
}

func forCompany(r *agent.Request) {
	r.Principal = &mandate.Principal{Type: mandate.LegalPerson, EUID: testworld.Company}
}

func singleUse(r *agent.Request) { r.Constraints = &mandate.Constraints{Uses: new(int64(1))} }

func TestEveryExtensionAtOnce(t *testing.T) {
	f := newFixture(t, extended)
	ticket := f.ask(asEMandate("sca"), forCompany, singleUse)
	object := string(must.Get(jws.Parse(f.get(requestURI(ticket)).body)).Payload)
	for _, want := range []string{
		`"claims":[{"path":["given_name"]},{"path":["family_name"]},{"path":["birthdate"]}]`,
		`{"id":"sca","format":"dc+sd-jwt","meta":{"vct_values":["urn:procura:test:sca:1"]},"claims":[{"path":["family_name"]},{"path":["birthdate"]}]}`,
		`{"id":"representation","format":"dc+sd-jwt","meta":{"vct_values":["urn:plenipo:representation:1"]},"claims":[{"path":["legal_person_id"]},` +
			`{"path":["legal_person_name"]},{"path":["role"]},{"path":["powers"]},{"path":["representative","birthdate"]}]}`,
	} {
		if !strings.Contains(object, want) {
			t.Errorf("%s lacks %s", object, want)
		}
	}
	if page := f.get(ticket.Page).body; !strings.Contains(page, "at most 1 call") || !strings.Contains(page, testworld.Company) {
		t.Errorf("the page is %s", page)
	}
	if shown := f.open(ticket).Terms(); !strings.HasPrefix(shown[0].Text, "On behalf of legal person "+testworld.Company) {
		t.Errorf("the wallet shows %v", shown)
	}
	f.approve(ticket)
	grant := must.Get(f.Verifier(f.Extended).Inspect(*f.expect(ticket, api.Approved).Chain))
	if grant.RootBinding().Credential != "sca" || grant.Principal().ID != testworld.Company || *grant.Root().Constraints.Uses != 1 {
		t.Errorf("the grant is %+v", grant)
	}
}

func TestNobodyIsAskedForWhatWouldBeRefused(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		edit       func(*agent.Request)
		code, want string
	}{
		{asEMandate("pid"), "root_policy", "does not accept e-mandates"},
		{asEMandate("card"), "malformed", "emandate must be pid or sca"},
		{forCompany, "root_policy", "on behalf of a legal person"},
		{singleUse, "malformed", "does not enforce"},
	} {
		request := must.Get(agent.Request{Actions: []string{"a"}}.For(f.agentKey.Public()))
		c.edit(&request)
		_, err := f.agents.Request(t.Context(), request)
		if f.refused(err, 400, c.code); !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	if writes := f.store.written(); len(writes) > 0 {
		t.Errorf("refused requests wrote %v", writes)
	}
}

func TestAnswersWithBadAttestations(t *testing.T) {
	f := newFixture(t, extended)
	_, err := f.open(f.ask(forCompany, func(r *agent.Request) { r.Actions = []string{"*"} })).Approve(t.Context())
	f.refused(err, 400, "role_exceeded")

	must.Get(0, f.Provider.Revoke(f.Wallet.SCA))
	f.Advance(testworld.StatusLapse)
	ticket := f.ask(asEMandate("sca"))
	_, err = f.open(ticket).Approve(t.Context())
	f.refused(err, 400, "attestation_revoked")
	f.expect(ticket, api.Pending)

	ticket = f.ask(asEMandate("pid"))
	f.approve(ticket)
	f.expect(ticket, api.Approved)
}
