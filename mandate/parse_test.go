package mandate_test

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

type memberRule struct {
	path      string
	good, bad list
}

func each(values ...any) (lists list) {
	for _, value := range values {
		lists = append(lists, list{value})
	}
	return lists
}

func status(uri, index any) object { return object{"status_list": object{"uri": uri, "idx": index}} }

var (
	omit    = forge.Omit
	longURI = "https://a.example/" + strings.Repeat("a", 2030)
)

var mandateRules = []memberRule{
	{"v", list{"0.1"}, list{omit, "0.2", 0.1, ""}},
	{"id", list{"12345678", "😀😀😀😀"}, list{omit, "1234567", "ééééééé", 12345678}},
	{"agent", list{object{"jwk": object{}}}, list{omit, object{}, "key", object{"jwk": list{}}}},
	{"agent.jwk.kid", list{"any", 1, nil}, nil},
	{"agent.jwk.d", list{omit}, list{"AQ", ""}},
	{"agent.kid", list{omit}, list{"1"}},
	{"actions", each("*", "a", "a.*", "a_1.b-2.c", "-"), append(
		each("", ".", "a.", ".a", "a..b", "A", "a*", "*.a", "*.*", ".*", "a.*.b", "a.*.*", "a b", "a\n", "é", 1, nil), omit, list{}, "a")},
	{"counterparties", append(each("x", "X.Example", "*.com", "-a-.example", strings.Repeat("a", 300)), omit), append(
		each("", "*", "*.", "x.", ".x", "a..x", "a_b.x", "*x.com", "a.*.x", "*.*.x", "x/y", "x:443", "x\n", "é.x", 1, nil), list{}, "x")},
	{"counterparty", list{omit}, list{"water.example"}},
	{"Actions", list{omit}, list{list{"*"}}},
	{"limits", list{omit, object{"currency": "EUR", "total": 0}, object{"currency": "EUR", "per_operation": 0}},
		list{object{}, object{"currency": "EUR"}, object{"total": 1}, list{}}},
	{"limits.currency", list{"QQQ"}, list{"eur", "EU", "EURO", "E1R", "É1", 978}},
	{"limits.total", list{0, 1e30, jsontext.Value("1.0"), jsontext.Value("1e3"), jsontext.Value("-0")}, list{-1, 0.5, "1", true}},
	{"limits.per_operation", list{omit, 1 << 40}, list{-1, 0.5, "1"}},
	{"limits.daily", list{omit}, list{1}},
	{"nbf", list{forge.Now + 30*forge.Day - 1}, list{omit, forge.Now + 30*forge.Day, float64(forge.Now) + 0.5, "0", 1e300}},
	{"exp", list{forge.Now - 3599}, list{omit, forge.Now - 3600, float64(forge.Now) + 0.5, "0", -1e300}},
	{"delegation", list{omit}, list{object{}, 1, object{"max_depth": 1, "to": "anyone"}}},
	{"delegation.max_depth", list{0, 5}, list{-1, 6, 1.5, "1", 1 << 32}},
	{"purpose", list{omit, "", "Pay the bills", "a\u00a0b", "Luce è € 😀", strings.Repeat("é", 500), strings.Repeat("😀", 250)}, list{
		"a\nb", "a\rb", "a\tb", "a\x00b", "a\x7fb", "a\u0085b", "a\u2028b", "a\u2029b", "a\u202eb", "a\u2066b", "a\u200fb", "a\u200bb", "a\u200db",
		"a\ufeffb", "a\u00adb", "a\U000E0041b", " a", "a ", " ", "\u3000a", "a  b", "a\u00a0\u00a0b", "a \u2003b",
		strings.Repeat("a", 501), strings.Repeat("😀", 250) + "a", 1}},
	{"status", list{omit, status("https://a.example", 0), status(longURI, 1<<53-1)}, list{
		object{}, status("http://a.example", 0), status("https://", 0), status("a.example", 0), status(longURI+"a", 0), status(omit, 0),
		status(longURI, -1), status(longURI, 1<<53), status(longURI, 0.5), status(longURI, omit),
		object{"status_list": object{"uri": longURI, "idx": 0, "bits": 1}},
		object{"status_list": object{"uri": longURI, "idx": 0}, "other": 1}}},
	{"principal", list{omit, object{"type": "legal_person", "euid": "ITRI.12345678901", "role": "director"}}, list{
		object{"type": "legal_person"}, object{"type": "person", "euid": "ITRI.1"}, object{"type": "legal_person", "euid": "1"},
		object{"type": "legal_person", "euid": "ITRI.1", "name": "Acme"}}},
}

func TestMandateMembers(t *testing.T) {
	for _, rule := range mandateRules {
		for _, depth := range []int{0, 3} {
			check := func(values list, code mandate.Code) {
				for _, value := range values {
					_, err := mandate.Parse(mandateJSON(object{rule.path: value}), depth)
					wantCode(t, fmt.Sprintf("%s = %.60q", rule.path, fmt.Sprint(value)), err, code, depth)
				}
			}
			check(rule.good, "")
			if rule.bad != nil {
				check(append(list{nil}, rule.bad...), mandate.Malformed)
			}
		}
	}
}

func TestLifetime(t *testing.T) {
	for _, window := range []object{
		{"nbf": 0, "exp": 7_776_001}, {"nbf": -1e300, "exp": 1e300}, {"nbf": 0, "exp": 1e19, "v": "9"},
	} {
		_, err := mandate.Parse(mandateJSON(window), 0)
		wantCode(t, fmt.Sprint("root ", window), err, mandate.LifetimePolicy, 0)
		_, err = mandate.Parse(mandateJSON(window), 1)
		wantCode(t, fmt.Sprint("child ", window), err, mandate.Malformed, 1)
	}
	_, err := mandate.Parse(mandateJSON(object{"nbf": 0, "exp": 7_776_000}), 0)
	wantCode(t, "exactly 90 days", err, "", 0)
}

func TestHashIsOfTheMandateAsReceived(t *testing.T) {
	text := jsontext.Value(mandateJSON(object{"counterparties": list{"Water.Example"}, "agent.jwk.ext": true, "purpose": ""}))
	want := forge.Hash(text)
	if err := text.Indent(); err != nil {
		t.Fatal(err)
	}
	respelled := strings.NewReplacer("30000", "3.0e4", "EUR", `\u0045UR`).Replace(string(text))
	if got := must.Get(mandate.Parse([]byte(respelled), 0)).Hash; got != want {
		t.Errorf("hash %s, want %s", got, want)
	}
}

func TestCredentialStatusMayHaveOtherMembers(t *testing.T) {
	got := must.Get(mandate.ParseStatus([]byte(`{"identifier_list":{},"status_list":{"uri":"https://a.example/1","idx":7,"x":1}}`)))
	if got.List != (mandate.StatusEntry{URI: "https://a.example/1", Index: 7}) {
		t.Errorf("status: %+v", got)
	}
	for _, text := range []string{``, `null`, `{}`, `{"status_list":{"uri":"http://a.example","idx":7}}`} {
		if _, err := mandate.ParseStatus([]byte(text)); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

var invocationRules = []memberRule{
	{"mandate", list{"x"}, list{omit, "", 1}},
	{"action", list{"a", "a_1.b-2"}, list{omit, "", "*", "a.*", "A", "a.", "a b", "a\n", list{"a"}}},
	{"counterparty", list{omit, "x", "xn--e1a.example", "1.2.3.4", strings.Repeat("a", 63), strings.Repeat("a.", 126) + "a"}, list{
		"", "evil.example/.ok.example", "evil.example?.ok.example", "evil.example#.ok.example", "https://ok.example", "*.ok.example",
		"OK.example", "ok.example.", "a@ok.example", "ok.example:443", "-a.example", "a-.example", "a_b.example", "ok.example\n", "\u212a.example",
		strings.Repeat("a", 64), strings.Repeat("a.", 126) + "aa"}},
	{"amount", list{omit}, list{object{}, 1, "1", list{}}},
	{"amount.value", list{0, 1<<53 - 1, jsontext.Value("1.0"), jsontext.Value("1e3")}, list{omit, "1", -1, 0.5, 1 << 53, 1e300, true}},
	{"amount.currency", list{"QQQ"}, list{omit, "eur", "EURO", ""}},
	{"amount.fee", list{omit}, list{1}},
	{"aud", list{"x"}, list{omit, "", list{"x"}}},
	{"nonce", list{"n", strings.Repeat("é", 256)}, list{omit, "", 1, strings.Repeat("n", 257), strings.Repeat("😀", 129)}},
	{"args_hash", list{"x"}, list{omit, 1}},
	{"idem", list{omit, "AZaz09_-AZaz09_-", strings.Repeat("k", 128)}, list{"", strings.Repeat("k", 15), strings.Repeat("k", 129), "0123456789abcde.", 1}},
	{"jti", list{omit}, list{"1"}},
	{"Amount", list{omit}, list{1}},
}

func TestInvocationMembers(t *testing.T) {
	leaf := received(nil)
	for _, rule := range invocationRules {
		check := func(values list, code mandate.Code) {
			for _, value := range values {
				d := forge.New()
				d.Invocation.Claims["args_hash"], d.Invocation.Claims["idem"] = "x", "0123456789abcdef"
				d.Invocation.Claims.Set(rule.path, value)
				_, signed := d.Build()
				_, err := leaf.OpenInvocation(signed, now)
				wantCode(t, fmt.Sprintf("%s = %.60q", rule.path, fmt.Sprint(value)), err, code, mandate.NoDepth)
			}
		}
		check(rule.good, "")
		check(append(list{nil}, rule.bad...), mandate.Malformed)
	}
}
