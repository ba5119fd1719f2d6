package jsontree

import (
	"errors"
	"strings"
	"testing"
)

func nested(open, end string, depth int) string {
	return strings.Repeat(open, depth) + "0" + strings.Repeat(end, depth)
}

func TestParseNamesEachFault(t *testing.T) {
	for want, texts := range map[error][]string{
		nil:          {nested("[", "]", MaxDepth), nested(`{"a":`, "}", MaxDepth), `{"a":1,"A":2}`, `[{"a":1},{"a":1}]`, `"\ud83d\ude02"`, "1e-999"},
		ErrDepth:     {nested("[", "]", MaxDepth+1), nested(`{"a":`, "}", MaxDepth+1), strings.Repeat("[", 1<<20)},
		ErrDuplicate: {`{"a":1,"a":1}`, `{"a":1,"\u0061":2}`, `[{"b":{"":1,"c":2,"":3}}]`},
		ErrRange:     {"1e309", `{"a":[-1e999]}`},
		ErrSyntax: {
			"", " ", "1 2", "{}x", "{}]", "\ufeff{}", "[1,]", `{"a":1,}`, `{"a"}`, `{1:2}`, `{[]:2}`, "[}", "[", "]", "01", "+1", ".5", "NaN", "'a'",
			"\"\n\"", "\"\xff\"", "\"\xed\xa0\x80\"", `"\ud83d"`, `"\ude02"`, `"\ude02\ud83d"`, `{"\ud83d":1}`,
		},
	} {
		for _, text := range texts {
			if _, err := Parse([]byte(text)); !errors.Is(err, want) {
				t.Errorf("%.40q: got %v, want %v", text, err, want)
			}
		}
	}
}

func TestTreeKeepsOrderAndNumbersAndOwnsItsText(t *testing.T) {
	data := []byte(` {"z": 1.50, "a": ["x\n", null, true], "m": {}} `)
	root, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	clear(data)
	if _, err := Parse([]byte(`{"b":["other",1,2],"c":3}`)); err != nil {
		t.Fatal(err)
	}
	if got := string(root.Append(nil)); got != `{"z":1.50,"a":["x\n",null,true],"m":{}}` {
		t.Errorf("got %s", got)
	}
	if name, ok := root.Unknown("z", "m"); !ok || name != "a" {
		t.Errorf("Unknown = %q, %v", name, ok)
	}
	if absent := root.Get("Z").Get("b"); !absent.Is(Absent) || absent.Equals("") || root.Get("z").Equals("1.50") {
		t.Error("an absent member, or a number, passes as a string")
	}
}

func TestIntReadsNumbersAsJavaScriptDoes(t *testing.T) {
	for text, want := range map[string]struct {
		n  int64
		ok bool
	}{
		"1.0": {1, true}, "-1e3": {-1000, true}, "9007199254740991": {1<<53 - 1, true}, "1e300": {1<<62 - 1024, true},
		"1.5": {}, `"1"`: {}, "null": {},
	} {
		root, err := Parse([]byte(text))
		if n, ok := root.Int(); err != nil || n != want.n || ok != want.ok {
			t.Errorf("%s: got %d, %v, %v", text, n, ok, err)
		}
	}
}
