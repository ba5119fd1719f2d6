package verifier_test

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

var anything = mandate.Powers{Actions: []string{"*"}}

// directorsAgent holds an e-mandate that an SCA attestation signed for a company.
func directorsAgent(w *testworld.World, terms ...testworld.Term) *testworld.Agent {
	w.Attest(anything)
	return w.ApproveEMandate(mandate.SCACredential, append(terms, testworld.ForCompany)...)
}

func withArguments(agent *testworld.Agent, call mandate.Call, text string) verifier.Request {
	arguments := must.Get(binding.ReadTool([]byte(text)))
	call.ArgsHash = arguments.Hash()
	request := agent.Request(call)
	request.Arguments = arguments
	return request
}

func TestGrantOfALegalPerson(t *testing.T) {
	w := newWorld(t)
	v, agent := w.Verifier(w.Extended), directorsAgent(w).DelegateSDJWT()
	person := must.Get(v.Inspect(w.Approve().Chain)).Principal()
	grant := must.Get(v.Verify(t.Context(), agent.Request(bill))).Grant()
	p, b := grant.Principal(), grant.RootBinding()
	want := verifier.LegalPerson{
		EUID: testworld.Company, Name: "Rossi Srl", Role: mandate.Role{Code: "director", Basis: mandate.LegalRepresentation},
		RepresentativeID: person.ID, RepresentativeBasis: person.Basis, Register: w.Server.URL, TrustedVia: "issuer", HolderBinding: "cnf",
	}
	if p.ID != testworld.Company || p.Basis != "euid" || *p.LegalPerson != want {
		t.Errorf("the principal is %+v for %+v", p, p.LegalPerson)
	}
	if number, ok := p.Claim("personal_administrative_number"); ok {
		t.Errorf("the company is known by its director's number, %s, and so owns her accounts", number)
	}
	if b.Type != mandate.EMandateType || b.Credential != "sca" || b.SCAIssuer != w.Server.URL || b.HolderBinding != "cnf" || len(b.AuthenticationCode) < 16 {
		t.Errorf("the binding is %+v", b)
	}
	// The authentication code is no nonce.
	expect(t, v, agent.Request(bill), allow)

	strict := w.Verifier(w.Extended, func(c *verifier.Config) { c.RequiredClaims = []string{"legal_person_id"} })
	expect(t, strict, agent.Request(bill), "ROOT_INVALID at 0")
}

func TestCachedAttestationsAreJudgedOnEveryCall(t *testing.T) {
	revoke := func(credential func(*identity.Wallet) identity.Credential) func(*testworld.World, *verifier.Verifier) {
		return func(w *testworld.World, _ *verifier.Verifier) {
			must.Get(0, w.Provider.Revoke(credential(w.Wallet)))
			w.Advance(testworld.StatusLapse)
		}
	}
	ban := func(id func(*testworld.World, *verifier.Verifier) string) func(*testworld.World, *verifier.Verifier) {
		return func(w *testworld.World, v *verifier.Verifier) {
			must.Get(0, v.Ledger().Revoke(t.Context(), ledger.Revocation{PrincipalID: id(w, v)}, ledger.Note{}))
		}
	}
	for name, c := range map[string]struct {
		change func(*testworld.World, *verifier.Verifier)
		want   string
	}{
		"role revoked":   {revoke(func(w *identity.Wallet) identity.Credential { return w.Role }), "ATTESTATION_REVOKED at 0"},
		"SCA revoked":    {revoke(func(w *identity.Wallet) identity.Credential { return w.SCA }), "ATTESTATION_REVOKED at 0"},
		"PID revoked":    {revoke(func(w *identity.Wallet) identity.Credential { return w.PID }), "PID_REVOKED at 0"},
		"company banned": {ban(func(*testworld.World, *verifier.Verifier) string { return testworld.Company }), "REVOKED at 0"},
		"director banned": {ban(func(w *testworld.World, v *verifier.Verifier) string {
			return must.Get(v.Inspect(w.Approve().Chain)).Principal().ID
		}), "REVOKED at 0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			v, agent := w.Verifier(w.Extended), directorsAgent(w)
			expect(t, v, agent.Request(bill), allow)
			c.change(w, v)
			fetches, forged := w.Fetches.Load(), agent.Request(bill)
			forged.Invocation = w.Approve().Sign(bill)
			if expect(t, v, forged, "INVOCATION_SIGNATURE_INVALID"); w.Fetches.Load() != fetches || !v.Cached(forged) {
				t.Error("a forged call caused a fetch, or the chain was not cached")
			}
			expect(t, v, agent.Request(bill), c.want)
		})
	}
}

// draftExtensions trusts the attestations of forge's drafts.
func draftExtensions(t *testing.T) func(*verifier.Config) {
	issuers := func(name, vct string) *trust.Issuers {
		return must.Get(trust.NewIssuers([]trust.Source{{Issuer: name, Key: forge.Key(name).Public(), VCT: []string{vct}, WithoutStatus: true}}, trust.Options{}))
	}
	x := verifier.Extensions{
		EMandate:    &verifier.EMandates{SCA: issuers(forge.Bank, forge.SCAType)},
		LegalPerson: &verifier.LegalPersons{Registers: issuers(forge.Register, mandate.RepresentationType)},
	}
	t.Cleanup(x.Close)
	return func(c *verifier.Config) { c.Extensions = x }
}

func TestCachedAttestationsLapse(t *testing.T) {
	for name, edit := range map[string]func(*forge.Draft){
		"the SCA attestation expires, with skew": func(d *forge.Draft) {
			d.AsEMandate("sca")
			d.Attestations["sca"].Credential.Claims["exp"] = forge.Now - 30
		},
		"the role ends": func(d *forge.Draft) {
			d.ForCompany()
			d.Mandates[0]["exp"] = forge.Now + 30
			d.Attestations["representation"].Credential.Claims.Set("role.valid_until", forge.Now+30)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			v := w.Verifier(trusting(t, draftIssuer), draftExtensions(t))
			w.Advance(29 * time.Second)
			expect(t, v, drafted(edit), allow)
			w.Advance(time.Second)
			expect(t, v, drafted(edit), "ATTESTATION_INVALID at 0")
		})
	}
}

func TestAttestationListSignedByAnotherKey(t *testing.T) {
	w := newWorld(t)
	impostor := must.Get(identity.NewProvider(identity.ProviderConfig{Issuer: w.Server.URL, Now: w.Now}))
	must.Get(0, impostor.IssueSCA(w.Wallet))
	source := trust.Source{Issuer: impostor.Issuer(), Key: impostor.PublicKey(), VCT: []string{identity.SCAType}}
	banks := must.Get(trust.NewIssuers([]trust.Source{source}, trust.Options{Client: w.Server.Client(), Now: w.Now}))
	defer banks.Close()
	v := w.Verifier(func(c *verifier.Config) { c.Extensions.EMandate = &verifier.EMandates{SCA: banks} })
	expect(t, v, w.ApproveEMandate(mandate.SCACredential).Request(bill), "ATTESTATION_REVOKED at 0")
}

func TestConstraintsSeeOnlyTheSignedArguments(t *testing.T) {
	w := newWorld(t)
	agent := w.Approve(testworld.Constrained(mandate.Constraints{Arguments: []mandate.ArgumentRule{{At: "/n", Max: []byte("5")}}}))
	v, request := w.Verifier(w.Extended), withArguments(agent, bill, `{"n":9}`)
	request.Arguments = must.Get(binding.ReadTool([]byte(`{"n":1}`)))
	expect(t, v, request, "ARGUMENT_NOT_PERMITTED at 0")
	expect(t, v, withArguments(agent, bill, `{"n":1}`), allow)
}

// Each call of a child is put first to one ledger, and then, if it is allowed, to
// another as a call of each ancestor, who must have room for it too.
func TestWhatAChildAllowsItsParentAllows(t *testing.T) {
	w, r := newWorld(t), rand.New(rand.NewPCG(8, 1))
	audiences := []string{testworld.Audience, "https://b.example"}
	constrain := func(m *mandate.Mandate) {
		var c mandate.Constraints
		for range 1 + r.IntN(2) {
			switch per := []mandate.Per{mandate.Day, mandate.Week, mandate.Month, mandate.Year}[r.IntN(4)]; r.IntN(7) {
			case 0:
				c.Audiences = audiences[:1+r.IntN(2)]
			case 1:
				c.Uses = new(r.Int64N(8))
			case 2:
				c.Periods = []mandate.Period{{Per: per, Total: new(r.Int64N(200))}}
			case 3:
				c.Periods = []mandate.Period{{Per: per, Uses: new(r.Int64N(4))}}
			case 4:
				c.Arguments = append(c.Arguments, mandate.ArgumentRule{At: "/n", Max: fmt.Append(nil, 3+r.IntN(7))})
			case 5:
				c.Arguments = append(c.Arguments, mandate.ArgumentRule{At: "/path", Prefix: new([]string{"/a", "/a/b"}[r.IntN(2)])})
			default:
				c.Arguments = append(c.Arguments, mandate.ArgumentRule{At: "/n", In: []jsontext.Value{[]byte("1"), []byte("2"), []byte("3")}})
			}
		}
		m.Constraints = &c
	}
	verifiers := []*verifier.Verifier{w.Verifier(w.Extended), w.Verifier(w.Extended), w.Verifier(w.Extended)}
	decisions := map[mandate.Code]int{}
	for range 40 {
		root := w.Approve(capped(1000), constrain, func(m *mandate.Mandate) { m.Status = nil })
		child := root.DelegateSDJWT(constrain)
		agents := []*testworld.Agent{root, child, child.Delegate()}
		for range 12 {
			w.Advance(time.Duration(r.IntN(10)) * time.Hour)
			call, audience := testworld.Pay("water.example", r.Int64N(80)), audiences[r.IntN(8)/7]
			arguments := must.Get(binding.ReadTool(fmt.Appendf(nil, `{"n":%d,"path":%q}`, r.IntN(6), []string{"/a/b/c", "/a/b", "/a/x", "/ab"}[r.IntN(4)])))
			call.ArgsHash = arguments.Hash()
			for depth, agent := range slices.Backward(agents) {
				request := agent.Request(call, func(inv *mandate.Invocation) { inv.Audience = audience })
				request.Audience, request.Arguments = audience, arguments
				_, err := verifiers[depth].Verify(t.Context(), request)
				if refusal, refused := errors.AsType[*mandate.Refusal](err); refused && depth == len(agents)-1 {
					decisions[refusal.Code]++
					break
				} else if refused {
					t.Fatalf("depth %d refuses what its descendant was allowed: %v", depth, err)
				}
				decisions[allow]++
			}
		}
	}
	for _, code := range []mandate.Code{allow, mandate.AudienceMismatch, mandate.LimitUses, mandate.LimitPeriod, mandate.ArgumentNotPermitted} {
		if decisions[code] == 0 {
			t.Errorf("no call got %s: %v", code, decisions)
		}
	}
}

// BenchmarkExtensions alternates calls on two cached chains of one delegation, a
// plain one and one that uses every extension. x-plain is the ratio of their
// median times.
func BenchmarkExtensions(b *testing.B) {
	w := newWorld(b)
	v, plenty := w.Verifier(w.Extended), new(int64(1<<50))
	agents := []*testworld.Agent{w.Approve(capped(*plenty)).Delegate(), directorsAgent(w, capped(*plenty), testworld.Constrained(mandate.Constraints{
		Audiences: []string{testworld.Audience}, Uses: plenty, Periods: []mandate.Period{{Per: mandate.Month, Total: plenty}},
		Arguments: []mandate.ArgumentRule{{At: "/iban", In: []jsontext.Value{[]byte(`"DE66999999990000000002"`)}}},
	})).DelegateSDJWT()}
	headers := []string{agents[0].Header(), agents[1].Header()}
	requests := make([]verifier.Request, 2*(1+b.N))
	for i := range requests {
		requests[i] = withArguments(agents[i%2], bill, `{"iban":"DE66999999990000000002"}`)
		requests[i].Chain, requests[i].ChainHeader = nil, headers[i%2]
	}
	must.Get(v.Verify(b.Context(), requests[0]))
	must.Get(v.Verify(b.Context(), requests[1]))

	var times [2][]time.Duration
	b.ResetTimer()
	for i, request := range requests[2:] {
		// A server reads the header anew for each request.
		request.ChainHeader = strings.Clone(request.ChainHeader)
		start := time.Now()
		must.Get(v.Verify(b.Context(), request))
		times[i%2] = append(times[i%2], time.Since(start))
	}
	median := func(d []time.Duration) float64 { return float64(slices.Sorted(slices.Values(d))[len(d)/2]) }
	b.ReportMetric(median(times[1]), "ns/op")
	b.ReportMetric(median(times[1])/median(times[0]), "x-plain")
}
