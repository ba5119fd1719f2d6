package verifier_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// inauthentic returns what someone who has seen an agent's calls can send, keyed
// by the refusal that it must get.
func inauthentic(agent *testworld.Agent) map[string]verifier.Request {
	thief := *agent
	thief.Key = forge.Key("thief")
	return map[string]verifier.Request{
		"INVOCATION_SIGNATURE_INVALID": thief.Request(bill),
		"INVOCATION_MANDATE_MISMATCH":  agent.Request(bill, func(inv *mandate.Invocation) { inv.ChainHash = "other" }),
		"AUDIENCE_MISMATCH":            agent.Request(bill, func(inv *mandate.Invocation) { inv.Audience = "https://other.example" }),
		"INVOCATION_STALE":             agent.Request(bill, func(inv *mandate.Invocation) { inv.IssuedAt -= 121 }),
	}
}

// spellings returns the 32 forms in which one signed invocation is valid.
func spellings(request verifier.Request) (all []verifier.Request) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	for _, signed := range []string{request.Invocation, forge.HighS(request.Invocation)} {
		last := len(signed) - 1
		for _, spare := range alphabet[strings.IndexByte(alphabet, signed[last]):][:16] {
			request.Invocation = signed[:last] + string(spare)
			all = append(all, request)
		}
	}
	return all
}

type endOfTest struct{}

func (endOfTest) EventName() string { return "end-of-test" }

// written returns the whole audit log, with the verifier's last count in it.
func (b *books) written(v *verifier.Verifier) (text string) {
	v.Close()
	must.Get(b.log.Commit(endOfTest{}))
	for _, name := range must.Get(filepath.Glob(filepath.Join(b.log.Dir(), "*"))) {
		text += string(must.Get(os.ReadFile(name)))
	}
	return text
}

func TestNoFetchAndNoWriteWithoutAValidInvocation(t *testing.T) {
	w := newWorld(t)
	b := newBooks(t, w)
	agent, v := w.Approve().Delegate(), w.Verifier(b.use, func(c *verifier.Config) { c.Rate = 1 })
	for want, request := range inauthentic(agent) {
		request.Payee = func(context.Context) (string, error) { return "", errors.New("the payee was looked up") }
		for range 25 {
			expect(t, v, request, want)
		}
	}
	if fetches, writes := w.Fetches.Load(), b.writes.Load(); fetches != 0 || writes != 0 {
		t.Errorf("%d fetches and %d writes to the store", fetches, writes)
	}
	if log := b.written(v); strings.Count(log, `"refusals"`) != 1 || strings.Count(log, `"count":25`) != 4 || strings.Contains(log, `"refusal"`) {
		t.Errorf("want one record that counts them all:\n%s", log)
	}

	// Nor did they use up the agent's rate.
	expect(t, v, agent.Request(bill), allow)
	if w.Fetches.Load() == 0 || b.writes.Load() == 0 {
		t.Error("a genuine call's fetches and writes went unseen")
	}
}

func TestNoFetchForACallOutOfScope(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(testworld.Payees("water.example"), testworld.Limits(50_00, 50_00)), w.Verifier()
	expect(t, v, agent.Request(testworld.Pay("other.example", 1)), "COUNTERPARTY_NOT_PERMITTED at 0")
	expect(t, v, agent.Request(pay(50_01)), "LIMIT_PER_OPERATION at 0")
	if w.Fetches.Load() != 0 {
		t.Error("a status list was fetched")
	}
}

func TestCopiesOfARefusedCallAreOnlyCounted(t *testing.T) {
	w := newWorld(t)
	b := newBooks(t, w)
	v := w.Verifier(b.use)
	for _, request := range spellings(w.Approve(testworld.Payees("energy.example")).Request(bill)) {
		expect(t, v, request, "COUNTERPARTY_NOT_PERMITTED at 0")
	}
	if log := b.written(v); strings.Count(log, `"refusal"`) != 1 || !strings.Contains(log, `"count":31`) {
		t.Errorf("%d records of one refusal", strings.Count(log, `"refusal"`))
	}
}

func TestReplaysDoNotUseUpTheSignersRate(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier(func(c *verifier.Config) { c.Rate = 4 })
	spent := agent.Request(bill)
	expect(t, v, spent, allow)
	for _, request := range spellings(spent) {
		request.Call = pay(1)
		expect(t, v, request, "INVOCATION_MISMATCH")
	}
	for _, request := range spellings(spent) {
		expect(t, v, request, "REPLAY")
	}
	expect(t, v, agent.Request(bill), allow)
}

func TestAuditLogHoldsNoPersonalData(t *testing.T) {
	w := newWorld(t)
	b := newBooks(t, w)
	agent, v := w.Approve(capped(50_00), func(m *mandate.Mandate) { m.Purpose = "Therapy bills" }), w.Verifier(b.use)
	principal := must.Get(v.Verify(t.Context(), agent.Request(bill))).Grant().Principal().ID
	expect(t, v, agent.Request(bill), "LIMIT_TOTAL")
	log := b.written(v)
	if strings.Count(log, principal) != 2 {
		t.Errorf("want an admission and a refusal under the principal's id:\n%s", log)
	}
	maria, root := testworld.Maria, agent.Chain.Root
	for _, personal := range []string{maria.GivenName, maria.FamilyName, maria.Birthdate, maria.Number, "Therapy", root.Presentation[:80], root.TransactionData[:80]} {
		if strings.Contains(log, personal) {
			t.Errorf("the log holds %q", personal)
		}
	}
}

func TestOutagesRefuseWithoutShowingTheirCause(t *testing.T) {
	w := newWorld(t)
	b := newBooks(t, w)
	agent, v := w.Approve(), w.Verifier(b.use)
	hides := func(code mandate.Code, text string) {
		t.Helper()
		_, err := v.Verify(t.Context(), agent.Request(bill))
		if !errors.Is(err, code) || strings.Contains(err.Error(), text) || !strings.Contains(errors.Unwrap(err).Error(), text) {
			t.Errorf("%v, because %v; want %s with %q only in the cause", err, errors.Unwrap(err), code, text)
		}
	}
	b.down.Store(true)
	hides(mandate.Internal, "dial tcp")
	w.Server.Close()
	w.Advance(testworld.StatusLapse)
	hides(mandate.StatusUnavailable, "127.0.0.1")
}

func TestCopiesOfARefusedCallDoNotUseUpTheSignersRate(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(capped(50_00)), w.Verifier(func(c *verifier.Config) { c.Rate = 3 })
	expect(t, v, agent.Request(bill), allow)
	refused := agent.Request(bill)
	for range 4 {
		expect(t, v, refused, "LIMIT_TOTAL")
	}
	expect(t, v, refused, "RATE_LIMITED")
	expect(t, v, agent.Request(pay(1)), allow)
}
