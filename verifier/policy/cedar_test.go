package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/policy"
)

const permitAll = "permit (principal, action, resource);\n"

func TestCedarDecides(t *testing.T) {
	call, names := delegatedPayment(t)
	for text, want := range map[string]string{
		permitAll: "<nil>",
		`permit (principal in Plenipo::Person::"$PERSON", action in Plenipo::Action::"payments", resource in Plenipo::Counterparty::"water.example");`: "<nil>",
		`permit (principal in Plenipo::Mandate::"root-mandate-0001", action, resource) when { principal.mandate.residual == 5750 };`:                   "<nil>",
		`permit (principal, action, resource) when { Plenipo::Person::"$PERSON".claims.given_name == "Maria" };`:                                       "<nil>",
		`permit (principal, action in Plenipo::Action::"pay", resource);`:                                                                              "denied by policy: nothing in p.cedar permits it",
		permitAll + `forbid (principal, action, resource) when { context.amount > 4249 };`:                                                             "denied by policy: p.cedar:2 forbids it",
		permitAll + `forbid (principal, action, resource) when { context.amount > 4250 };`:                                                             "<nil>",
		"\ufeff// Rules\r\n\r\npermit (principal, action, resource);\r\nforbid (principal, action, resource) when { context.weekday > 5 };\r\n":        "denied by policy: p.cedar:4 forbids it",
		permitAll + "// None\rforbid (principal, action, resource);\r":                                                                                 "denied by policy: p.cedar:3 forbids it",
		// Cedar alone would allow these, and its message for the second quotes the name.
		permitAll + `forbid (principal, action, resource) when { context.amuont > 1 };`:                                                      "p.cedar:2: the policy cannot be evaluated for this call",
		permitAll + `forbid (principal, action, resource) when { decimal(Plenipo::Person::"$PERSON".claims.given_name) == decimal("1.0") };`: "p.cedar:2: the policy cannot be evaluated for this call",
	} {
		if got := fmt.Sprint(must.Get(policy.ParseCedar("p.cedar", []byte(names.Replace(text)))).Allow(t.Context(), call)); got != want {
			t.Errorf("%s\ngot %s, want %s", text, got, want)
		}
	}
}

func TestCedarFaultsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		permitAll + "\r\nforbid (principal, action resource);":            "p.cedar:3:",
		permitAll + "forbid (principal, action, resource)":                "p.cedar:2:",
		permitAll + `forbid (principal, action, resource) when { "a };`:   "p.cedar:2:",
		permitAll + `forbid (principal, action, resource) when { f(1) };`: "p.cedar:2:",
		"forbid (principal, action, resource);":                           "p.cedar has no permit",
		"// nothing\n":                                                    "p.cedar has no permit",
	} {
		if _, err := policy.ParseCedar("p.cedar", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestCedarNestingIsBounded(t *testing.T) {
	parse := func(condition string) error {
		_, err := policy.ParseCedar("p.cedar", []byte(permitAll+"forbid (principal, action, resource) when { "+condition+" };"))
		return err
	}
	for _, level := range []string{"(", "[", `{"a)":`, "(/*)*/"} {
		if err := parse(strings.Repeat(level, 100_000)); err == nil || !strings.HasPrefix(err.Error(), "p.cedar:2: brackets are nested") {
			t.Errorf("%s: got %v", level, err)
		}
	}
	quoted := strings.Repeat("(", 1000)
	if err := parse(strings.Repeat("(", 250) + `"\"` + quoted + `" == "" // ` + quoted + "\n" + strings.Repeat(")", 250)); err != nil {
		t.Error(err)
	}
}

func TestARefusedAmountComesBack(t *testing.T) {
	w := testworld.New(t)
	rules := must.Get(policy.ParseCedar("p.cedar", []byte(`permit (principal, action, resource in Plenipo::Counterparty::"water.example");`)))
	v, agent := w.Verifier(func(c *verifier.Config) { c.Policy = rules }), w.Approve(testworld.Limits(100, 100))
	if _, err := v.Verify(t.Context(), agent.Request(testworld.Pay("casino.example", 100))); !errors.Is(err, mandate.PolicyDenied) || strings.Contains(err.Error(), "cedar") {
		t.Errorf("got %v", err)
	}
	must.Get(v.Verify(t.Context(), agent.Request(testworld.Pay("water.example", 100))))
}

func BenchmarkCedar(b *testing.B) {
	w := testworld.New(b)
	call := must.Get(w.Verifier().Verify(b.Context(), w.Approve(testworld.Limits(100, 100)).Delegate().Delegate().Request(testworld.Pay("water.example", 1))))
	rules := must.Get(policy.ParseCedar("p.cedar", []byte(permitAll+`forbid (principal, action in Plenipo::Action::"payments", resource) when { context.amount > 50 };`)))
	for b.Loop() {
		if err := rules.Allow(b.Context(), call); err != nil {
			b.Fatal(err)
		}
	}
}
