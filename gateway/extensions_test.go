package gateway_test

import (
	"encoding/json/jsontext"
	"net/http"
	"testing"

	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

var withConstraints = setup{verifier: func(c *verifier.Config) { c.Extensions.Constraints = true }}

func TestReadsAreUsesUnlessReleased(t *testing.T) {
	bothForms(t, withConstraints, func(_ *testing.T, b *bank) {
		agent := b.Approve(testworld.Constrained(mandate.Constraints{
			Uses: new(int64(1)), Arguments: []mandate.ArgumentRule{{At: "/path", Prefix: new("/accounts/mine")}},
		}))
		b.do(read(agent, "GET", "/accounts/mine-too")).want(403, "argument_not_permitted")
		b.answerWith(http.NotFound)
		b.do(read(agent, "GET", "/accounts/mine")).want(404, "")
		b.answerWith(nil)
		b.do(read(agent, "GET", "/accounts/mine")).want(200, "")
		b.do(read(agent, "GET", "/accounts/mine")).want(403, "limit_uses")
		b.wantCalls(2)
	})
}

func TestConstraintsOnPayments(t *testing.T) {
	bothForms(t, withConstraints, func(_ *testing.T, b *bank) {
		agent := b.Approve(testworld.Limits(100, 1000), testworld.Constrained(mandate.Constraints{
			Periods:   []mandate.Period{{Per: mandate.Year, Total: new(int64(15))}},
			Arguments: []mandate.ArgumentRule{{At: "/body/iban", In: []jsontext.Value{[]byte(`"DE66"`)}}},
		})).Delegate()
		send := func(target, members string) reply {
			return b.do(sign(agent, "POST", target, `{"cents":10,"payee":"water.example",`+members+`}`, testworld.Pay(payee, 10)))
		}
		send("/payments", `"iban":"DE67"`).want(403, "argument_not_permitted")
		send("/payments", `"iban":"DE66","Iban":"DE67"`).want(403, "argument_not_permitted")
		send("/payments?iban=DE67", `"iban":"DE66"`).want(403, "argument_not_permitted")
		send("/payments", `"iban":"DE66"`).want(200, "")
		send("/payments", `"iban":"DE66"`).want(403, "limit_period")
		b.wantCalls(1)
	})
}
