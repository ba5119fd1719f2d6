package binding_test

import (
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

var jsonReader = compile(`
	"amount":{"value":"/amount","unit":"decimal","currency":"/currency"},
	"payee":{"account":"/creditorAccount/iban"}, "owner":{"account":"path:account","check":"enrolment"}`)

const jsonBody = `{"amount":"42.5","currency":"EUR","creditorAccount":{"iban":"` + water + `"}}`

func TestJSON(t *testing.T) {
	const rest = " to " + water + " from acc-1"
	runVariants(t, jsonReader, jsonBody, []variant{
		{want: "4250 EUR" + rest},
		{old: `"42.5"`, new: `19.99`, want: "1999 EUR" + rest},
		{old: `"42.5"`, new: `"42.50000"`, want: "4250 EUR" + rest},
		{old: `"42.5"`, new: `0`, want: "0 EUR" + rest},
		{old: `EUR`, new: `eur`, want: "4250 EUR" + rest},
		{old: `EUR`, new: `KWD`, want: "42500 KWD" + rest},
		{old: `42.5","currency":"EUR`, new: `5000","currency":"JPY`, want: "5000 JPY" + rest},
		{old: water, new: "de66 9999 9999 0000 0000 02", want: "4250 EUR" + rest},
		{old: `{`, new: `{"note":1,"Note":2,"_amount":3,"amount_due":4,`, query: "page=1&page=2;x", want: "4250 EUR" + rest},

		{old: `42.5`, new: `42.505`, code: unmapped, want: "/amount must have at most 2 decimals"},
		{old: `42.5`, new: `-42.5`, code: unmapped, want: "/amount"},
		{old: `42.5`, new: `.5`, code: unmapped, want: "/amount"},
		{old: `42.5`, new: `42,5`, code: unmapped, want: "/amount"},
		{old: `42.5`, new: ` 42.5`, code: unmapped, want: "/amount"},
		{old: `42.5`, new: `٤٢`, code: unmapped, want: "/amount"},
		{old: `42.5`, new: `90071992547409.92`, code: unmapped, want: "at most"},
		{old: `"42.5"`, new: `4e1`, code: unmapped, want: "/amount"},
		{old: `"42.5"`, new: `null`, code: unmapped, want: "/amount is missing"},
		{old: `"42.5"`, new: `["42.5"]`, code: unmapped, want: "/amount must be a string"},
		{old: `EUR`, new: `JPY`, code: unmapped, want: "at most 0 decimals"},
		{old: `EUR`, new: `BTC`, code: unmapped, want: "no decimals for BTC"},
		{old: `EUR`, new: `ſEK`, code: unmapped, want: "/currency"},
		{old: `"iban"`, new: `"bban"`, code: unmapped, want: "/creditorAccount/iban is missing"},
		{old: water, new: " ", code: unmapped, want: "is empty"},
		{old: water, new: "acct_W ", code: unmapped, want: "space around"},
		{old: water, new: `acct_W\u0000x`, code: unmapped, want: "control"},
		{old: water, new: strings.Repeat("a", 257), code: unmapped, want: "longer"},
		{old: `"` + water + `"`, new: `1e3`, code: unmapped, want: "plain digits"},
		{old: `{"iban":"` + water + `"}`, new: `"` + water + `"`, code: unmapped, want: "not a single value"},
		{old: jsonBody, new: "", code: unmapped, want: "is missing"},
		{old: jsonBody, new: "[" + jsonBody + "]", code: unmapped, want: "not a list"},

		{old: `{`, new: `{"Amount":900,`, code: malformed, want: `"Amount"`},
		{old: `"amount"`, new: `"AMOUNT"`, code: malformed, want: `"AMOUNT"`},
		{old: `{`, new: `{"\u0061mount":900,`, code: malformed, want: "/amount"},
		{old: `{`, new: `{"amount\u0000":900,`, code: malformed, want: `"amount"`},
		{old: `{`, new: `{"creditor_account":{},`, code: malformed, want: `"creditor_account"`},
		{old: `"iban"`, new: `"ıban":"x","iban"`, code: malformed, want: `"ıban"`},
		{query: "amount=900", code: malformed, want: "/amount"},
		{query: "creditorAccount[iban]=x", code: malformed, want: "/creditorAccount/iban"},
		{query: "page=1;amount=900", code: malformed, want: "/amount"},
		{query: "_method=DELETE", code: malformed, want: "_method"},
		{query: "page=1;_method=DELETE", code: malformed, want: "_method"},
		{query: "+.method=DELETE", code: malformed, want: "_method"},
		{old: `{`, new: `{"_METHOD":"DELETE",`, code: malformed, want: "_method"},
		{old: `{`, new: `{"method":"sepa","_methods":1,`, want: "4250 EUR" + rest},
	})
}

func TestUnicodeFolding(t *testing.T) {
	r := compile(`"amount":"none","payee":{"host":"/kiosk"},"owner":"none"`)
	runVariants(t, r, `{"kiosk":"Shop.Example"}`, []variant{
		{want: "nothing to shop.example"},
		{old: `{`, new: `{"\u212Aiosk":"evil.example",`, code: malformed, want: `"kiosk"`},
		{old: `{`, new: `{"kioſk":"evil.example",`, code: malformed, want: `"kiosk"`},
		{old: `Shop`, new: `\u212Aiosk`, code: unmapped, want: "host name"},
		{old: `Shop`, new: `evil.example/.shop`, code: unmapped, want: "host name"},
		{old: `Shop`, new: `pay@shop`, code: unmapped, want: "host name"},
	})
}

func TestWhatIsLeftForTheGuard(t *testing.T) {
	if call := must.Get(read(jsonReader, "", jsonBody)).Call; !call.Counterparty.IsZero() || call.Action != "payments.transfer" || call.ArgsHash == "" {
		t.Errorf("before the directory look-up, the call is %+v", call)
	}
	args := must.Get(binding.ReadTool(nil))
	call := must.Get(compile(`"amount":"none","payee":"none","owner":"upstream"`).Read(args, nil)).Call
	if !call.Counterparty.IsNone() || !call.Amount.IsNone() || call.ArgsHash != args.Hash() {
		t.Errorf("a read is %+v", call)
	}
}

func TestLists(t *testing.T) {
	r := compile(`
		"amount":{"value":"/items/*/value","unit":"minor","currency":"/items/*/ccy","max_items":3},
		"payee":{"account":"/items/*/to","fixed":"shop.example"}, "owner":"none"`)
	const first, second = `{"value":100,"ccy":"EUR","to":"a"}`, `{"value":"23","ccy":"eur","to":"a"}`
	runVariants(t, r, `{"items":[`+first+`,`+second+`]}`, []variant{
		{want: "123 EUR to a"},
		{old: `"to":"a"`, new: `"to":"b"`, want: "123 EUR to a,b"},
		{old: first + "," + second, new: `{"value":1,"ccy":"EUR"}`, want: "1 EUR to shop.example"},
		{old: `,"to":"a"`, new: ``, code: unmapped, want: "/items/*/to is missing"},
		{old: `"value":100,`, new: ``, code: unmapped, want: "/items/*/value is missing"},
		{old: first, new: `null`, code: unmapped, want: "missing"},
		{old: first + "," + second, new: ``, code: unmapped, want: "missing"},
		{old: `[` + first + "," + second + `]`, new: first, code: unmapped, want: "must be a list"},
		{old: `100`, new: `0`, code: unmapped, want: "more than zero"},
		{old: `100`, new: `-100`, code: unmapped, want: "plain digits"},
		{old: `100`, new: `100.0`, code: unmapped, want: "whole number"},
		{old: `100`, new: `9007199254740991`, code: unmapped, want: "add up"},
		{old: `eur`, new: `usd`, code: unmapped, want: "one currency"},
		{old: first, new: first + "," + first + "," + first, code: unmapped, want: "at most 3"},
		{old: `"value":"23"`, new: `"value":"23","Value":900`, code: malformed, want: `"Value"`},
	})
	hosts := compile(`"amount":"none","payee":{"host":"/to/*"},"owner":"none"`)
	runVariants(t, hosts, `{"to":["a.example","A.example"]}`, []variant{
		{want: "nothing to a.example"},
		{old: "A.", new: "b.", code: unmapped, want: "one payee"},
	})
	firstOnly := compile(`"amount":{"value":"/units/0/value","unit":"minor","currency":"eur"},"payee":"none","owner":"none"`)
	runVariants(t, firstOnly, `{"units":[{"value":1}]}`, []variant{
		{want: "1 EUR"},
		{old: "]", new: `,{"value":900}]`, code: unmapped, want: "only one item"},
	})
}

func TestExponents(t *testing.T) {
	r := compile(`"amount":{"value":"/v","unit":"minor","currency":"/c","exponents":{"isk":2,"IDR":0}},"payee":"none","owner":"none"`)
	runVariants(t, r, `{"v":500,"c":"ISK"}`, []variant{
		{want: "5 ISK"},
		{old: "500", new: "0", want: "0 ISK"},
		{old: "ISK", new: "IDR", want: "50000 IDR"},
		{old: "ISK", new: "EUR", want: "500 EUR"},
		{old: "ISK", new: "XYZ", want: "500 XYZ"},
		{old: "500", new: "550", code: unmapped, want: "multiple of 100 in ISK"},
		{old: "500", new: "5", code: unmapped, want: "multiple of 100 in ISK"},
		{old: `500,"c":"ISK`, new: `9007199254740991,"c":"IDR`, code: unmapped, want: "at most"},
	})
}

func TestAccountParts(t *testing.T) {
	r := compile(`"amount":"none","owner":"none","payee":{"scheme":"/s","account":"/id","secondary":"/roll"}`)
	runVariants(t, r, `{"s":"UK.OBIE.IBAN","id":"gb82 west 1234 5698 7654 32"}`, []variant{
		{want: "nothing to UK.OBIE.IBAN:GB82WEST12345698765432"},
		{old: `{`, new: `{"roll":"r1",`, want: "nothing to UK.OBIE.IBAN:GB82WEST12345698765432:r1"},
		{old: `{`, new: `{"roll":"",`, code: unmapped, want: "/roll is empty"},
		{old: `"s":"UK.OBIE.IBAN",`, new: ``, code: unmapped, want: "/s is missing"},
		{old: `32"`, new: `32:r1"`, code: unmapped, want: `/id may not hold ":"`},
	})
}

func TestNormalizeAccount(t *testing.T) {
	for account, want := range map[string]string{
		" de66 9999\u00a09999 0000 0000 02\t":        water,
		"UK.OBIE.IBAN:gb82 west 1234 5698 7654 32:a": "UK.OBIE.IBAN:GB82WEST12345698765432:a",
		" acct_W ":            "acct_W",
		"ab12CaseMattersHere": "ab12CaseMattersHere",
		"Water Co":            "Water Co",
	} {
		if got := binding.NormalizeAccount(account); got != want || binding.NormalizeAccount(got) != got {
			t.Errorf("%q: got %q, want %q", account, got, want)
		}
	}
}

func TestRules(t *testing.T) {
	r := compile(`"amount":"none","payee":"none","owner":"none","require":[
		{"at":"/frequency","is":"absent","reason":"standing orders can outlive the mandate"},
		{"at":"/consent","is":"present"},
		{"at":"/capture","in":["true","1"]},
		{"at":"/first","equals":"/second","optional":true},
		{"at":"/from","equals":"path:account"}]`)
	runVariants(t, r, `{"consent":"c","capture":true,"first":{"a":"1","b":[2]},"second":{"b":[2],"a":"1"},"from":"acc-1"}`, []variant{
		{want: "nothing"},
		{old: `{`, new: `{"frequency":null,`, want: "nothing"},
		{old: `"first":{"a":"1","b":[2]},`, new: ``, want: "nothing"},
		{old: `{`, new: `{"frequency":"",`, code: unmapped, want: "/frequency is not allowed: standing orders can outlive the mandate"},
		{old: `{`, new: `{"Frequency":"Monthly",`, code: malformed, want: `"Frequency"`},
		{old: `"c",`, new: `null,`, code: unmapped, want: "/consent is missing"},
		{old: `true`, new: `false`, code: unmapped, want: "/capture must be true or 1"},
		{old: `"capture":true,`, new: ``, code: unmapped, want: "/capture is missing"},
		{old: `"a":"1"`, new: `"a":"2"`, code: unmapped, want: "/first must equal /second"},
		{old: `"a":"1"`, new: `"c":"1"`, code: unmapped, want: "/first must equal /second"},
		{old: `"second"`, new: `"third"`, code: unmapped, want: "/first must equal /second"},
		{old: `acc-1`, new: `acc-2`, code: unmapped, want: "/from must equal path:account"},
	})
}

func TestAllowLists(t *testing.T) {
	r := compile(`"amount":{"value":"/amount/value","unit":"minor","currency":"EUR"},"payee":"none","owner":"none",
		"fields":["/metadata","/lines/*/text"],"query":["page"],"require":[{"at":"/amount","is":"present"}]`)
	runVariants(t, r, `{"amount":{"value":1},"metadata":{"any":[{}]},"lines":[{"text":"a"}]}`, []variant{
		{query: "page=1", want: "1 EUR"},
		{old: `{`, new: `{"splits":[],`, code: unmapped, want: `"/splits"`},
		{old: `"value":1`, new: `"value":1,"extra":2`, code: unmapped, want: `"/amount/extra"`},
		{old: `"a"}`, new: `"a"},{"price":1}`, code: unmapped, want: `"/lines/1/price"`},
		{old: `[{"text":"a"}]`, new: `{"*":{"text":"a"}}`, code: unmapped, want: `"/lines/*"`},
		{query: "Page=1", code: unmapped, want: `"Page"`},
		{query: "page=1;other=2", code: malformed, want: "semicolon"},
	})
}

func TestValuesInTheQuery(t *testing.T) {
	r := compile(`"body":"form","amount":{"value":"query:amount","unit":"minor","currency":"EUR"},"payee":"none","owner":"none"`)
	runVariants(t, r, "", []variant{
		{query: "amount=1&tag=a&tag=b", want: "1 EUR"},
		{query: "", code: unmapped, want: "query:amount is missing"},
		{query: "amount=1&amount=900", code: malformed, want: "query:amount is repeated"},
		{query: "amount=1&AMOUNT=900", code: malformed, want: "AMOUNT"},
		{query: "amount=1&amount[]=900", code: malformed, want: "amount[]"},
		{query: "amount=1&x=;amount=900", code: malformed, want: "semicolon"},
		{query: "amount=1&%zz=1", code: malformed, want: "broken"},
		{query: "amount=1", new: "amount=900", code: malformed, want: "query:amount"},
	})
}

func TestAToolCannotBeReadAsAForm(t *testing.T) {
	_, err := formReader.Read(must.Get(binding.ReadTool([]byte(`{"amount":"1"}`))), nil)
	wantRefusal(t, err, mandate.UnsupportedMediaType, "form")
}

func TestAJSONBodyCannotReplaceAValueInTheQuery(t *testing.T) {
	r := compile(`"amount":{"value":"query:cents","unit":"minor","currency":"EUR"},"payee":"none","owner":{"account":"query:from","check":"enrolment"}`)
	const query = "cents=1&from=mine"
	runVariants(t, r, `{"note":"x"}`, []variant{
		{query: query, want: "1 EUR from mine"},
		{old: `"x"`, new: `{"cents":900}`, query: query, want: "1 EUR from mine"},
		{old: `"note"`, new: `"cents"`, query: query, code: malformed, want: `"cents" could replace query:cents`},
		{old: `"note"`, new: `"From"`, query: query, code: malformed, want: `"From" could replace query:from`},
	})
}
