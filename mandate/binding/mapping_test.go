package binding_test

import (
	"encoding/json/v2"
	"errors"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate/binding"
)

const fullMapping = `{"action":"payments.transfer","body":"json",` +
	`"amount":{"value":"/a/*","unit":"minor","currency":"/c","exponents":{"ISK":2},"max_items":5},` +
	`"payee":{"account":"/to","scheme":"/s","secondary":"/r","fixed":"shop.example"},` +
	`"owner":{"account":"path:account","check":"claim"},` +
	`"require":[{"at":"/x","in":["1"],"optional":true,"reason":"why"}],"fields":["/f"],"query":[]}`

func TestMappingMarshalsBack(t *testing.T) {
	for _, text := range []string{
		fullMapping,
		`{"action":"a","amount":"none","payee":"none","owner":"none"}`,
		`{"action":"a","amount":"none","payee":{"host":"/h"},"owner":"upstream"}`,
	} {
		m := must.Get(parseMapping(text))
		must.Get(m.Compile([]string{"account"}))
		if got := string(must.Get(json.Marshal(m))); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
}

func TestDecodingNamesTheSetting(t *testing.T) {
	for text, want := range map[string]string{
		`{"amount":{"vaule":"/a"}}`: "/amount/vaule",
		`{"amount":{"None":true}}`:  "/amount/None",
		`{"payee":"upstream"}`:      "/payee",
		`{"owner":false}`:           "/owner",
	} {
		_, err := parseMapping(text)
		if fault, ok := errors.AsType[*json.SemanticError](err); !ok || string(fault.JSONPointer) != want {
			t.Errorf("%s: got %v, want an error at %s", text, err, want)
		}
	}
}

func TestCompileNamesTheSetting(t *testing.T) {
	for _, c := range []struct{ old, new, pointer string }{
		{`payments.transfer`, `payments.*`, "/action"},
		{`"json"`, `"yaml"`, "/body"},
		{`"json"`, `"json","namespace":"urn:x"`, "/namespace"},
		{`"json"`, `"form"`, "/amount/value"},
		{`"/a/*"`, `"amount"`, "/amount/value"},
		{`"/a/*"`, `"/a~2"`, "/amount/value"},
		{`"/a/*"`, `"/a"`, "/amount/max_items"},
		{`"unit":"minor",`, ``, "/amount/unit"},
		{`"minor"`, `"decimal"`, "/amount/exponents"},
		{`"minor","currency":"/c"`, `"decimal","currency":"BTC"`, "/amount/currency"},
		{`"/c"`, `"euro"`, "/amount/currency"},
		{`"ISK":2`, `"ISK":-1`, "/amount/exponents/ISK"},
		{`"ISK":2`, `"ISK":2,"isk":0`, "/amount/exponents/isk"},
		{`"ISK"`, `"XYZ"`, "/amount/exponents/XYZ"},
		{`"account":"/to"`, `"host":"/to"`, "/payee"},
		{`"/s"`, `"/l/*/s"`, "/payee/scheme"},
		{`shop.example`, `https://shop.example`, "/payee/fixed"},
		{`path:account`, `path:acount`, "/owner/account"},
		{`claim`, `name`, "/owner/check"},
		{`"in":["1"]`, `"in":[]`, "/require/0/in"},
		{`"in":["1"]`, `"is":"absent"`, "/require/0/optional"},
		{`"in":["1"]`, `"is":"there"`, "/require/0/is"},
		{`"in":["1"]`, `"equals":"/a/*"`, "/require/0/equals"},
		{`"in":["1"],`, ``, "/require/0"},
		{`"/f"`, `"f"`, "/fields/0"},
	} {
		_, err := must.Get(parseMapping(strings.Replace(fullMapping, c.old, c.new, 1))).Compile([]string{"account"})
		if fault, ok := errors.AsType[*binding.SettingError](err); !ok || fault.Pointer != c.pointer {
			t.Errorf("%s: got %v, want an error at %s", c.new, err, c.pointer)
		}
	}
}

func TestNoPartMayBeLeftOut(t *testing.T) {
	for pointer, text := range map[string]string{
		"/amount": `{"action":"a","payee":"none","owner":"none"}`,
		"/payee":  `{"action":"a","amount":"none","payee":{},"owner":"none"}`,
		"/owner":  `{"action":"a","amount":"none","payee":"none"}`,
	} {
		_, err := must.Get(parseMapping(text)).Compile(nil)
		if fault, ok := errors.AsType[*binding.SettingError](err); !ok || fault.Pointer != pointer || !strings.Contains(fault.Problem, "none") {
			t.Errorf("got %v, want an error at %s that offers none", err, pointer)
		}
	}
}
