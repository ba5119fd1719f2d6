package verifier_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

func TestRevokedMandateStopsPaymentsWithinFiveSeconds(t *testing.T) {
	w := newWorld(t)
	root, v := w.Approve(), w.Verifier()
	child, sibling := root.Delegate(), root.Delegate()
	grandchild := child.Delegate()
	expect(t, v, grandchild.Request(bill), allow)

	child.Revoke()
	w.Advance(5 * time.Second)
	expect(t, v, grandchild.Request(bill), "REVOKED at 1")
	expect(t, v, sibling.Request(bill), allow)

	root.Revoke()
	w.Advance(60 * time.Second)
	expect(t, v, grandchild.Request(testworld.Read()), "REVOKED at 0")
}

func TestSuspensionCanBeLifted(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	for i, state := range []identity.State{identity.Suspended, identity.Valid} {
		if err := w.Mandates.Set(agent.Mandate.Status, state); err != nil {
			t.Fatal(err)
		}
		w.Advance(testworld.StatusLapse)
		expect(t, v, agent.Request(bill), []string{"REVOKED at 0", allow}[i])
	}
}

func TestRevokedPIDStopsEveryMandateOfIt(t *testing.T) {
	w := newWorld(t)
	first, second, v := w.Approve(), w.Approve().Delegate(), w.Verifier()
	expect(t, v, first.Request(bill), allow)
	w.RevokePID()
	second.Revoke()
	w.Advance(60 * time.Second)
	expect(t, v, first.Request(bill), "PID_REVOKED at 0")
	expect(t, v, second.Request(bill), "PID_REVOKED at 0")
	if err := v.CheckPID(t.Context(), must.Get(v.Inspect(first.Chain))); !errors.Is(err, mandate.PIDRevoked) {
		t.Errorf("CheckPID: %v", err)
	}
	w.Wallet = w.NewWallet(testworld.Maria)
	expect(t, v, w.Approve().Request(bill), allow)
}

func TestWaiverDoesNotExcuseAPIDThatHasAStatus(t *testing.T) {
	w := newWorld(t)
	source := trust.Source{Issuer: w.Provider.Issuer(), Key: w.Provider.PublicKey(), WithoutStatus: true}
	issuers := must.Get(trust.NewIssuers([]trust.Source{source}, trust.Options{Client: w.Server.Client(), Now: w.Now, DefaultVCT: []string{verifier.PIDType}}))
	defer issuers.Close()
	w.RevokePID()
	expect(t, w.Verifier(func(c *verifier.Config) { c.Issuers = issuers }), w.Approve().Request(bill), "PID_REVOKED at 0")
}

func TestStaleListIsNoFallback(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(func(m *mandate.Mandate) { m.Status = nil }).Delegate(), w.Verifier()
	expect(t, v, agent.Request(bill), allow)
	w.Outage.Store(true)
	w.Advance(5 * time.Second)
	expect(t, v, agent.Request(testworld.Read()), allow)
	expect(t, v, agent.Request(bill), "STATUS_UNAVAILABLE at 1")
	w.Advance(55 * time.Second)
	expect(t, v, agent.Request(testworld.Read()), "STATUS_UNAVAILABLE at 0")
	w.Outage.Store(false)
	w.Advance(testworld.StatusLapse)
	expect(t, v, agent.Request(bill), allow)
}

func TestStatusThatCannotBeTrusted(t *testing.T) {
	w := newWorld(t)
	other := testworld.New(t)
	root, v := w.Approve(), w.Verifier()
	for _, entry := range []mandate.StatusEntry{
		{URI: other.Server.URL + "/status/mandates"},
		{URI: w.Provider.StatusURI()}, // Cached by now, but for the PID's signer.
		{URI: root.Mandate.Status.List.URI, Index: 1 << 40},
	} {
		child := root.Delegate(func(m *mandate.Mandate) { m.Status = &mandate.Status{List: entry} })
		expect(t, v, child.Request(bill), "STATUS_UNTRUSTED at 1")
	}
	if other.Fetches.Load() != 0 {
		t.Error("an unlisted origin was asked for a list")
	}
}

func TestLocalRevocationMatchesAnywhereInAChain(t *testing.T) {
	w := newWorld(t)
	child := w.Approve().Delegate()
	leaf := child.Delegate()
	principal := must.Get(w.Verifier().Inspect(leaf.Chain)).Principal().ID
	for _, revocation := range []ledger.Revocation{
		{MandateHash: child.Mandate.Hash}, {AgentThumbprint: child.Mandate.AgentThumbprint}, {PrincipalID: principal},
	} {
		v := w.Verifier()
		expect(t, v, leaf.Request(bill), allow)
		if err := v.Ledger().Revoke(t.Context(), revocation, ledger.Note{Reason: "test"}); err != nil {
			t.Fatal(err)
		}
		if got := decide(v, leaf.Request(testworld.Read())); !strings.HasPrefix(got, "REVOKED") {
			t.Errorf("%+v: %s", revocation, got)
		}
	}
}

// Extra members in a JWK, or another spelling of a coordinate, are the same key.
func TestRevokedAgentKeyCannotBeRespelled(t *testing.T) {
	v, jwk := newWorld(t).Verifier(trusting(t, draftIssuer)), forge.JWK(forge.Key("agent 0"))
	if err := v.Ledger().Revoke(t.Context(), ledger.Revocation{AgentThumbprint: forge.Hash(jwk)}, ledger.Note{Reason: "test"}); err != nil {
		t.Fatal(err)
	}
	x := []byte(jwk["x"].(string))
	x[len(x)-1]++ // The last character has two spare bits.
	for name, value := range map[string]string{"kid": "1", "x": string(x)} {
		got := decide(v, drafted(func(d *forge.Draft) { d.Leaf().Set("agent.jwk."+name, value) }))
		if !strings.HasPrefix(got, "REVOKED") && got != "INVOCATION_SIGNATURE_INVALID" {
			t.Errorf("with %s: %s", name, got)
		}
	}
}
