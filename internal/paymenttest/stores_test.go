package paymenttest

import (
	"net/http"
	"testing"

	"github.com/procura/procura/internal/daemon"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/mandate"
)

// beside returns a second rig in the same world.
func (r *rig) beside() *rig {
	return &rig{World: r.World, t: r.t, dir: r.t.TempDir(), log: new(syncText)}
}

func TestGatewaysOnOneStoreShareATotal(t *testing.T) {
	one, bank := newRig(t), startAPI(t, ok)
	settings := "store: " + testserver.Redis(t).URL + "\n" + plainBank(bank.URL, "", "none")
	must.Succeed(t, daemon.InitLedger(t.Context(), one.load(settings)))
	one.start(settings)
	two, a := one.beside().start(settings), one.approve("EUR", 100_00)
	one.send(a, transfer(mariasIBAN)).answered(http.StatusOK)
	two.send(a, transfer(mariasIBAN)).refused(mandate.LimitTotal, "")
	bank.wantCalls(1)
}

func TestGatewaysOnSeparateStoresEachAllowTheTotal(t *testing.T) {
	one, bank := newRig(t), startAPI(t, ok)
	settings := plainBank(bank.URL, "", "none")
	one.start(settings)
	two, a := one.beside().start(settings), one.approve("EUR", 100_00)
	one.send(a, transfer(mariasIBAN)).answered(http.StatusOK)
	two.send(a, transfer(mariasIBAN)).answered(http.StatusOK)
}
