package bridge_test

import (
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/receipt"
)

func TestChainWithEveryExtension(t *testing.T) {
	f := simple(t)
	f.Attest(mandate.Powers{Actions: []string{"*"}})
	holder := f.ApproveEMandate(mandate.SCACredential, testworld.Limits(100_00, 300_00), testworld.ForCompany).
		DelegateSDJWT(testworld.Constrained(mandate.Constraints{Uses: new(int64(1))}))
	f.config.Key = holder.Key
	must.Get(0, os.WriteFile(f.config.ChainFile, holder.JSON(), 0o600))
	c := f.connect()
	c.want("mandate_status", nil, "at most 1 call")
	c.want("pay", bill())
	c.want("pay", bill("cents", 1), "LIMIT_USES", "outside what the person approved")
	f.wantPayments(1)
}

func TestReceiptsComeThrough(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		c := f.connect()
		for want, args := range map[string]arguments{
			"ALLOW executed":           bill(),
			"ALLOW not-executed":       bill("then", "refuse"),
			"ALLOW unknown":            bill("then", "error 1001"),
			"DENY LIMIT_PER_OPERATION": bill("cents", 100_01),
		} {
			result := must.Get(c.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: args, Meta: mcp.Meta{receipt.MetaKey: true}}))
			signed, _ := result.Meta[receipt.MetaKey].(string)
			if got, err := receipt.Open(signed, f.ReceiptKey.Public()); err != nil || got.Decision+" "+string(got.Code)+got.Outcome != want {
				t.Errorf("got %+v and %v, want %s", got, err, want)
			}
		}
		if meta := must.Get(c.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: bill("cents", 1)})).Meta; meta[receipt.MetaKey] != nil {
			t.Errorf("a call that asked for no receipt got %v", meta)
		}
	})
}
