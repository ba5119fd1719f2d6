package ledger

import (
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A State is where a reservation stands. All but Released count as spent.
type State string

// The states. Committed is final.
const (
	Pending   State = "pending"
	Unknown   State = "unknown"
	Committed State = "committed"
	Released  State = "released"
)

// An Outcome is what became of a call, in the profile's words.
type Outcome string

// The outcomes. Only certainty is NotExecuted: it gives the budget back.
const (
	Executed       Outcome = "executed"
	NotExecuted    Outcome = "not-executed"
	OutcomeUnknown Outcome = "unknown"
)

func (o Outcome) state() State {
	switch o {
	case Executed:
		return Committed
	case NotExecuted:
		return Released
	}
	return Unknown
}

// A Call is what was asked for. It holds nothing of the person's identity.
type Call struct {
	// Route names the route or tool.
	Route  string          `json:"route,omitempty"`
	Action string          `json:"action"`
	Payee  string          `json:"payee,omitempty"`
	Amount *mandate.Amount `json:"amount,omitzero"`
}

// A Reservation is made for each admitted call with an amount or an idem, or
// that counts as a use.
type Reservation struct {
	ID    string `json:"id"`
	State State  `json:"state,omitempty"`
	Call
	Created     time.Time `json:"created"`
	Gateway     string    `json:"gateway,omitempty"`
	PrincipalID string    `json:"principal_id"`
	// Mandates are the chain's mandate hashes, root first.
	Mandates []string `json:"mandates"`
	// Accepted tells "the upstream took it and has not settled it yet" from "no
	// answer". Reference is the upstream's own id for the call.
	Accepted  bool   `json:"accepted,omitzero"`
	Reference string `json:"reference,omitempty"`
}

// A record is a reservation as it is stored, with what settling it must touch.
type record struct {
	Reservation
	// Due is the Unix millisecond from which a pending call reads as unknown.
	Due     int64    `json:"due,omitzero"`
	Charges []Charge `json:"charges,omitempty"`
	Intent  *intent  `json:"intent,omitzero"`
}

// An intent is a reservation's claim on an idempotency key.
type intent struct {
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
	// Expires applies once the call has been executed.
	Expires int64 `json:"expires"`
}

// A claim is what an idempotency key holds: the attempt that has it.
type claim struct {
	ID          string `json:"id"`
	State       State  `json:"state"`
	Fingerprint string `json:"fingerprint"`
	Due         int64  `json:"due"`
	// Rivals are other attempts that hold the key with it. Only a rebuild makes
	// them, when the logs leave open which of several may have run.
	Rivals []string `json:"rivals,omitempty"`
}

func (s State) isOpen() bool { return s == Pending || s == Unknown }

// at returns the state as it reads at now.
func (s State) at(due int64, now time.Time) State {
	if s == Pending && now.UnixMilli() >= due {
		return Unknown
	}
	return s
}

// next returns the state that an outcome leads to. Proof of execution counts
// even after a release, and nothing undoes it.
func (s State) next(outcome Outcome) State {
	if s.isOpen() || outcome == Executed {
		return outcome.state()
	}
	return s
}

func (r *record) reservation(now time.Time) Reservation {
	reservation := r.Reservation
	reservation.State = r.State.at(r.Due, now)
	return reservation
}

func (r *record) counterKey(c Charge) string { return counterScope(r.Mandates[:c.Depth+1]) + c.Meter }

// put stores the record. An open one is listed and never expires.
func (r record) put(now time.Time) store.Write {
	if r.State.isOpen() {
		return store.Put(openKey(r.ID), r.encode(), store.Never)
	}
	if r.State == Committed {
		// Nothing follows a commit, so these are dead weight for a week.
		r.Charges, r.Intent = nil, nil
	}
	return store.Put(closedKey(r.ID), r.encode(), now.Unix()+retention)
}

// putClaim makes the idempotency key follow the record's state.
func (r *record) putClaim() store.Write {
	if r.State == Released {
		return store.Delete(r.Intent.Key)
	}
	expires := int64(store.Never)
	if r.State == Committed {
		expires = r.Intent.Expires
	}
	return store.Put(r.Intent.Key, encode(&claim{ID: r.ID, State: r.State, Fingerprint: r.Intent.Fingerprint, Due: r.Due}), expires)
}

// moveTo adds the writes that take r to the state that result leads to, and
// returns r in that state. ownsKey says whether the idempotency key follows.
func (r record) moveTo(t *transaction, result Result, ownsKey bool, now time.Time) *record {
	from := r.State
	r.State, r.Accepted = from.next(result.Outcome), result.Accepted
	if result.Reference != "" {
		r.Reference = result.Reference
	}
	if from.isOpen() && !r.State.isOpen() {
		t.write(store.Delete(openKey(r.ID)))
	}
	for _, charge := range r.Charges {
		switch {
		case r.State == Released:
			t.write(store.Add(r.counterKey(charge), -charge.N, charge.Expires))
		case from == Released:
			t.write(store.Add(r.counterKey(charge), charge.N, charge.Expires))
		}
	}
	if r.Intent != nil && ownsKey {
		t.write(r.putClaim())
		if r.State == Committed && result.Response != nil {
			t.write(store.Put(responseKey(r.ID), encode(result.Response), now.Unix()+responseRetention))
		}
	}
	t.write(r.put(now))
	return &r
}
