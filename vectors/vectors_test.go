package vectors_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testvectors"
	"github.com/procura/procura/vectors"
)

// passes is stricter than the runner: a refusal with no expected depth must have none.
func passes(t *testing.T, text []byte, count int) {
	results := must.Get(must.Get(vectors.Parse(bytes.NewReader(text))).Run(t.Context()))
	if len(results) != count {
		t.Errorf("%d results, want %d", len(results), count)
	}
	for _, result := range results {
		if !result.Passed || result.Got.String() != result.Want.String() {
			t.Errorf("%s: got %s (%s), want %s", result.ID, result.Got, result.Detail, result.Want)
		}
	}
}

func TestPlenipoVectors(t *testing.T) { passes(t, testvectors.Read(t, "plenipo/plenipo-0.2.json"), 15) }

func TestOurVectors(t *testing.T) {
	for name, file := range map[string]*vectors.File{"core.json": vectors.Core(), "departures.json": vectors.Departures(), "extensions.json": vectors.Extensions()} {
		t.Run(name, func(t *testing.T) {
			committed, generated := jsontext.Value(must.Get(os.ReadFile(name))), must.Get(json.Marshal(file))
			passes(t, committed, len(file.Vectors))
			if err := committed.Compact(); err != nil || !bytes.Equal(committed, generated) {
				t.Errorf("%s is not what the generator writes; run go generate ./vectors", name)
			}
		})
	}
}

// An edit that finds nothing to change would leave a vector that tests nothing.
func TestNoTwoVectorsAreTheSame(t *testing.T) {
	seen := map[string]string{}
	for _, v := range slices.Concat(vectors.Core().Vectors, vectors.Departures().Vectors, vectors.Extensions().Vectors) {
		input := string(v.Chain) + *v.Invocation + string(must.Get(json.Marshal(v.Service)))
		if other, repeated := seen[input]; repeated {
			t.Errorf("%s is %s again", v.ID, other)
		}
		seen[input] = v.ID
	}
}

// sample returns a file with one vector, which is refused with ROOT_POLICY at 0.
func sample() *vectors.File {
	file := vectors.Departures()
	file.Vectors = file.Vectors[2:3]
	return file
}

func sampleText() string { return string(must.Get(json.Marshal(sample(), jsontext.WithIndent(" ")))) }

func TestWhatCountsAsPassing(t *testing.T) {
	for want, passed := range map[vectors.Decision]bool{
		{Verdict: "DENY"}:                                  true,
		{Verdict: "DENY", Code: "ROOT_POLICY"}:             true,
		{Verdict: "DENY", Code: "ROOT_POLICY", At: new(0)}: true,
		{Verdict: "DENY", Code: "ROOT_POLICY", At: new(1)}: false,
		{Verdict: "DENY", Code: "EXPIRED", At: new(0)}:     false,
		{Verdict: "ALLOW"}:                                 false,
	} {
		file := sample()
		file.Vectors[0].Expect = want
		if result := must.Get(file.Run(t.Context()))[0]; result.Passed != passed {
			t.Errorf("expecting %s: %+v", want, result)
		}
	}
}

func TestRunFetchesNothing(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the runner opened a connection") }
	server.StartTLS()
	defer server.Close()

	d := forge.New()
	d.PID.Claims["iss"], d.PID.Claims["status"] = server.URL, forge.Object{"status_list": forge.Object{"uri": server.URL + "/status", "idx": 0}}
	chain, invocation := d.Build()
	file := sample()
	file.Issuers[0].Name, file.Vectors[0].Chain, file.Vectors[0].Invocation = server.URL, chain, &invocation
	if got := must.Get(file.Run(t.Context()))[0].Got.String(); got != "DENY STATUS_UNAVAILABLE at 0" {
		t.Error(got)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	text := sampleText()
	for _, c := range []struct{ old, replacement, want string }{
		{text, ``, "the file is empty"},
		{text, `[]`, "one JSON object"},
		{text, `{"profile":"plenipo-0.2","notes":` + strings.Repeat("[", 100_000), "line 1"},
		{text, text + "{}", "not valid JSON"},
		{`"plenipo-0.2"`, `"plenipo-0.3"`, `profile must be "plenipo-0.2"`},
		{`"notes"`, `"note"`, `line 3: unknown member "/note"`},
		{`"notes"`, `"profile"`, `line 3: not valid JSON: duplicate`},
		{`"code"`, `"Code"`, `unknown member "/vectors/0/expect/Code"`},
		{`"now": `, `"skew": 0, "now": `, `unknown member "/vectors/0/verifier/skew"`},
		{`"now": 1798761600`, `"now": "today"`, `"/vectors/0/verifier/now" has the wrong type`},
		{`"now": 1798761600`, `"now": 1798761600000`, "now in Unix seconds"},
		{`"now": `, `"expected": {"amount": 5}, "now": `, "verifier.expected.amount must be"},
		{`"now": `, `"expected": {"amount": {"currency": "EUR"}}, "now": `, "verifier.expected.amount must be"},
		{`"now": `, `"expected": {"amount": {"value": 5, "currency": "EUR", "fee": 1}}, "now": `, "verifier.expected.amount must be"},
		{`"now": `, `"expected": {"counterparty": 5}, "now": `, "verifier.expected.counterparty must be"},
		{`"DENY"`, `"deny"`, `vector 1 ("legal-person-off"): expect.decision must be`},
		{`"DENY"`, `"ALLOW"`, "only with DENY"},
		{`"legal-person-off"`, `"a\n9 passed, 0 failed"`, "on one line"},
		{`"legal-person-off"`, `""`, "are required"},
	} {
		_, err := vectors.Parse(strings.NewReader(strings.Replace(text, c.old, c.replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.60s: %v, want %s", c.replacement, err, c.want)
		}
	}
	twice, none := sample(), sample()
	twice.Vectors, none.Vectors = append(twice.Vectors, twice.Vectors...), nil
	for want, source := range map[string]io.Reader{
		"same id":              bytes.NewReader(must.Get(json.Marshal(twice))),
		"at least one vector":  bytes.NewReader(must.Get(json.Marshal(none))),
		"larger than 16777216": strings.NewReader(strings.Repeat(" ", 16<<20+1)),
	} {
		if _, err := vectors.Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	text := []byte(strings.ReplaceAll(sampleText(), "\n", "\r\n"))
	passes(t, must.Get(unicode.UTF8BOM.NewEncoder().Bytes(text)), 1)
	passes(t, must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)), 1)
}

func FuzzParse(f *testing.F) {
	f.Add(sampleText())
	f.Add(strings.Replace(sampleText(), `"now": `, `"expected": {"counterparty": null, "amount": {"value": 5, "currency": "EUR"}}, "now": `, 1))
	f.Fuzz(func(t *testing.T, text string) {
		file, err := vectors.Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		written := must.Get(json.Marshal(file))
		again, err := vectors.Parse(bytes.NewReader(written))
		if err != nil || !bytes.Equal(must.Get(json.Marshal(again)), written) {
			t.Fatalf("written and read again: %v", err)
		}
	})
}
