package mcp_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/receipt"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/verifier"
)

func TestReceipts(t *testing.T) {
	key, found := identity.NewKey(), regexp.MustCompile(`"procura/receipt":"([^"]*)"`)
	const forged = `{"content":[],"_meta":{"procura/receipt":"the server's own"}}`
	for _, tc := range []struct {
		want   string
		cents  int64
		server script
	}{
		{"ALLOW executed", 1, answering(forged)},
		{"ALLOW unknown", 1, func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) }},
		{"ALLOW unknown", 1, failing(200, -32603)},
		{"ALLOW unknown", 1, plain(502)},
		{"ALLOW not-executed", 1, plain(429)},
		{"ALLOW not-executed", 1, func(w http.ResponseWriter, r *http.Request, _ string) { failing(400, -32000)(w, r, "null") }},
		{"DENY LIMIT_PER_OPERATION", 101_00, answering(forged)},
	} {
		r := newRig(t)
		r.Guard.Verifier = r.Verifier(func(c *verifier.Config) { c.ReceiptKey = key })
		r.overScript(tc.server)
		if text := r.post(toolCall("1", r.Pay(tc.cents, "", ""))).text; strings.Contains(text, receipt.MetaKey) {
			t.Errorf("a call that asked for no receipt got %s", text)
		}
		params := r.Pay(tc.cents, "", "")
		params.Meta[receipt.MetaKey] = true
		text := r.post(toolCall("2", params)).text
		matches := found.FindAllStringSubmatch(text, -1)
		if len(matches) != 1 {
			t.Fatalf("want one receipt in %s", text)
		}
		if got := must.Get(receipt.Open(matches[0][1], key.Public())); got.Decision+" "+string(got.Code)+got.Outcome != tc.want || got.Amount.Value != tc.cents {
			t.Errorf("got %+v, want %s", got, tc.want)
		}
	}
}
