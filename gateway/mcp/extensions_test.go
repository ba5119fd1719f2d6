package mcp_test

import (
	"strings"
	"testing"

	"github.com/procura/procura/gateway/mcp/internal/mcptest"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

func TestExtensionsOnTools(t *testing.T) {
	r := newRig(t)
	r.Guard.Verifier = r.Verifier(r.Extended)
	r.Attest(mandate.Powers{Actions: []string{"*"}})
	r.Agent = r.ApproveEMandate(mandate.SCACredential, testworld.Limits(100_00, 300_00), testworld.ForCompany).
		DelegateSDJWT(testworld.Constrained(mandate.Constraints{
			Uses: new(int64(1)), Arguments: []mandate.ArgumentRule{{At: "/payee", Prefix: new(mcptest.Payee)}, {At: "/cents", Min: []byte("10")}},
		}))
	r.overScript(answering(`{"content":[{"type":"text","text":"paid"}]}`))
	for _, c := range []struct {
		cents int64
		want  string
	}{{9, "ARGUMENT_NOT_PERMITTED"}, {10, "paid"}, {10, "LIMIT_USES"}} {
		if text := r.post(toolCall("1", r.Pay(c.cents, "", ""))).text; !strings.Contains(text, c.want) {
			t.Errorf("got %s, want %s", text, c.want)
		}
	}
}
