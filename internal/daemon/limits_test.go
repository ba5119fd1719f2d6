package daemon_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate/binding"
)

// The figures are those of docs/limits.md, written out so that neither moves alone.
func TestLimitsOfARequest(t *testing.T) {
	s := newSite(t).start()
	agent := s.world.Approve(plenty())
	inHeader := func(name, start string) func(int) *http.Request {
		return func(n int) *http.Request {
			r := s.payment(agent, 1)
			r.Header.Set(name, start+strings.Repeat("A", n-len(start)))
			return r
		}
	}
	// The signature is of another body, which shows only once this one has been read.
	inBody := func(body string) *http.Request {
		signed := s.payment(agent, 1)
		r := s.request(http.MethodPost, signed.URL.Path, body)
		r.Header = signed.Header
		return r
	}
	const start = `{"iban":"` + waterIBAN + `","cents":1,"x":`
	for _, c := range []struct {
		limit, step int
		request     func(n int) *http.Request
		refusal     string
	}{
		{64 << 10, 1, inHeader(binding.HeaderChain, ""), "Plenipo-Chain is longer"},
		{8 << 10, 1, inHeader(binding.HeaderInvocation, "a.b."), "Plenipo-Invocation is longer"},
		{240 << 10, 32 << 10, inHeader("Padding", ""), "Header Fields Too Large"},
		{1 << 20, 1, func(n int) *http.Request { return inBody(start + strings.Repeat(" ", n-len(start)-2) + "0}") }, "body_too_large"},
		{64, 1, func(n int) *http.Request {
			return inBody(start + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}")
		}, "nested more than 64"},
		{256, 1, func(n int) *http.Request { return inBody(`{"cents":1,"iban":"` + strings.Repeat("x", n) + `"}`) }, "longer than 256"},
	} {
		if within := s.do(c.request(c.limit)); within.status == 0 || strings.Contains(within.body, c.refusal) {
			t.Errorf("at %d: %s", c.limit, within.body)
		}
		if past := s.do(c.request(c.limit + c.step)); past.status/100 != 4 || !strings.Contains(past.body, c.refusal) {
			t.Errorf("past %d: got %d %s, want %s", c.limit, past.status, past.body, c.refusal)
		}
	}
}

func TestLimitsOfFiles(t *testing.T) {
	s := newSite(t).edit("payees:\n  water.example: ["+waterIBAN+"]", "payees: payees.csv\npolicy: {cedar: rules.cedar}")
	files := map[string]struct {
		text  string
		limit int64
	}{
		"procura.yaml": {s.yaml, 4 << 20},
		"payees.csv":   {"water.example," + waterIBAN, 512 << 20},
		"rules.cedar":  {"permit(principal, action, resource);", 1 << 20},
		"admin.token":  {adminToken, 16 << 10},
	}
	for name, file := range files {
		s.write(name, file.text)
	}
	for name, file := range files {
		must.Get(0, os.Truncate(s.path(name), file.limit+1))
		if output, status := s.procura("check"); status != 2 || !strings.Contains(output, name+": it is larger than") {
			t.Errorf("%s: %d %s", name, status, output)
		}
		s.write(name, file.text+strings.Repeat("\n", int(min(file.limit, 4<<20))-len(file.text)))
	}
	if output, status := s.procura("check"); status != 0 {
		t.Error(output)
	}
}
