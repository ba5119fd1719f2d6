package vectors

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/procura/procura/internal/forge"
)

func constrained(name string, value any) edit {
	return all(func(s *scene) { s.Extensions.Constraints = &struct{}{} }, leaf("constraints."+name, value))
}

// shed adds a child that has no constraints of its own.
var shed = child("constraints", omit)

func statesArguments(arguments object) edit {
	return all(func(s *scene) { s.States.Arguments = raw(arguments) }, call.claim("args_hash", forge.Hash(arguments)))
}

func constraintCases() []testCase {
	malformed, off := deniedAt(0, "MALFORMED"), func(s *scene) { s.Extensions.Constraints = nil }
	periods := func(periods ...any) edit { return constrained("periods", periods) }
	reads := all(statesAmount(nil), statesPayee(nil), call.claim("amount", omit), call.claim("counterparty", omit), call.claim("action", "accounts.read"))
	return []testCase{
		malformed("constraints-off", "The extension is off.", constrained("uses", 1), off),
		deniedAt(1, "MALFORMED")("constraints-off-child", "It is off, and a wider child has constraints.", delegate, constrained("uses", 1), leaf("limits", omit), off),
		malformed("constraints-empty", "Nothing is constrained.", constrained("uses", omit)),
		malformed("constraints-null", "constraints is null.", constrained("uses", 1), root("constraints", nil)),
		malformed("constraints-unknown", "A constraint is unknown.", constrained("hours", list{9, 17})),

		allowed("audience-listed", "The service is listed.", constrained("audiences", list{"https://other.example", forge.Audience})),
		deniedAt(0, "AUDIENCE_MISMATCH")("audience-unlisted", "Names are compared exactly.", constrained("audiences", list{forge.Audience + "/"})),
		deniedAt(0, "AUDIENCE_MISMATCH")("audience-shed", "A child cannot shed a constraint.", constrained("audiences", list{"https://other.example"}), shed),
		deniedAt(0, "AUDIENCE_MISMATCH")("audience-widened", "Nor widen it.", constrained("audiences", list{"https://other.example"}), delegate, constrained("audiences", list{forge.Audience})),
		deniedAt(1, "AUDIENCE_MISMATCH")("audience-of-child", "A child's own applies.", delegate, constrained("audiences", list{"https://other.example"})),
		malformed("audience-none", "The list is empty.", constrained("audiences", list{})),
		malformed("audience-invisible", "A name has a bidi override.", constrained("audiences", list{"\u202e" + forge.Audience})),

		allowed("uses-one", "A single-use mandate.", constrained("uses", 1)),
		denied("LIMIT_USES")("uses-none", "No use is left.", constrained("uses", 0), shed),
		denied("LIMIT_USES")("uses-read", "A read is a use.", constrained("uses", 0), reads),
		malformed("uses-negative", "uses is -1.", constrained("uses", -1)),
		malformed("uses-text", "uses is a string.", constrained("uses", "1")),

		allowed("period-exact", "The payment uses up the month.", periods(object{"per": "month", "total": 42_50}, object{"per": "month", "uses": 1})),
		allowed("period-read", "A read draws on no total.", periods(object{"per": "day", "total": 0}), reads),
		denied("LIMIT_PERIOD")("period-total", "The payment is a cent over.", periods(object{"per": "week", "total": 42_49}), shed),
		denied("LIMIT_PERIOD")("period-uses", "No use is left this year.", periods(object{"per": "year", "uses": 0})),
		malformed("period-hour", "per is hour.", periods(object{"per": "hour", "uses": 1})),
		malformed("period-no-cap", "The period caps nothing.", periods(object{"per": "day"})),
		malformed("period-member", "The period has a currency.", periods(object{"per": "day", "total": 1, "currency": "USD"})),
		malformed("period-no-currency", "A total needs limits for its currency.", periods(object{"per": "day", "total": 1}), root("limits", omit)),
		malformed("period-twice", "One period has two totals.", periods(object{"per": "day", "total": 1}, object{"per": "day", "total": 2})),
	}
}

func argumentCases() []testCase {
	refused, malformed := deniedAt(0, "ARGUMENT_NOT_PERMITTED"), deniedAt(0, "MALFORMED")
	rules := func(rules ...any) edit { return constrained("arguments", rules) }
	rule := func(name string, value any) edit { return rules(object{"at": "/v", name: value}) }
	is := func(value any) edit { return statesArguments(object{"v": value}) }
	iban := rules(object{"at": "/to/iban", "in": list{"DE66", "DE67"}})
	cases := []testCase{
		allowed("argument-in", "The value is listed.", iban, statesArguments(object{"to": object{"iban": "DE67"}})),
		allowed("argument-in-object", "Values are compared as JSON.", rule("in", list{object{"a": list{1, nil}}}), is(object{"a": list{jsontext.Value("1.0"), nil}})),
		refused("argument-not-in", "The value is not listed.", iban, shed, statesArguments(object{"to": object{"iban": "de67"}})),
		refused("argument-missing", "The value is missing.", iban, statesArguments(object{"to": object{}})),
		refused("argument-in-list", "The object is wrapped in a list.", iban, statesArguments(object{"to": list{object{"iban": "DE67"}}})),
		refused("argument-twin", "IBAN stands beside iban.", iban, statesArguments(object{"to": object{"iban": "DE67", "IBAN": "XX00"}})),
		refused("argument-parent-twin", "To stands beside to.", iban, statesArguments(object{"to": object{"iban": "DE67"}, "To": object{"iban": "XX00"}})),
		refused("argument-unstated", "The service states no arguments.", iban),
		refused("argument-other-type", "The string 1 is not the number 1.", rule("in", list{1}), is("1")),
		refused("argument-second-rule", "Every rule applies.", rules(object{"at": "/v", "min": 1}, object{"at": "/v", "max": 2}), is(3)),
		allowed("argument-bounds", "Both bounds are allowed.", rules(object{"at": "/v", "min": 0.1, "max": 0.1}), is(0.1)),
		refused("argument-over", "The next double is over.", rule("max", 0.3), is(0.30000000000000004)),
		refused("argument-under", "The value is under min.", rule("min", 0), is(-1e-300)),
		refused("argument-number-as-text", "A string is no number.", rule("max", 10), is("5")),
		refused("argument-null", "null is no number.", rule("max", 10), is(nil)),
		refused("argument-prefix-number", "A number is no string.", rule("prefix", "1"), is(12)),
		allowed("argument-prefix-text", "Without a slash, a prefix is plain text.", rule("prefix", "DE"), is("DE66")),
		refused("argument-prefix-relative", "With one, it is a folder.", rule("prefix", "data"), is("data-other/a")),
		malformed("argument-no-rule", "The rule restricts nothing.", rules(object{"at": "/v"})),
		malformed("argument-no-pointer", "at is no pointer.", rules(object{"at": "v", "min": 1})),
		malformed("argument-unknown", "The rule has a pattern.", rule("pattern", ".*")),
		malformed("argument-empty-in", "in is empty.", rule("in", list{})),
		malformed("argument-text-bound", "max is a string.", rule("max", "1")),
		malformed("argument-crossed-bounds", "min is above max.", rules(object{"at": "/v", "min": 2, "max": 1})),
		malformed("argument-number-and-text", "No value has both a prefix and a max.", rules(object{"at": "/v", "prefix": "a", "max": 1})),
		malformed("argument-empty-prefix", "The prefix is empty.", rule("prefix", "")),
		malformed("argument-climbing-prefix", "The prefix has a .. segment.", rule("prefix", "/data/../")),
		malformed("argument-33-rules", "There are 33 rules.", rules(slices.Repeat(list{object{"at": "/v", "min": 1}}, 33)...)),
		deniedAt(1, "MALFORMED")("argument-rounded-bound", "The hash would cover another number.", delegate, rule("max", jsontext.Value("9007199254740993"))),
	}
	for i, path := range []string{"/data", "/data/", "/data/a/b.txt", "/data/a..b", "/data/./50% off", "/data/caf%C3%A9"} {
		cases = append(cases, allowed(fmt.Sprint("path-inside-", i), fmt.Sprintf("%+q is inside /data.", path), rule("prefix", "/data"), is(path)))
	}
	for i, path := range []string{
		"/data-other", "/DATA/a", "/data/..", "/data/a/../../etc", `/data/..\etc`, "/data/%2e%2E/etc", "/data/.%2e%2fetc", "/data/%252e%252e/etc",
		"/data/%%32%65./etc", "/data/%u002e./etc", "/data/%5cetc", "/data/%c0%ae%c0%ae/etc", "/data/..;/etc", "/data/.. /etc", "/data/．．／etc",
		"/data/a\x00", "/data/.\t./etc", "/data/%252525252e./etc",
	} {
		cases = append(cases, refused(fmt.Sprint("path-outside-", i), fmt.Sprintf("%+q could lead outside /data.", path), rule("prefix", "/data"), is(path)))
	}
	return cases
}
