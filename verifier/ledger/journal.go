package ledger

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/store"
)

// The audit events that change the ledger.
const (
	eventAdmission      = "admission"
	eventRepeat         = "repeat"
	eventSettlement     = "settlement"
	eventReconciliation = "reconciliation"
	eventRevocation     = "revocation"
	eventEnrolment      = "enrolment"
	eventPosition       = "ledger_position"
)

// written says where in the store's history an event's write stands.
type written struct {
	Partition int   `json:"partition"`
	Mark      int64 `json:"mark,omitzero"`
}

// A position sums up the log before it, so that a start reads only the tail.
type position struct {
	// Format is that of the events which follow.
	Format int `json:"format,omitzero"`
	// Marks has one entry per partition, once the log holds a change.
	Marks []int64 `json:"marks,omitempty"`
	// Rebuilds is the roster's count, under which the marks hold.
	Rebuilds int64 `json:"rebuilds,omitzero"`
	// Peers are the other gateways seen, whose logs a rebuild needs too.
	Peers []string `json:"peers,omitempty"`
}

func (position) EventName() string { return eventPosition }

func (p position) hasHistory() bool { return p.Marks != nil }

func (p *position) raise(partition int, mark int64) {
	if p.Marks == nil {
		p.Marks = make([]int64, store.Partitions)
	}
	if partition >= 0 && partition < store.Partitions {
		p.Marks[partition] = max(p.Marks[partition], mark)
	}
}

// lastPosition reads a log backward as far as its last position but one. A
// write acknowledged while the last one was being taken can be logged before it.
func lastPosition(dir string) (position, error) {
	var last position
	positions := 0
	for record, err := range audit.Backward(dir) {
		if err != nil {
			return last, err
		}
		var event struct {
			written
			position
		}
		switch record.Event {
		case eventPosition:
			positions++
		case eventAdmission, eventRepeat, eventSettlement, eventReconciliation, eventRevocation, eventEnrolment:
		default:
			continue
		}
		if err := record.Decode(&event); err != nil {
			return last, fmt.Errorf("audit record %d in %s: %w", record.Seq, dir, err)
		}
		if event.Format > format {
			return last, fmt.Errorf("%s: %w", dir, otherFormat(event.Format))
		}
		if record.Event != eventPosition {
			last.raise(event.Partition, event.Mark)
		}
		for partition, mark := range event.Marks {
			last.raise(partition, mark)
		}
		if record.Event == eventPosition && positions == 1 {
			last.Rebuilds = event.Rebuilds
		}
		last.Peers = append(last.Peers, event.Peers...)
		if positions == 2 {
			break
		}
	}
	return last, nil
}

// positionInterval is how many records make the next position due.
const positionInterval = 20_000

type journalState struct {
	hasHistory, stale atomic.Bool
	// positionSeq is where in the log the last position stands.
	positionSeq, lastSeq atomic.Uint64
	// recording orders positions, each of which must be taken after the last.
	recording sync.Mutex

	mu       sync.Mutex
	peers    map[string]uint64
	rebuilds int64
}

func (j *journalState) meet(r *roster) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range r.names() {
		j.peers[id] = 0
	}
}

// rebuildsWith notes a roster's count of rebuilds, and returns the highest seen.
func (j *journalState) rebuildsWith(found int64) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.rebuilds = max(j.rebuilds, found)
	return j.rebuilds
}

// acquaintances returns the gateways seen so far, in the form of [roster.Former].
func (j *journalState) acquaintances() map[string]uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.peers)
}

func (j *journalState) positionIsDue() bool {
	return j.stale.Load() || j.lastSeq.Load() > j.positionSeq.Load()+positionInterval
}

func (l *Ledger) resume(past position) {
	l.journal.hasHistory.Store(past.hasHistory())
	if past.hasHistory() {
		l.journal.rebuilds = past.Rebuilds
	}
	l.journal.peers = make(map[string]uint64)
	for _, id := range past.Peers {
		l.journal.peers[id] = 0
	}
	for p, mark := range past.Marks {
		l.partitions[p].mark = mark
	}
}

func (l *Ledger) recordPosition() error {
	if l.log == nil {
		return nil
	}
	j := &l.journal
	j.recording.Lock()
	defer j.recording.Unlock()
	j.stale.Store(false)

	peers := j.acquaintances()
	delete(peers, l.id)
	now := position{Format: format, Rebuilds: j.rebuildsWith(0), Peers: slices.Sorted(maps.Keys(peers))}
	if j.hasHistory.Load() {
		for p := range l.partitions {
			_, mark := l.partitions[p].state()
			now.raise(p, mark)
		}
	}
	at, err := l.log.Commit(now)
	if err != nil {
		j.stale.Store(true)
		return err
	}
	j.positionSeq.Store(at.Seq)
	return nil
}

// commit logs a change and waits until the record is durable.
func (l *Ledger) commit(event audit.Event) (audit.Position, error) {
	l.journal.hasHistory.Store(true)
	return l.logDurably(event)
}

func (l *Ledger) logDurably(event audit.Event) (audit.Position, error) {
	if l.log == nil {
		return audit.Position{}, nil
	}
	at, err := l.log.Commit(event)
	l.journal.lastSeq.Store(at.Seq)
	return at, err
}

// Attest is [Ledger.Trail] for an event whose place someone will rely on. It waits
// for the disk, and returns the zero position if the event did not get there.
func (l *Ledger) Attest(event audit.Event) audit.Position {
	at, _ := l.logDurably(event)
	return at
}

// Trail adds an event to the ledger's audit log, if it has one, without waiting
// for the disk. It suits what a crash may lose without loosening any limit.
func (l *Ledger) Trail(event audit.Event) {
	if l.log != nil {
		at, _ := l.log.Append(event)
		l.journal.lastSeq.Store(at.Seq)
	}
}
