package paymenttest

import (
	"os"
	"strings"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

// A provider is one endpoint behind its preset, with what a test needs to call it.
type provider struct {
	protocol
	// preset is the entry in routes, less its upstream and owner.
	preset, credentials string
	path                string
	// template is a body with AMOUNT, CURRENCY, PAYEE and DEBTOR in it.
	template string
	header   map[string]string
	// price is how it writes 42.50.
	price string
	// The directory knows an account as scheme plus its id.
	scheme, water, power, debtor string

	units []unit
	// States of a valid answer, and whole answers.
	executed, notExecuted, accepted string
	releasing, unclear              []answer
	traps                           []trap
}

// A unit is an amount as the API writes it. It counts as minor units of ISO 4217
// and pays major ones, or else it is refused.
type unit struct {
	written, currency string
	minor             int64
	major             string
}

// A trap is a good call with old replaced by new, in its body or its path.
type trap struct {
	old, new string
	code     mandate.Code
	detail   string
}

const (
	unmapped  = mandate.RequestUnmapped
	malformed = mandate.MalformedBody
	noRoute   = mandate.NoRoute
	bearer    = "{headers: {Authorization: {prefix: Bearer, value: secret}}}"
)

var decimalUnits = []unit{
	{"42.5", "EUR", 4250, "42.5"}, {"19.99", "EUR", 1999, "19.99"}, {"42", "EUR", 4200, "42"}, {"42.500", "EUR", 4250, "42.5"},
	{"5000", "JPY", 5000, "5000"}, {"5.000", "KWD", 5000, "5"},
	{written: "42.505", currency: "EUR"}, {written: "-42.50", currency: "EUR"}, {written: ".5", currency: "EUR"},
	{written: "42,50", currency: "EUR"}, {written: "4e1", currency: "EUR"}, {written: "50.5", currency: "JPY"},
	{written: "99999999999999.99", currency: "EUR"},
}

func minorUnits(more ...unit) []unit {
	return append(more, unit{"4250", "EUR", 4250, "42.5"}, unit{"5000", "JPY", 5000, "5000"}, unit{"5000", "KWD", 5000, "5"},
		unit{"1045", "HUF", 1045, "10.45"}, unit{"500", "ISK", 5, "5"},
		unit{written: "550", currency: "ISK"}, unit{written: "42.5", currency: "EUR"}, unit{written: "-4250", currency: "EUR"})
}

const berlinItem = `"instructedAmount":{"currency":"CURRENCY","amount":"AMOUNT"},"creditorAccount":{"iban":"PAYEE"},"creditorName":"Water Company"`

func berlinGroup(p protocol, path, template string, traps ...trap) provider {
	return provider{
		protocol: p, preset: "preset: berlin-group", path: path, template: template, price: "42.5",
		header: map[string]string{"PSU-IP-Address": "192.0.2.1"}, water: waterIBAN, power: powerIBAN, debtor: mariasIBAN,
		units: decimalUnits, executed: "ACSC ACCC", notExecuted: "RJCT CANC", accepted: "RCVD PDNG ACTC ACCP ACFC ACSP ACWC ACWP PATC PART",
		releasing: []answer{{400, `{"tppMessages":[{"category":"ERROR","code":"FORMAT_ERROR"}]}`}, {401, ""}, {403, ""}},
		traps:     traps,
	}
}

func ukBank(p protocol, path, data string, traps ...trap) provider {
	const instruction = `{"InstructionIdentification":"i-1","EndToEndIdentification":"e-1","InstructedAmount":{"Amount":"AMOUNT","Currency":"CURRENCY"},` +
		`"CreditorAccount":{"SchemeName":"UK.OBIE.SortCodeAccountNumber","Identification":"PAYEE","Name":"Water Company"}}`
	return provider{
		protocol: p, preset: "preset: uk-open-banking, prefix: /open-banking/v4.0/pisp", credentials: bearer, path: "/open-banking/v4.0/pisp" + path,
		template: `{"Data":{"ConsentId":"DEBTOR",` + data + instruction + `},"Risk":{}}`, price: "42.50000",
		header: map[string]string{"x-jws-signature": "e30..c2ln"},
		scheme: "UK.OBIE.SortCodeAccountNumber:", water: "99999912345678", power: "99999987654321", debtor: "c-1",
		units:    append([]unit{{"42.50000", "GBP", 4250, "42.5"}, {written: "42.50001", currency: "GBP"}}, decimalUnits...),
		executed: "ACSC ACCC", notExecuted: "RJCT CANC", accepted: "RCVD PDNG ACTC PATC ACCP ACFC ACSP ACWC ACWP BLCK",
		releasing: []answer{{400, `{"Errors":[{"ErrorCode":"U002"}]}`}, {401, ""}, {406, ""}},
		traps: append(traps,
			trap{`"Name"`, `"SecondaryIdentification":"roll-7","Name"`, mandate.CounterpartyNotPermitted, "directory"},
			trap{"SortCodeAccountNumber", "PAN", mandate.CounterpartyNotPermitted, "directory"},
			trap{`"Name"`, `"Proxy":{"Identification":"x"},"Name"`, unmapped, "Proxy"},
			trap{`"Amount"`, `"amount":"900","Amount"`, malformed, "amount"},
			trap{path, "/domestic-standing-orders", noRoute, "standing order"},
			trap{path, "/domestic-scheduled-payments", noRoute, "later date"},
			trap{path, "/file-payments", noRoute, "several payees"}),
	}
}

func stripeAPI(p protocol, path, template, debtor string, traps ...trap) provider {
	return provider{
		protocol: p, preset: "preset: stripe", credentials: bearer, path: path, template: "amount=AMOUNT&currency=currency&" + template, price: "4250",
		header: map[string]string{"Stripe-Account": "acct_X", "Stripe-Context": "acct_X"}, water: "acct_W", power: "acct_P", debtor: debtor,
		units:    minorUnits(unit{"500", "UGX", 5, "5"}, unit{written: "501", currency: "UGX"}, unit{"500", "MGA", 50000, "500"}, unit{"80045", "TWD", 80045, "800.45"}),
		executed: "succeeded",
		releasing: []answer{
			{402, `{"error":{"type":"card_error","code":"card_declined"}}`}, {400, `{"error":{"type":"invalid_request_error"}}`}, {429, ""},
		},
		unclear: []answer{{400, `{"error":{"type":"idempotency_error"}}`}},
		traps: append(traps,
			trap{"amount=4250", "amount=4250&amount=900", malformed, "amount"},
			trap{"amount=4250", "amount=4250&%61mount=900", malformed, "amount"},
			trap{"amount=4250&", "", unmapped, "/amount is missing"},
			trap{path, path + "?amount=900", malformed, "amount"},
			trap{path, path + "?expand=x", unmapped, "expand"}),
	}
}

func providers() map[string]provider {
	intents := stripeAPI(stripeIntents, "/v1/payment_intents", "customer=DEBTOR&confirm=true&transfer_data%5Bdestination%5D=PAYEE", "cus_A",
		trap{"confirm=true", "confirm=true&transfer_data[destination]=acct_P", malformed, "transfer_data[destination]"},
		trap{"confirm=true", "confirm=false", unmapped, "confirmed later"},
		trap{"confirm=true&", "", unmapped, "/confirm is missing"},
		trap{"confirm=true", "confirm=true&application_fee_amount=4000", unmapped, "application_fee_amount"},
		trap{"confirm=true", "confirm=true&transfer_data[amount]=1", unmapped, "transfer_data[amount]"},
		trap{"confirm=true", "confirm=true&payment_method_data[sepa_debit][iban]=" + otherIBAN, unmapped, "payment_method_data"},
		trap{"confirm=true", "confirm=true&setup_future_usage=off_session", unmapped, "outlive"},
		trap{"&transfer_data%5Bdestination%5D=acct_W", "", unmapped, "destination"},
		trap{"/v1/payment_intents", "/v1/payment_intents/pi_1", noRoute, "update"},
		trap{"/v1/payment_intents", "/v1/payment_intents/pi_1/confirm", noRoute, "without showing"},
		trap{"/v1/payment_intents", "/v1/payment_intents/pi_1/capture", noRoute, "without showing"},
		trap{"/v1/payment_intents", "/v1/payment_intents/pi_1/increment_authorization", noRoute, "without showing"},
		trap{"/v1/payment_intents", "/v1/subscriptions", noRoute, "standing order"})
	intents.notExecuted, intents.accepted = "canceled", "processing requires_action requires_capture requires_confirmation requires_payment_method"

	payment := string(must.Get(os.ReadFile("../../examples/pain.001/payment.xml")))
	_, transfer, _ := strings.Cut(payment[:strings.Index(payment, "</PmtInf>")], "</DbtrAgt>")
	iso := berlinGroup(pain001, "/v1/payments/pain.001-sepa-credit-transfers",
		strings.NewReplacer(`"EUR">42.50`, `"CURRENCY">AMOUNT`, waterIBAN, "PAYEE", mariasIBAN, "DEBTOR").Replace(payment),
		trap{"42.5</InstdAmt>", "41.5</InstdAmt></Amt><CdtrAcct><Id><IBAN>" + powerIBAN + `</IBAN></Id></CdtrAcct></CdtTrfTxInf>` +
			`<CdtTrfTxInf><Amt><InstdAmt Ccy="EUR">1</InstdAmt>`, unmapped, "several payees"},
		trap{"</PmtInf>", transfer + "</PmtInf>", mandate.InvocationMismatch, "85.00"},
		trap{"</Amt>", `<InstdAmt Ccy="EUR">900</InstdAmt></Amt>`, malformed, "InstdAmt"},
		trap{"</Amt>", `<x:InstdAmt xmlns:x="urn:x" Ccy="EUR">900</x:InstdAmt></Amt>`, malformed, "InstdAmt"},
		trap{"</Amt>", `<EqvtAmt><Amt Ccy="EUR">900</Amt></EqvtAmt></Amt>`, unmapped, "EqvtAmt"},
		trap{"42.5</InstdAmt>", "42.5<b/>0</InstdAmt>", malformed, ""},
		trap{"<Document", `<!DOCTYPE Document [<!ENTITY a "900">]><Document`, malformed, ""},
		trap{"UTF-8", "ISO-8859-1", malformed, ""},
		trap{"001.001.03", "001.001.09", malformed, "namespace"},
		trap{"1999-01-01", "2099-01-01", unmapped, "outlive"})
	iso.preset = ""

	const single, bulk = "/v1/payments/sepa-credit-transfers", "/v1/bulk-payments/sepa-credit-transfers"
	second := func(old, new string) string {
		return ",{" + strings.NewReplacer(old, new, "CURRENCY", "EUR", "AMOUNT", "1", "PAYEE", waterIBAN).Replace(berlinItem) + "}]"
	}
	return map[string]provider{
		"berlin": berlinGroup(berlin, single, `{"debtorAccount":{"iban":"DEBTOR"},`+berlinItem+`}`,
			trap{`"creditorAccount":{`, `"creditorAccount":{"bban":"0000000003",`, unmapped, "bban"},
			trap{`"creditorAccount":{"iban"`, `"creditorAccount":{"pan"`, unmapped, "only by IBAN"},
			trap{`"debtorAccount":{`, `"debtorAccount":{"msisdn":"+491701234567",`, unmapped, "msisdn"},
			trap{`"creditorName"`, `"requestedExecutionDate":"2099-01-01","creditorName"`, unmapped, "outlive"},
			trap{`"creditorName"`, `"frequency":"Monthly","creditorName"`, unmapped, "standing order"},
			trap{`"amount"`, `"Amount":"900","amount"`, malformed, "Amount"},
			trap{`"amount"`, `"amount":"900","amount"`, malformed, "amount"},
			trap{"/payments/", "/periodic-payments/", noRoute, "standing order"},
			trap{single, "/v1/signing-baskets", noRoute, "signing basket"},
			trap{single, single + "/p-1/authorisations", noRoute, ""},
			trap{"sepa-credit", "pain.001-sepa-credit", unmapped, "path:product"}),
		"berlin bulk": berlinGroup(berlin, bulk, `{"debtorAccount":{"iban":"DEBTOR"},"payments":[{`+berlinItem+`}]}`,
			trap{`"42.5"`, `"41.5"},"creditorAccount":{"iban":"` + powerIBAN + `"}},{"instructedAmount":{"currency":"EUR","amount":"1"`, unmapped, "several payees"},
			trap{"]", second("CURRENCY", "JPY"), unmapped, "one currency"},
			trap{"]", second("AMOUNT", "-40"), unmapped, "amount"},
			trap{"]", second("AMOUNT", "0"), unmapped, "more than zero"},
			trap{"]", second("AMOUNT", "90071992547409.91"), unmapped, "add up"},
			trap{"]", second("AMOUNT", "1"), mandate.InvocationMismatch, "43.50"},
			trap{"]", strings.Repeat(strings.TrimSuffix(second("AMOUNT", "1"), "]"), 1000) + "]", unmapped, "at most 1000"},
			trap{`"payments"`, `"requestedExecutionTime":"2099-01-01T00:00:00Z","payments"`, unmapped, "outlive"}),
		"pain.001":    iso,
		"uk domestic": ukBank(uk("Initiation", "DomesticPaymentId"), "/domestic-payments", `"Initiation":`),
		"uk vrp": ukBank(uk("Instruction", "DomesticVRPId"), "/domestic-vrps",
			`"PSUAuthenticationMethod":"UK.OBIE.SCANotRequired","VRPType":"UK.OBIE.VRPType.Other","Initiation":{},"Instruction":`,
			trap{`"Initiation":{}`, `"Initiation":{"CreditorAccount":{"SchemeName":"UK.OBIE.SortCodeAccountNumber","Identification":"99999987654321","Name":"Water Company"}}`, unmapped, "must equal"}),
		"stripe intents":   intents,
		"stripe transfers": stripeAPI(stripeTransfers, "/v1/transfers", "destination=PAYEE", "platform"),
		"adyen": {
			protocol: adyen, preset: "preset: adyen", credentials: "{headers: {X-API-Key: secret}}", path: "/v72/payments", price: "4250",
			template: `{"merchantAccount":"PAYEE","shopperReference":"DEBTOR","amount":{"value":AMOUNT,"currency":"CURRENCY"},` +
				`"reference":"bill-1","returnUrl":"https://water.example/paid","paymentMethod":{"type":"scheme","storedPaymentMethodId":"M5N7"}}`,
			water: "WaterCoEU", power: "PowerCoEU", debtor: "cust-7",
			units:    minorUnits(unit{"500", "CLP", 5, "5"}, unit{written: "550", currency: "CLP"}, unit{"500", "CVE", 50000, "500"}, unit{"500", "IDR", 50000, "500"}),
			executed: "Authorised", notExecuted: "Refused Cancelled Error",
			accepted:  "Pending Received PartiallyAuthorised RedirectShopper IdentifyShopper ChallengeShopper PresentToShopper",
			releasing: []answer{{422, `{"status":422,"errorCode":"130","errorType":"validation"}`}, {401, ""}},
			unclear:   []answer{{422, `{"status":422,"errorCode":"704"}`}},
			traps: []trap{
				{`"reference"`, `"splits":[{"account":"BA1"}],"reference"`, unmapped, "several payees"},
				{`"reference"`, `"mandate":{"frequency":"monthly"},"reference"`, unmapped, "standing order"},
				{`"reference"`, `"recurringProcessingModel":"Subscription","reference"`, unmapped, "standing order"},
				{`"reference"`, `"installments":{"value":3},"reference"`, unmapped, "outlive"},
				{`"reference"`, `"additionalAmount":{"value":900},"reference"`, unmapped, "additionalAmount"},
				{`"reference"`, `"surcharge":{"value":900},"reference"`, unmapped, "surcharge"},
				{`"reference"`, `"dccQuote":{},"reference"`, unmapped, "dccQuote"},
				{`"reference"`, `"additionalData":{"split.api":"1"},"reference"`, unmapped, "additionalData"},
				{`"type"`, `"iban":"` + otherIBAN + `","type"`, unmapped, "iban"},
				{`"value":4250`, `"value":9007199254740993`, malformed, "value"},
			},
		},
	}
}
