package world

import (
	"slices"
	"sync"
	"time"

	"github.com/procura/procura/audit"
)

// trailDelay outlasts the log's own delay in writing a record that nobody waits for.
const trailDelay = 600 * time.Millisecond

// A trail reads the audit log as an auditor would, from its folder, and hands
// each record to the call that it is about.
type trail struct {
	dir string

	mu sync.Mutex
	// calls are keyed by invocation hash, and once admitted by reservation too.
	calls   map[string]func(line string)
	seq     uint64
	timer   *time.Timer
	until   time.Time
	stopped bool
}

// follow has an invocation's records delivered. Those of a replayed one stay with
// its first use.
func (t *trail) follow(invocationHash string, deliver func(line string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calls == nil {
		t.calls = map[string]func(string){}
	}
	if t.calls[invocationHash] == nil {
		t.calls[invocationHash] = deliver
	}
}

// expect keeps the trail reading for a while, so that an idle world does no work.
func (t *trail) expect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until = time.Now().Add(5 * time.Second)
	t.schedule()
}

func (t *trail) schedule() {
	if t.timer != nil || t.stopped || time.Now().After(t.until) {
		return
	}
	t.timer = time.AfterFunc(trailDelay, func() {
		_ = t.read() // The next read starts from the same place.
		t.mu.Lock()
		defer t.mu.Unlock()
		t.timer = nil
		t.schedule()
	})
}

func (t *trail) read() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return nil
	}
	var fresh []audit.Record
	for record, err := range audit.Backward(t.dir) {
		if err != nil {
			return err
		}
		if record.Seq <= t.seq {
			break
		}
		fresh = append(fresh, record)
	}
	for _, record := range slices.Backward(fresh) {
		var about struct {
			Invocation  string `json:"invocation_hash"`
			Reservation string `json:"id"`
		}
		if err := record.Decode(&about); err != nil {
			return err
		}
		t.seq = record.Seq
		if deliver := t.calls[about.Invocation]; deliver != nil {
			deliver(string(record.Line))
			if about.Reservation != "" {
				t.calls[about.Reservation] = deliver
			}
		} else if deliver := t.calls[about.Reservation]; deliver != nil {
			deliver(string(record.Line))
		}
	}
	return nil
}

func (t *trail) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped, t.calls = true, nil
}
