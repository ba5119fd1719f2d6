package vectors

import (
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

func eMandate(s *scene) {
	s.Extensions.EMandate = new(EMandateSettings)
	s.AsEMandate("pid")
}

func withPayment(s *scene) { s.ShowPayment() }

func payload(path string, value any) edit    { return func(s *scene) { s.Payload.Set(path, value) } }
func payment(path string, value any) edit    { return payload("payment_payload."+path, value) }
func recurrence(path string, value any) edit { return payment("recurrence."+path, value) }
func option(name string, value any) edit     { return recurrence("mit_options."+name, value) }

func policy(change func(*EMandateSettings)) edit {
	return func(s *scene) { change(s.Extensions.EMandate) }
}

var (
	anyPurpose = policy(func(e *EMandateSettings) { e.AnyPurpose, e.Actions, e.MaxDepth = true, []string{"*"}, new(5) })
	ownType    = policy(func(e *EMandateSettings) { e.Types = []string{"https://bank.example/emandate"} })
	// raisedLimit edits root.mandate after the approval.
	raisedLimit = func(s *scene) {
		s.Root["mandate"] = s.Mandates[0]
		s.Root.Set("mandate.limits.total", 900_00)
	}
)

func eMandateCases() []testCase {
	ok, malformed := allowed.after(eMandate), deniedAt(0, "MALFORMED").after(eMandate)
	unbound, refused := deniedAt(0, "TX_DATA_MISMATCH").after(eMandate), deniedAt(0, "ROOT_POLICY").after(eMandate)
	return []testCase{
		ok("emandate", "An e-mandate that the PID signs."),
		ok("emandate-payment", "It shows a payment too.", withPayment),
		ok("emandate-delegated", "It is delegated.", delegate),
		ok("emandate-no-alg", "The envelope names no hash algorithm.", envelope("transaction_data_hashes_alg", omit)),
		ok("emandate-own-type", "The service takes a bank's own type.", ownType, envelope("type", "https://bank.example/emandate")),
		ok("emandate-within-policy", "Actions and depth are within the service's policy.",
			policy(func(e *EMandateSettings) { e.Actions, e.MaxDepth = []string{"payments.*", "accounts.*"}, new(5) })),
		unbound("emandate-unknown-type", "The type is not listed.", envelope("type", "urn:eudi:sca:payment:1")),
		unbound("emandate-urn-replaced", "The service lists only its own type.", ownType),
		refused("emandate-off", "The extension is off.", func(s *scene) { s.Extensions.EMandate = nil }),
		deniedAt(0, "CONFIGURATION")("emandate-any-purpose-alone", "any_purpose is set without actions and max_depth.",
			eMandate, policy(func(e *EMandateSettings) { e.AnyPurpose = true })),
		malformed("emandate-envelope-member", "The envelope has a fifth member.", envelope("note", "x")),
		malformed("emandate-two-credentials", "Two credentials are named.", envelope("credential_ids", list{"pid", "sca"})),
		malformed("emandate-other-credential", "The credential is neither pid nor sca.", envelope("credential_ids", list{"card"})),
		malformed("emandate-alg-string", "The envelope's hash algorithm is not a list.", envelope("transaction_data_hashes_alg", "sha-256")),
		malformed("emandate-payload-list", "The payload is no object.", envelope("payload", list{})),
		malformed("emandate-no-mandate", "root.mandate is missing.", inRoot("mandate", omit)),
		malformed("emandate-invalid-mandate", "root.mandate has an unknown limit.", root("limits.daily", 1)),
		deniedAt(0, "MALFORMED")("emandate-beside-plain", "root.mandate stands beside a plenipo_mandate.", func(s *scene) {
			s.Extensions.EMandate, s.Root["mandate"] = new(EMandateSettings), s.Mandates[0]
		}),
		deniedAt(0, "LIFETIME_POLICY")("emandate-over-90-days", "The lifetime is judged after the approval.", eMandate, root("exp", now+91*day)),
		refused("emandate-pid-refused", "The service wants an SCA attestation.", policy(func(e *EMandateSettings) { e.RequireSCA = true })),
		refused("emandate-action-refused", "An action is outside the service's list.", policy(func(e *EMandateSettings) { e.Actions = []string{"payments.*"} })),
		refused("emandate-depth-refused", "The depth is above the service's.", policy(func(e *EMandateSettings) { e.MaxDepth = new(4) })),

		unbound("emandate-other-id", "transaction_id is not the mandate's id.", payload("transaction_id", "mandate-9")),
		unbound("emandate-no-inner-id", "The payment has no transaction_id.", withPayment, payment("transaction_id", omit)),
		unbound("emandate-other-inner-id", "The payment has another transaction_id.", withPayment, payment("transaction_id", "mandate-9")),
		unbound("emandate-no-reference", "reference_number is missing.", payload("reference_number", omit)),
		unbound("emandate-edited", "root.mandate was edited, which is reported ahead of the display.", withPayment, raisedLimit),
		unbound("emandate-not-signed", "The key binding lists another hash.", binding.claim("transaction_data_hashes", list{b64.Hash("x")})),
		unbound("emandate-other-hash-alg", "The key binding names sha-512.", binding.claim("transaction_data_hashes_alg", "sha-512")),
		ok("emandate-listed-hash-alg", "Unlike Plenipo, Procura takes the algorithm as a list.", binding.claim("transaction_data_hashes_alg", list{"sha-256"})),
	}
}

func eMandateShapeCases() []testCase {
	malformed := deniedAt(0, "MALFORMED").after(eMandate, withPayment)
	cases := []testCase{
		malformed("shape-long-id", "transaction_id has 37 characters.", root("id", strings.Repeat("a", 37))),
		malformed("shape-no-id", "transaction_id is missing.", payload("transaction_id", omit)),
		malformed("shape-long-purpose", "purpose has 1001 characters.", payload("purpose", strings.Repeat("a", 1001))),
		malformed("shape-null-purpose", "purpose is null.", payload("purpose", nil)),
		malformed("shape-nothing-shown", "There is neither a purpose nor a payment.", anyPurpose, payload("purpose", omit), payload("payment_payload", omit)),
		malformed("shape-date-time", "date_time is no date.", payment("date_time", "today")),
		malformed("shape-recurrence-date", "The recurrence ends on a bare date.", recurrence("end_date", "2027-12-31")),
		malformed("shape-payment", "payment_payload is no object.", payload("payment_payload", "x")),
		malformed("shape-recurrence", "recurrence is no object.", payment("recurrence", nil)),
		malformed("shape-options", "mit_options is no object.", recurrence("mit_options", list{})),
		malformed("shape-estimated", "amount_estimated is no boolean.", payment("amount_estimated", "true")),
		malformed("shape-variable", "amount_variable is no boolean.", option("amount_variable", 1)),
		malformed("shape-no-payee", "payee is missing.", payment("payee", omit)),
		malformed("shape-long-name", "payee.name has 141 characters.", payment("payee.name", strings.Repeat("a", 141))),
		malformed("shape-payee-id", "payee.id is no string.", payment("payee.id", 1)),
		malformed("shape-logo", "payee.logo is no string.", payment("payee.logo", 1)),
		malformed("shape-website", "payee.website is no string.", payment("payee.website", nil)),
		malformed("shape-currency", "The currency is in lower case.", payment("currency", "eur")),
		malformed("shape-no-amount", "amount is missing.", payment("amount", omit)),
		malformed("shape-amount-string", "amount is a string.", payment("amount", "150")),
		malformed("shape-amount-negative", "max_amount is negative.", option("max_amount", -1)),
		malformed("shape-amount-exponent", "total_amount has an exponent.", option("total_amount", 1e21)),
		malformed("shape-amount-huge", "total_amount is above 2^53-1 cents.", option("total_amount", 90071992547410)),
		malformed("shape-amount-mills", "1.005 EUR.", payment("amount", 1.005)),
		malformed("shape-amount-yen", "1.5 JPY.", payment("currency", "JPY"), payment("amount", 1.5)),
		malformed("shape-trailing-zero", "42.50 is not canonical.", envelopeText(`"amount":150`, `"amount":42.50`)),
	}
	for _, c := range [][2]string{
		{"bare", "2026-01-01"}, {"lower-case", "2026-01-01t00:00:00z"}, {"no-zone", "2026-01-01T00:00:00"}, {"february-30", "2026-02-30T00:00:00Z"},
		{"year-99", "0099-01-01T00:00:00Z"}, {"hour-24", "2026-01-01T24:00:00Z"}, {"leap-second", "2026-01-01T23:59:60Z"},
		{"offset-24", "2026-01-01T00:00:00+24:00"}, {"offset-60", "2026-01-01T00:00:00+01:60"}, {"ten-digits", "2026-01-01T00:00:00.0000000000Z"},
	} {
		cases = append(cases, malformed("shape-date-"+c[0], "start_date is "+c[1]+".", payload("start_date", c[1])))
	}
	return cases
}

func eMandateDisplayCases() []testCase {
	ok, wider := allowed.after(eMandate, withPayment), deniedAt(0, "DISPLAY_MISMATCH").after(eMandate, withPayment)
	start := strings.TrimSuffix(forge.Date(now-3600), "Z")
	payee := func(id string) edit { return payment("payee", object{"id": id, "name": id}) }
	return []testCase{
		ok("shown-more", "More is shown than is granted.", payee("*.example"), option("max_amount", 999.99), payload("end_date", "2030-01-01T00:00+02:00")),
		ok("shown-date-time", "date_time may be shown.", payload("date_time", forge.Date(now)), payment("date_time", forge.Date(now))),
		ok("shown-no-dates", "Absent dates pass.", payload("start_date", omit), payload("end_date", omit), recurrence("end_date", omit)),
		ok("shown-microseconds", "The start is 0.0009 s after nbf.", payload("start_date", start+".0009Z")),
		ok("shown-known-logo", "The logo is on the service's list.", payment("payee.logo", "https://water.example/logo.png"),
			policy(func(e *EMandateSettings) { e.PayeeLogos = []string{"https://water.example/logo.png"} })),
		ok("shown-own-words", "The service takes any purpose.", anyPurpose, payload("purpose", "Water bills")),
		ok("shown-single-payment", "Without a recurrence, amount caps the total too.", payment("recurrence", omit), payment("amount", 300)),
		ok("shown-variable", "A variable amount with no max_amount caps nothing.", option("max_amount", omit), payment("amount", 1)),
		ok("shown-no-total", "An absent total_amount caps nothing.", option("total_amount", omit), root("limits.total", omit)),
		ok("shown-total-caps-each", "The mandate's total caps each payment too.", root("limits", object{"currency": "EUR", "total": 150_00})),
		ok("shown-exact-cents", "0.07 times 100 is not 7 in floating point.", root("limits.per_operation", 7), option("max_amount", 0.07), call.claim("amount", euro(7))),

		wider("shown-payload-member", "The payload has creditor_id.", payload("creditor_id", "x")),
		wider("shown-payment-member", "The payment has execution_date.", payment("execution_date", forge.Date(now))),
		wider("shown-payee-member", "The payee has an unknown member.", payment("payee.iban", "x")),
		wider("shown-recurrence-member", "The recurrence has number.", recurrence("number", 1)),
		wider("shown-options-member", "mit_options has min_amount.", option("min_amount", 1)),
		wider("shown-late-start", "The start is 0.5 s after nbf.", payload("start_date", start+".5Z")),
		wider("shown-late-start-by-zone", "The zone puts the start a minute after nbf.", payload("start_date", start+"-00:01")),
		wider("shown-early-end", "The end is a second before exp.", payload("end_date", forge.Date(now+30*day-1))),
		wider("shown-late-recurrence", "The recurrence starts after nbf.", recurrence("start_date", forge.Date(now))),
		wider("shown-short-recurrence", "The recurrence ends before exp.", recurrence("end_date", forge.Date(now+day))),
		wider("shown-no-purpose", "purpose is missing.", payload("purpose", omit)),
		wider("shown-other-purpose", "purpose is not the profile's text.", payload("purpose", "Water bills")),
		wider("shown-own-words-alone", "With any purpose, a payment must be shown.", anyPurpose, payload("payment_payload", omit)),
		wider("shown-other-name", "payee.name is not its id.", payment("payee.name", "Water")),
		wider("shown-other-website", "The website is not the payee's.", payment("payee.website", "https://other.example")),
		wider("shown-wildcard-website", "A pattern has a website.", payee("*.example"), payment("payee.website", "https://*.example")),
		wider("shown-unknown-logo", "The logo is not on the service's list.", payment("payee.logo", "https://water.example/logo.png")),
		wider("shown-iban", "payee.id is an IBAN in capitals.", payee("DE66999999990000000002"), root("counterparties", list{"DE66999999990000000002"})),
		wider("shown-any-payee", "The mandate lists no payees.", root("counterparties", omit)),
		wider("shown-one-of-two", "The mandate lists a payee that was not shown.", root("counterparties", list{"water.example", "gas.example"})),
		wider("shown-no-limits", "The mandate has no limits.", root("limits", omit)),
		wider("shown-other-currency", "Another currency was shown.", payment("currency", "USD")),
		wider("shown-monthly", "The frequency is monthly.", recurrence("frequency", "MNTH")),
		wider("shown-no-frequency", "The recurrence has no frequency.", recurrence("frequency", omit)),
		wider("shown-lower-max", "max_amount is a cent too low.", option("max_amount", 149.99)),
		wider("shown-lower-total", "total_amount is a cent too low.", option("total_amount", 299.99)),
		wider("shown-fixed-amount", "A fixed amount caps each payment.", option("max_amount", omit), option("amount_variable", false), payment("amount", 149.99)),
		wider("shown-one-payment", "One payment is shown, and the mandate has no total.", payment("recurrence", omit), root("limits.total", omit)),
	}
}
