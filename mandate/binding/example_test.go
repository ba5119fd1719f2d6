package binding_test

import (
	"fmt"
	"log"

	"github.com/procura/procura/mandate/binding"
)

func ExampleMapping() {
	reader, err := binding.Mapping{
		Action: "payments.transfer",
		Amount: binding.Amount{Value: "/amount", Unit: binding.Decimal, Currency: "EUR"},
		Payee:  binding.Payee{Account: "/iban"},
		Owner:  binding.Owner{Upstream: true},
	}.Compile(nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, arguments := range []string{
		`{"amount": 19.99, "iban": "de66 9999 9999 0000 0000 02"}`,
		`{"amount": 1, "Amount": 900, "iban": "DE66999999990000000002"}`,
	} {
		args, err := binding.ReadTool([]byte(arguments))
		if err != nil {
			log.Fatal(err)
		}
		reading, err := reader.Read(args, nil)
		if err != nil {
			fmt.Println(err)
			continue
		}
		amount, _ := reading.Call.Amount.Value()
		fmt.Println(amount, "to", reading.PayeeAccounts)
	}
	// Output:
	// 19.99 EUR to [DE66999999990000000002]
	// MALFORMED_BODY: "Amount" could be taken for "amount"; remove it or spell it exactly
}
