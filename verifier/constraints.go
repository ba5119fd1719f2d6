package verifier

import (
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// checkConstraints applies those of every mandate that need no ledger.
func checkConstraints(call *Verified) error {
	var arguments mandate.Lookup
	if stated := call.request.Arguments; stated != nil && stated.Hash() == call.invocation.ArgsHash {
		arguments = stated.Lookup
	}
	for _, m := range call.grant.mandates {
		if err := m.CheckConstraints(call.request.Audience, arguments); err != nil {
			return err
		}
	}
	return nil
}

// capsOf returns the constraints of m that the ledger enforces.
func capsOf(m *mandate.Received) (caps []ledger.Cap) {
	if m.Constraints == nil {
		return nil
	}
	if uses := m.Constraints.Uses; uses != nil {
		caps = append(caps, ledger.Cap{Limit: *uses})
	}
	for _, period := range m.Constraints.Periods {
		if period.Total != nil {
			caps = append(caps, ledger.Cap{Per: period.Per, Currency: m.Limits.Currency, Limit: *period.Total})
		}
		if period.Uses != nil {
			caps = append(caps, ledger.Cap{Per: period.Per, Limit: *period.Uses})
		}
	}
	return caps
}
