package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/procura/procura/mandate"
)

// A model is the ledger's rules at their plainest: a list of attempts, from
// which totals are summed when needed. It shares no logic with the ledger.
type model struct {
	attempts []*attempt
	keys     map[string]*attempt
	nonces   map[string]bool
	revoked  map[string]bool
}

// A request is one signed call.
type request struct {
	chain       []Link
	value       int64
	idem, nonce string
	signed      time.Time
}

func (r request) key() string { return r.chain[0].Hash + r.idem }
func (r request) leaf() Link  { return r.chain[len(r.chain)-1] }

type attempt struct {
	request
	id    string
	state string
	due   time.Time
	// answered is when its response was stored, if it was.
	answered time.Time
}

func (a *attempt) stateAt(now time.Time) string {
	if a.state == "pending" && !now.Before(a.due) {
		return "unknown"
	}
	return a.state
}

func sameMandate(a, b Link) bool { return a.Hash == b.Hash }

// spent sums the attempts made under a chain or below it.
func (m *model) spent(chain []Link) (sum int64) {
	for _, a := range m.attempts {
		if a.state != "released" && len(a.chain) >= len(chain) && slices.EqualFunc(a.chain[:len(chain)], chain, sameMandate) {
			sum += a.value
		}
	}
	return sum
}

// judge returns the refusal of a request, or "". It changes nothing.
func (m *model) judge(r request, now time.Time) mandate.Code {
	stale, ends := r.signed.Add(120*time.Second), time.Unix(r.leaf().Expires, 0)
	holder := m.keys[r.key()]
	switch {
	case ends.Before(stale) && !now.Before(ends):
		return mandate.Expired
	case !now.Before(stale):
		return mandate.InvocationStale
	case slices.ContainsFunc(r.chain, func(l Link) bool { return m.revoked[l.Hash] || m.revoked[l.Agent] }):
		return mandate.Revoked
	case m.nonces[r.nonce]:
		return mandate.Replay
	case holder == nil:
	case holder.value != r.value || !sameMandate(holder.leaf(), r.leaf()):
		return mandate.IdempotencyConflict
	default:
		return map[string]mandate.Code{
			"pending": mandate.IdempotencyInProgress, "unknown": mandate.IdempotencyUnresolved, "committed": mandate.AlreadyExecuted,
		}[holder.stateAt(now)]
	}
	for i, l := range r.chain {
		if l.Total != nil && m.spent(r.chain[:i+1])+r.value > l.Total.Value {
			return mandate.LimitTotal
		}
	}
	return ""
}

func (m *model) admit(r request, id string, due time.Time) *attempt {
	a := &attempt{request: r, id: id, state: "pending", due: due}
	m.attempts, m.nonces[r.nonce] = append(m.attempts, a), true
	if r.idem != "" {
		m.keys[r.key()] = a
	}
	return a
}

// resolve reports whether the attempt changed.
func (m *model) resolve(a *attempt, outcome Outcome) bool {
	to, changes := map[string]string{
		"pending executed": "committed", "pending not-executed": "released", "pending unknown": "unknown",
		"unknown executed": "committed", "unknown not-executed": "released",
		"released executed": "committed",
	}[fmt.Sprint(a.state, " ", outcome)]
	if !changes {
		return false
	}
	a.state = to
	switch holder := m.keys[a.key()]; {
	case to == "released" && holder == a:
		delete(m.keys, a.key())
	case to == "committed" && holder == nil && a.idem != "":
		m.keys[a.key()] = a
	}
	return true
}

// executed returns the attempts that ran under a request's key.
func (m *model) executed(r request) (ran []*attempt) {
	for _, a := range m.attempts {
		if a.state == "committed" && a.idem != "" && a.key() == r.key() {
			ran = append(ran, a)
		}
	}
	return ran
}
