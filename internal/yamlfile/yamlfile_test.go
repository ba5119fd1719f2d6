package yamlfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/internal/yamlfile"
)

type settings struct {
	Name    string              `json:"name"`
	Public  bool                `json:"public"`
	Count   int                 `json:"count"`
	Timeout time.Duration       `json:"timeout"`
	Lists   map[string][]string `json:"lists"`
	Items   []settings          `json:"items"`
}

const sample = `name: Zoë # a comment
lists:
  accounts: [007, 99999912345678901234, 1.50, true, 2026-01-02]
items:
  - &first {name: a, timeout: 30 s, public: True}
  - <<: *first
    name: b
    count: 2
`

func parse(text string) (s settings, f *yamlfile.File, err error) {
	f, err = yamlfile.Parse("f.yaml", []byte(text), &s)
	return s, f, err
}

func TestHoweverItIsSaved(t *testing.T) {
	want := settings{
		Name: "Zoë", Lists: map[string][]string{"accounts": {"007", "99999912345678901234", "1.50", "true", "2026-01-02"}},
		Items: []settings{{Name: "a", Timeout: 30 * time.Second, Public: true}, {Name: "b", Timeout: 30 * time.Second, Public: true, Count: 2}},
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n"), wide, "---\n" + sample + "---\n"} {
		var got settings
		path := filepath.Join(t.TempDir(), "f.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := yamlfile.Read(path, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	bomb := "items: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("k%d: &a%d [*a%d, *a%[3]d]\n", i, i+1, i)
	}
	for text, want := range map[string]string{
		"# nothing":                     "f.yaml holds no settings",
		"name: a\nnamw: b":              `f.yaml:2: namw: unknown key; did you mean "name"?`,
		"items:\n- {}\n- {Public: no}":  `f.yaml:3: items[1].Public: unknown key; did you mean "public"?`,
		"colour: red":                   "the keys here are name, public, count",
		"name: a\ncount: 1\nname: b":    `f.yaml:3: "name" is already set on line 1`,
		"public: yes":                   "f.yaml:1: public: must be true or false",
		"count: 1.5":                    "f.yaml:1: count: must be a whole number",
		"timeout: 30":                   "f.yaml:1: timeout: must be a positive time with its unit",
		"lists:\n  a: b":                "f.yaml:2: lists.a: must be a list",
		"lists:\n  a:\n  # - b":         "f.yaml:2: lists.a: has no item",
		"lists:":                        "f.yaml:1: lists: has no item",
		"name: {account}":               "f.yaml:1: name: must be text; put quotes",
		"items:\n\t- {}":                "indent with spaces",
		"items: [{name: ${HOME}}]":      "put quotes around a value that has braces",
		"name: a\n---\nname: b":         "a second YAML document",
		"name: ${PROCURA_TEST_NOT_SET}": "f.yaml:1: the environment variable PROCURA_TEST_NOT_SET is not set",
		"name:\u00a0a\ncount: 1":        "line 1 has a no-break space",
		"name: *missing":                "missing",
		"<<: [a]":                       "<< takes one alias",
		"items: &a [*a]":                "nested more than 64 deep",
		bomb:                            "too many values",
	} {
		if _, _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestAVariableIsNeverYAML(t *testing.T) {
	const text = "x\"\npublic: true # ${COUNT}"
	t.Setenv("TEXT", text)
	t.Setenv("COUNT", "7")
	got, _, err := parse("name: <${TEXT}>\ncount: ${COUNT}")
	if err != nil || !reflect.DeepEqual(got, settings{Name: "<" + text + ">", Count: 7}) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if _, _, err = parse("count: ${TEXT}"); err == nil || strings.Contains(err.Error(), "public") {
		t.Fatalf("got %v, want an error without the value", err)
	}
}

func TestWhereASettingIs(t *testing.T) {
	_, f, err := parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	for pointer, want := range map[string]string{
		"/items/1/count": "f.yaml:8: items[1].count: x", "/items/0/absent": "f.yaml:5: items[0].absent: x", "/absent/0": "f.yaml:1: absent.0: x",
	} {
		if got := f.Errorf(pointer, "x").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if lines := f.Lines("/items"); lines["/0"] != 5 || lines["/1/name"] != 7 {
		t.Errorf("got %v", lines)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("? [a]\n: !!binary x\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := parse(text); err != nil && !strings.HasPrefix(err.Error(), "f.yaml") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}
