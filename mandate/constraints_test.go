package mandate_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

var everyConstraint = object{
	"audiences": list{"https://a.example", "mcp://b.example"}, "uses": 1,
	"periods": list{object{"per": "month", "total": 200_00}, object{"per": "week", "total": 50_00, "uses": 3}},
	"arguments": list{
		object{"at": "/iban", "in": list{"DE\u202e66", 7}}, object{"at": "/n", "min": 0.5, "max": 10},
		object{"at": "/path", "prefix": "/data"}, object{"at": "/ref", "prefix": "INV-"},
	},
}

func TestConstraintsInWords(t *testing.T) {
	terms := received(object{"constraints": everyConstraint}).Terms()
	for _, want := range []mandate.Term{
		{Label: "Each month", Text: "at most 200.00 EUR (by the calendar, in UTC)"},
		{Label: "Each week", Text: "at most 50.00 EUR and 3 calls (Monday to Sunday, in UTC)"},
		{Label: "May be used", Text: "for at most 1 call in all, reads included"},
		{Label: "Only at", Text: "https://a.example, mcp://b.example"},
		{Label: "In every call", Text: `/iban must be "DE\u202e66" or 7`},
		{Label: "In every call", Text: "/n must be a number from 0.5 to 10"},
		{Label: "In every call", Text: `/path must be a path inside "/data"`},
		{Label: "In every call", Text: `/ref must start with "INV-"`},
	} {
		if !slices.Contains(terms, want) {
			t.Errorf("%v lacks %v", terms, want)
		}
	}
}

func FuzzConstraints(f *testing.F) {
	f.Add(must.Get(json.Marshal(everyConstraint)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if !jsontext.Value(text).IsValid() {
			return
		}
		m, err := mandate.Parse(mandateJSON(object{"constraints": jsontext.Value(text)}), 0)
		if err != nil {
			return
		}
		if again, err := m.Check(0); err != nil || again.Hash != m.Hash || !reflect.DeepEqual(again.Terms(), m.Terms()) {
			t.Fatalf("%s changed when it was written and read again: %v", text, err)
		}
	})
}

func TestPrefixIsCheckedOnlyInShortStrings(t *testing.T) {
	m := received(object{"constraints.arguments": list{object{"at": "/path", "prefix": "/data"}}})
	check := func(size int) error {
		return m.CheckConstraints("", func(string) (jsontext.Value, error) {
			return jsontext.Value(`"/data/` + strings.Repeat("a", size-len("/data/")) + `"`), nil
		})
	}
	if within, past := check(4096), check(4097); within != nil || past == nil || !strings.Contains(past.Error(), "longer than 4096") {
		t.Errorf("at the limit: %v; past it: %v", within, past)
	}
}

// However often a server decodes an allowed path, it stays in the folder.
func FuzzPrefix(f *testing.F) {
	for _, seed := range []string{"/data/a", "/data/../a", "/data/%2e%2e/a", "/data/%252e./a", "/data-other", `/data/..\a`} {
		f.Add(seed)
	}
	m := received(object{"constraints.arguments": list{object{"at": "/path", "prefix": "/data"}}})
	f.Fuzz(func(t *testing.T, value string) {
		text, err := json.Marshal(value)
		if err != nil || m.CheckConstraints("", func(string) (jsontext.Value, error) { return text, nil }) != nil {
			return
		}
		for decoded, round := value, 0; err == nil && round < 8; round++ {
			if !strings.HasPrefix(path.Clean(strings.ReplaceAll(decoded, `\`, "/"))+"/", "/data/") {
				t.Fatalf("%q was allowed, and reads as %q", value, decoded)
			}
			decoded, err = url.PathUnescape(decoded)
		}
	})
}
