package paymenttest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A bench is a provider's mock behind a gateway.
type bench struct {
	*rig
	provider
	mock *mock
}

func (p provider) start(r *rig, overrides string) bench {
	routes := fmt.Sprintf("routes:\n  - {%s, upstream: api, %s}\n", p.preset, overrides)
	if p.preset == "" {
		example := string(must.Get(os.ReadFile("../../examples/pain.001/procura.yaml")))
		routes = example[strings.Index(example, "\nroutes:"):]
	}
	m := startMock(r.t, p.protocol)
	r.start(fmt.Sprintf("upstreams:\n  api: {url: %q, credentials: %s}\npayees: {water.example: [%q], power.example: [%q]}\n%s",
		m.URL, cmp.Or(p.credentials, "{}"), p.scheme+p.water, p.scheme+p.power, routes))
	return bench{r, p, m}
}

func (p provider) call(written, currency string, minor int64) call {
	body := strings.NewReplacer("AMOUNT", written, "CURRENCY", currency, "=currency", "="+strings.ToLower(currency),
		"PAYEE", p.water, "DEBTOR", p.debtor).Replace(p.template)
	return call{path: p.path, body: body, currency: currency, value: minor, header: maps.Clone(p.header)}
}

func (p provider) good() call { return p.call(p.price, "EUR", 42_50) }

func (c call) with(old, new string) call {
	if strings.Contains(c.path, old) {
		c.path = strings.Replace(c.path, old, new, 1)
	} else if c.body = strings.Replace(c.body, old, new, 1); !strings.Contains(c.body, new) {
		panic("the call has no " + old)
	}
	return c
}

func (b bench) agent() *testworld.Agent { return b.approve("EUR", 1000_00, b.debtor) }

func TestPresets(t *testing.T) {
	t.Parallel()
	for name, p := range providers() {
		t.Run(name, func(t *testing.T) {
			b := p.start(newRig(t), "owner: {check: enrolment}")
			b.paysTheCheckedBytes()
			b.refusesWhatWasNotApproved()
			b.countsWhatTheProviderMoves()
			b.readsEachAnswer()
			b.retries()
		})
	}
}

func (b bench) paysTheCheckedBytes() {
	a, c := b.agent(), b.good()
	b.send(a, c).answered(b.status)
	b.mock.wantPaid(order{"42.5", "EUR", b.water})
	b.wantSpent(a, 42_50)
	got := b.mock.last()
	if got.body != c.body || got.RequestURI != c.path {
		b.t.Fatalf("the provider got %s %s", got.RequestURI, got.body)
	}
	for _, name := range []string{binding.HeaderChain, binding.HeaderInvocation, "Stripe-Account", "Stripe-Context"} {
		got.wantHeader(b.t, name, "")
	}
}

func (b bench) refusesWhatWasNotApproved() {
	a, good, before := b.agent(), b.good(), len(b.mock.calls())
	b.send(a, good.with(b.water, b.power)).refused(mandate.InvocationMismatch, "")
	b.send(a, good.with(b.water, otherIBAN)).refused(mandate.CounterpartyNotPermitted, "directory")
	b.send(b.approve("EUR", 1000_00, "someone-elses"), good).refused(mandate.AccountNotOwned, "")
	if strings.Contains(b.template, "DEBTOR") {
		b.send(a, good.with(b.debtor, otherIBAN)).refused(mandate.AccountNotOwned, "")
	}
	for _, trap := range b.traps {
		b.t.Logf("%.60s becomes %.60s", trap.old, trap.new)
		b.send(a, good.with(trap.old, trap.new)).refused(trap.code, trap.detail)
	}
	b.mock.wantCalls(before)
}

func (b bench) countsWhatTheProviderMoves() {
	for _, u := range b.units {
		b.t.Log(u)
		c := b.call(u.written, u.currency, cmp.Or(u.minor, 1))
		a := b.approve(u.currency, c.value, b.debtor)
		if u.major == "" {
			b.send(a, c).refused(unmapped, "")
			continue
		}
		b.send(b.approve(u.currency, u.minor-1, b.debtor), c).refused(mandate.LimitTotal, "")
		b.send(a, c).answered(b.status)
		b.mock.wantPaid(order{u.major, u.currency, b.water})
		b.wantSpent(a, u.minor)
	}
}

func (b bench) readsEachAnswer() {
	try := func(given answer, spent int64, standing string) {
		b.t.Log(given)
		a := b.agent()
		b.mock.answerOnce(given)
		b.send(a, b.good()).answered(given.status)
		var got string
		for _, open := range b.open(a) {
			if got = "unknown"; open.Accepted {
				got = "accepted as " + open.Reference
			}
		}
		if b.wantSpent(a, spent); got != standing {
			b.t.Fatalf("the reservation is %q, want %q", got, standing)
		}
	}
	for state := range strings.FieldsSeq(b.executed) {
		try(b.state(state), 42_50, "")
	}
	for state := range strings.FieldsSeq(b.notExecuted) {
		try(b.state(state), 0, "")
	}
	for state := range strings.FieldsSeq(b.accepted) {
		try(b.state(state), 42_50, "accepted as p-1")
	}
	for _, given := range b.releasing {
		try(given, 0, "")
	}
	for _, given := range append(b.unclear, answer{b.status, "{}"}, answer{b.status, "{"}, answer{202, "{}"}, answer{408, ""}, answer{409, ""}, answer{500, ""}) {
		try(given, 42_50, "unknown")
	}
}

// retries needs a new key after a refusal, since the mock replays its errors.
func (b bench) retries() {
	a, c, before := b.agent(), b.good(), len(b.mock.calls())
	c.idem, c.header = strings.Repeat("k", 128), map[string]string{b.keyHeader: "the-callers-own"}
	maps.Copy(c.header, b.header)
	b.mock.answerOnce(b.releasing[0])
	b.send(a, c).answered(b.releasing[0].status)
	first := b.send(a, c).answered(b.status)
	if again := b.send(a, c).answered(b.status); again.body != first.body || again.header.Get(binding.HeaderReplay) == "" {
		b.t.Fatalf("the repeat got %v %s", again.header, again.body)
	}
	b.mock.wantPaid(order{"42.5", "EUR", b.water})
	b.wantSpent(a, 42_50)

	c.idem = "an-intention-in-doubt"
	b.mock.answerOnce(answer{http.StatusInternalServerError, ""})
	b.send(a, c).answered(http.StatusInternalServerError)
	b.send(a, c).refused(mandate.IdempotencyUnresolved, "")
	b.mock.wantCalls(before + 3)
	if key, id := b.mock.last().Header.Get(b.keyHeader), b.open(a)[0].ID; !strings.HasSuffix(key, id[20:]) {
		b.t.Fatalf("the key %s does not lead to the reservation %s", key, id)
	}
}

func TestSettingsBesideAPreset(t *testing.T) {
	b := providers()["berlin"].start(newRig(t), "owner: upstream, unlimited: true, headers: [PSU-ID], fields: [/purposeCode], "+
		"outcome: [{status: 201, at: /transactionStatus, in: [ACSP], is: executed}]")
	a, c := b.Approve(), b.good().with(`"creditorName"`, `"purposeCode":"WTER","creditorName"`).with(waterIBAN, "de66 9999 9999 0000 0000 02")
	b.send(a, c).refused(mandate.AccountNotOwned, "Authorization")
	c.header["Authorization"], c.header["PSU-ID"] = "Bearer marias", "maria"
	b.mock.answerOnce(b.state("ACSP"))
	b.send(a, c).answered(http.StatusCreated)
	b.mock.last().wantHeader(t, "Authorization", "Bearer marias")
	b.mock.last().wantHeader(t, "PSU-ID", "maria")
	if open := b.open(a); open != nil {
		t.Fatalf("ACSP left %v open", open)
	}
}

func TestAFixedPayeeIsPaidOnlyWhenNoAccountIsNamed(t *testing.T) {
	b := providers()["stripe intents"].start(newRig(t), "owner: {check: enrolment}, payee: {fixed: water.example}")
	a := b.approve("EUR", 1000_00, "cus_A", "platform")
	b.send(a, b.good().with("&transfer_data%5Bdestination%5D=acct_W", "")).answered(http.StatusOK)
	b.send(a, b.good().with("acct_W", "acct_P")).refused(mandate.InvocationMismatch, "")
	b.send(a, b.good().with("acct_W", "")).refused(unmapped, "empty")
	b.send(a, call{path: "/v1/transfers", body: "amount=4250&currency=eur", currency: "EUR", value: 42_50}).refused(unmapped, "/destination")
	b.mock.wantPaid(order{"42.5", "EUR", ""})
}

func TestNoApprovalIsCached(t *testing.T) {
	r, bank := newRig(t), startAPI(t, ok)
	r.start(plainBank(bank.URL, "", "none"))
	a := r.Approve(testworld.Actions("accounts.read"), testworld.Limits(100_00, 100_00))
	r.send(a, balance(mariasIBAN)).answered(http.StatusOK)
	r.send(a, transfer(mariasIBAN)).refused(mandate.ActionNotPermitted, "")
	bank.wantCalls(1)
}

func TestMoneyNeedsATotal(t *testing.T) {
	b := providers()["adyen"].start(newRig(t), "owner: {check: enrolment}")
	a := b.Approve()
	b.enrol(http.MethodPost, a, b.debtor)
	b.send(a, b.good()).refused(mandate.RootPolicy, "limits.total")
	b.mock.wantCalls(0)
}

func TestAReleasedIntentCannotBeConfirmedElsewhere(t *testing.T) {
	b := providers()["stripe intents"].start(newRig(t), "owner: {check: enrolment}")
	decline := func(secret string) string {
		return `{"error":{"type":"card_error","payment_intent":{"id":"pi_1","client_secret":"` + secret + `","url":"/pay?s=` + secret + `"}}}`
	}
	for _, c := range []struct {
		sent, shown string
		spent       int64
	}{
		{"pi_1_secret_2", "*************", 0},
		{`pi_1\u005fsecret_2`, `pi_1\u005fsecret_2`, 42_50},
	} {
		a := b.agent()
		b.mock.answerOnce(answer{http.StatusPaymentRequired, decline(c.sent)})
		if got := b.send(a, b.good()).answered(http.StatusPaymentRequired); got.body != decline(c.shown) {
			t.Errorf("the agent got %s", got.body)
		}
		b.wantSpent(a, c.spent)
	}
}
