package verifier

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// tallyInterval is how often counted refusals become one audit record.
const tallyInterval = 10 * time.Second

// A refusalLog audits refusals without letting anyone fill the disk. Only the
// first refusal of an authentic invocation, within its signer's rate, gets a
// record of its own. All others are counted.
type refusalLog struct {
	ledger *ledger.Ledger
	// prefix starts the names of its events.
	prefix string
	// refused has the last code of recently refused invocations.
	refused *otter.Cache[signedDigest, mandate.Code]

	mu     sync.Mutex
	counts map[tallyKey]int64
	timer  *time.Timer
}

// A signedDigest stands for an invocation without its signature, which anyone
// can respell in 32 valid ways.
type signedDigest [sha256.Size]byte

func digestOfSigned(invocation string) signedDigest {
	return b64.Sum(invocation[:strings.LastIndexByte(invocation, '.')])
}

type tallyKey struct {
	Route string       `json:"route,omitempty"`
	Code  mandate.Code `json:"code"`
}

type tally struct {
	tallyKey
	Count int64 `json:"count"`
}

type tallyEvent struct {
	name   string
	Counts []tally `json:"counts"`
}

func (e tallyEvent) EventName() string { return e.name }

// A decisionEvent records a decision that changed nothing in the ledger.
type decisionEvent struct {
	name string
	ID   string       `json:"id"`
	Code mandate.Code `json:"code,omitempty"`
	At   *int         `json:"at,omitzero"`
	ledger.Call
	PrincipalID    string   `json:"principal_id"`
	Mandates       []string `json:"mandates"`
	Agent          string   `json:"agent_jkt"`
	InvocationHash string   `json:"invocation_hash"`
}

func (e *decisionEvent) EventName() string { return e.name }

func newDecisionEvent(name, id string, call *Verified) *decisionEvent {
	event := &decisionEvent{
		name: name, ID: id, Call: call.summary(), PrincipalID: call.grant.principal.ID,
		Agent: call.grant.Leaf().AgentThumbprint, InvocationHash: call.invocationHash,
	}
	for _, m := range call.grant.mandates {
		event.Mandates = append(event.Mandates, m.Hash)
	}
	return event
}

func newRefusalLog(l *ledger.Ledger) *refusalLog {
	return &refusalLog{
		ledger:  l,
		refused: otter.Must(&otter.Options[signedDigest, mandate.Code]{MaximumSize: 50_000}),
		counts:  make(map[tallyKey]int64),
	}
}

// earlier returns the code with which the same invocation was refused, if it was.
func (r *refusalLog) earlier(call *Verified) (mandate.Code, bool) {
	return r.refused.GetIfPresent(call.signed)
}

// record sets the refusal's Decision if it gets a record of its own. For a
// receipt it waits until that is durable, and returns where it is.
func (r *refusalLog) record(call *Verified, refusal *mandate.Refusal) (at audit.Position) {
	switch refusal.Code {
	case mandate.IdempotencyConflict, mandate.IdempotencyInProgress, mandate.IdempotencyUnresolved, mandate.AlreadyExecuted:
		if r.prefix == "" && call.receipts == nil {
			return at // The real ledger logs these, with the nonce that they spend.
		}
	case mandate.Replay:
		_, _ = r.refused.Set(call.signed, refusal.Code)
		fallthrough
	case mandate.RateLimited:
		r.count(call.request.Route, refusal.Code)
		return at
	}
	if _, first := r.refused.SetIfAbsent(call.signed, refusal.Code); !first {
		r.count(call.request.Route, refusal.Code)
		return at
	}
	switch {
	case refusal.Decision != "":
	case call.hold != nil:
		refusal.Decision = call.hold.ID()
	default:
		refusal.Decision = call.grant.ledger.NewID(call.time)
	}
	event := newDecisionEvent(r.prefix+"refusal", refusal.Decision, call)
	if event.Code = refusal.Code; refusal.At != mandate.NoDepth {
		event.At = &refusal.At
	}
	if call.receipts == nil {
		r.ledger.Trail(event)
		return at
	}
	return r.ledger.Attest(event)
}

func (r *refusalLog) count(route string, code mandate.Code) {
	if r.ledger == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[tallyKey{route, code}]++
	if r.timer == nil {
		r.timer = time.AfterFunc(tallyInterval, r.flush)
	}
}

func (r *refusalLog) flush() {
	r.mu.Lock()
	var tallies []tally
	for key, count := range r.counts {
		tallies = append(tallies, tally{key, count})
	}
	clear(r.counts)
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	r.mu.Unlock()

	slices.SortFunc(tallies, func(a, b tally) int { return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Code, b.Code)) })
	for counts := range slices.Chunk(tallies, 1000) {
		r.ledger.Trail(tallyEvent{r.prefix + "refusals", counts})
	}
}
