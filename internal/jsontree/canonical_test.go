package jsontree

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gowebpki/jcs"

	"github.com/procura/procura/internal/testvectors"
)

func TestCanonicalizeGivesTheJCSVectors(t *testing.T) {
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		got, err := Canonicalize(testvectors.Read(t, "jcs/input/"+name+".json"))
		if want := testvectors.Read(t, "jcs/output/"+name+".json"); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v\nwant %s", name, got, err, want)
		}
	}
}

// checkCanonical compares an accepted text's canonical form with gowebpki/jcs's.
func checkCanonical(t *testing.T, text, got []byte) {
	t.Helper()
	// The reference takes no white space around a bare scalar.
	want, err := jcs.Transform(slices.Concat([]byte("["), text, []byte("]")))
	if err != nil || !bytes.Equal(got, want[1:len(want)-1]) {
		t.Fatalf("%q\ngot  %s\nwant %s, %v", text, got, want, err)
	}
	if again, err := Canonicalize(got); err != nil || !bytes.Equal(again, got) {
		t.Fatalf("%s becomes %s, %v", got, again, err)
	}
}

func TestCanonicalizeEqualsTheReference(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(8785, 1))}
	for range 3000 {
		text := []byte(g.value(4))
		got, err := Canonicalize(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		checkCanonical(t, text, got)
	}
}

func FuzzCanonicalize(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(8785, 2))}
	for range 20 {
		f.Add([]byte(g.value(3)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		root, err := Parse(text)
		if err != nil {
			return
		}
		got, err := root.Canonical()
		if err != nil {
			t.Fatalf("%q parses, but has no canonical form", text)
		}
		checkCanonical(t, text, got)
	})
}

// A generator writes valid JSON in its many spellings.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) value(depth int) string {
	space := g.pick("", "", " ", "\r\n\t")
	var items []string
	switch kind := g.IntN(3 + min(depth, 4)); kind {
	case 0:
		return space + g.pick("null", "true", "false")
	case 1:
		return g.number() + space
	case 2:
		return g.quote(g.text())
	case 3:
		for range g.IntN(5) {
			items = append(items, g.value(depth-1))
		}
		return "[" + strings.Join(items, ",") + space + "]"
	}
	seen := map[string]bool{}
	for range g.IntN(6) {
		if name := g.text(); !seen[name] {
			seen[name] = true
			items = append(items, g.quote(name)+space+":"+g.value(depth-1))
		}
	}
	return "{" + space + strings.Join(items, ",") + "}"
}

func (g generator) number() string {
	f := math.Float64frombits(g.Uint64())
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0) || g.IntN(4) == 0:
		return g.pick("0", "-0", "-0.0", "1.0", "1E3", "1e21", "999999999999999999999", "1e-6", "1e-7", "5e-324", "1e-400", "9007199254740993")
	case g.IntN(2) == 0:
		return fmt.Sprintf("%d.%de%d", g.Int64()>>g.IntN(64), g.IntN(1000), g.IntN(50)-30)
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

// text draws from where escaping changes, and where UTF-16 and UTF-8 sort apart.
func (g generator) text() (s string) {
	for range g.IntN(4) {
		s += g.pick("a", "A", "1", "\x00", "\b", "\n", "\x1f", `"`, `\`, "/", "<", "\x7f", "é", "\u2028", "\ud7ff", "\ue000", "\ufffd", "\uffff", "😂", "\U00010000")
	}
	return s
}

func (g generator) quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r >= ' ' && r != '"' && r != '\\' && g.IntN(2) == 0 {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&b, g.pick(`\u%04x`, `\u%04X`), unit)
		}
	}
	return `"` + b.String() + `"`
}
