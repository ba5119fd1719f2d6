package ledger

import (
	"testing"
	"time"

	"github.com/procura/procura/store"
)

func TestASlowClockDoesNotEndARunningCall(t *testing.T) {
	eachStore(t, func(t *testing.T, remote store.Store) {
		b := newBank(t, remote)
		slow, operator, under := b.newGateway(), b.gateway(), grant(link("bills", 100))
		slow.clock = func() time.Time { return b.clock.Now().Add(-time.Minute) }
		running, dropped := slow.start().admit(slow.payment(under, 10, "")), operator.admit(operator.payment(under, 10, ""))

		b.clock.tick(DefaultTimeout - time.Second)
		wantError(t, second(operator.Reconcile(t.Context(), running.ID(), NotExecuted, Note{})), ErrPending)
		slow.crash()
		b.clock.tick(settleGrace + 2*time.Second)
		operator.reconcile(dropped.ID(), NotExecuted)
		b.clock.tick(maxLag)
		operator.reconcile(running.ID(), NotExecuted)
	})
}
