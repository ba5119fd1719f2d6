package bridge_test

import (
	"os"
	"testing"

	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

func TestChainWithEveryExtension(t *testing.T) {
	f := simple(t)
	f.Attest(mandate.Powers{Actions: []string{"*"}})
	holder := f.ApproveEMandate(mandate.SCACredential, testworld.Limits(100_00, 300_00), testworld.ForCompany).
		DelegateSDJWT(testworld.Constrained(mandate.Constraints{Uses: new(int64(1))}))
	f.config.Key = holder.Key
	must(0, os.WriteFile(f.config.ChainFile, holder.JSON(), 0o600))
	c := f.connect()
	c.want("mandate_status", nil, "at most 1 call")
	c.want("pay", bill())
	c.want("pay", bill("cents", 1), "LIMIT_USES", "outside what the person approved")
	f.wantPayments(1)
}
