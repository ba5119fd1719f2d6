package binding_test

import "testing"

var formReader = compile(`"body":"form",
	"amount":{"value":"/amount","unit":"minor","currency":"/currency"},
	"payee":{"account":"/transfer_data[destination]","fixed":"shop.example"},
	"owner":{"account":"/customer","check":"claim"},
	"require":[{"at":"/confirm","in":["true"]},{"at":"/mandate_data","is":"absent","reason":"it recurs"}]`)

const formBody = "amount=4250&currency=eur&customer=cus_A&confirm=true&transfer_data[destination]=acct_W"

func TestForm(t *testing.T) {
	const good = "4250 EUR to acct_W from cus_A"
	variants := []variant{
		{want: good},
		{old: "[destination]", new: "%5Bdestination%5d", want: good},
		{new: "amount_details[tip]=1&transfer_data[amount]=2&metadata[amount]=3&", query: "expand=x", want: good},
		{old: "&transfer_data[destination]=acct_W", want: "4250 EUR to shop.example from cus_A"},
		{old: "acct_W", code: unmapped, want: "is empty"},
		{old: "amount=4250&", code: unmapped, want: "/amount is missing"},
		{old: "&confirm=true", code: unmapped, want: "/confirm is missing"},
		{new: "mandate_data[type]=online&", code: unmapped, want: "it recurs"},

		{new: "note=1&note=2&", code: malformed, want: `"note" is repeated`},
		{new: "note=a;amount=900&", code: malformed, want: "semicolon"},
		{new: "note=%zz&", code: malformed, want: "broken"},
		{new: "note=%ff&", code: malformed, want: "UTF-8"},
		{new: "note=\xff&", code: malformed, want: "UTF-8"},
		{new: "_method=DELETE&", code: malformed, want: "_method"},
		{new: ".method=DELETE&", code: malformed, want: "_method"},
		{old: "amount=", new: "amount[]=", code: malformed, want: "/amount"},
		{query: "amount=900", code: malformed, want: "/amount"},
		{query: "transfer_data%5Bdestination%5D=acct_X", code: malformed, want: "destination"},
		{old: "[destination]", new: ".destination", code: malformed, want: "transfer_data.destination"},
	}
	for _, twin := range []string{
		"amount", "%61mount", "Amount", "+amount", "amount+", "amount%00", "amount[]", "amount[0]", "amount.x", "[amount]", "amount]", "amount[",
		"transfer_data%5Bdestination%5D", "transfer_data", "transfer_data[]", "transfer_data[][destination]", "transfer_data[destination][]",
		"transfer_data[destination]x", "transfer_data[[destination]]", "transfer.data[destination]", "transfer+data[destination]",
		"transfer[data][destination]", "Transfer_Data[destination]", "transfer_data[Destination]",
	} {
		variants = append(variants, variant{new: twin + "=900&", code: malformed})
	}
	runVariants(t, formReader, formBody, variants)
}

func TestFormAllowList(t *testing.T) {
	r := compile(`"body":"form","amount":"none","payee":{"account":"/to[id]"},"owner":"none","fields":["/metadata"],"query":[]`)
	runVariants(t, r, "to[id]=a&metadata[order][line]=1", []variant{
		{want: "nothing to a"},
		{new: "to[amount]=1&", code: unmapped, want: "/to[amount]"},
		{new: "metadata2[a]=1&", code: unmapped, want: "/metadata2[a]"},
		{query: "expand=x", code: unmapped, want: "expand"},
	})
}
