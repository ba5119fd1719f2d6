package binding

import (
	"reflect"
	"testing"
)

func TestAnnouncementsReadBack(t *testing.T) {
	cents, host := Amount{Value: "/a~1b", Unit: Minor, Currency: "EUR"}, Payee{Host: "/payee"}
	for name, c := range map[string]struct {
		amount Amount
		payee  Payee
		key    string
	}{
		"cents to a host":  {cents, host, MetaBinding},
		"a fixed payee":    {cents, Payee{Fixed: "shop.example"}, MetaBinding},
		"no money":         {Amount{None: true}, Payee{None: true}, MetaBinding},
		"decimals":         {Amount{Value: "/amount", Unit: Decimal, Currency: "EUR"}, host, MetaMapping},
		"any currency":     {Amount{Value: "/amount", Unit: Minor, Currency: "/currency"}, host, MetaMapping},
		"a nested amount":  {Amount{Value: "/order/total", Unit: Minor, Currency: "EUR"}, host, MetaMapping},
		"a nested payee":   {cents, Payee{Host: "/to/host"}, MetaMapping},
		"an account payee": {cents, Payee{Account: "/iban", Fixed: "shop.example"}, MetaMapping},
	} {
		tool := Tool{Audience: "mcp://bank.example", Idempotent: !c.amount.None,
			Action: "payments.transfer", Amount: c.amount, Payee: c.payee, Owner: Owner{None: true}}
		key, value, err := tool.Announce()
		if err != nil || key != c.key {
			t.Errorf("%s: announced under %q, %v", name, key, err)
		}
		read, err := ReadAnnouncement([]byte(`{"x/k":1,"` + key + `":` + string(value) + `}`))
		if err != nil || !reflect.DeepEqual(read, &tool) {
			t.Errorf("%s: %s read back as %+v, %v", name, value, read, err)
		}
	}
	if read, err := ReadAnnouncement([]byte(`{}`)); read != nil || err != nil {
		t.Errorf("a tool without a binding read as %+v, %v", read, err)
	}
}
