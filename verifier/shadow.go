package verifier

import (
	"github.com/procura/procura/verifier/ledger"
)

// Shadow returns a verifier that says what v would decide, but spends nonces and
// budget in a ledger of its own, which should have no audit log. Revocations and
// enrolments are read from v's ledger. A call that it allows is not authorised.
//
// Its records go to v's audit log under names that start with "shadow.", which
// no rebuild reads. Close it before either ledger.
func (v *Verifier) Shadow(own *ledger.Ledger) *Verifier {
	shadow := New(v.config)
	shadow.chains, shadow.shadow, shadow.refusals.prefix = v.chains, own, shadowPrefix
	return shadow
}

const shadowPrefix = "shadow."

type shadowSettlementEvent struct {
	ID      string         `json:"id"`
	Outcome ledger.Outcome `json:"outcome"`
	Status  int            `json:"status,omitzero"`
}

func (shadowSettlementEvent) EventName() string { return shadowPrefix + "settlement" }
