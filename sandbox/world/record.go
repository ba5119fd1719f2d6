package world

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
)

// A State is where a visit's mandate stands.
type State string

// The states.
const (
	Pending  State = "pending"
	Declined State = "declined"
	// Unanswered is a request that the person let lapse.
	Unanswered State = "unanswered"
	Active     State = "active"
	Revoked    State = "revoked"
	Expired    State = "expired"
)

// A Kind tells events apart.
type Kind string

// The kinds. The last three come only from scenarios.
const (
	Note    Kind = "note"
	Called  Kind = "call"
	Heading Kind = "heading"
	Success Kind = "success"
	Failure Kind = "failure"
)

// An Event is one step of a visit.
type Event struct {
	// Number counts from 1. Version is the view's when the event last changed.
	Number  int            `json:"number"`
	Version int            `json:"-"`
	Time    time.Time      `json:"time"`
	Kind    Kind           `json:"kind"`
	Text    string         `json:"text"`
	Terms   []mandate.Term `json:"terms,omitempty"`
	Call    *Call          `json:"call,omitzero"`
	// Records are a call's lines in the audit log, which follow within a second.
	Records []string `json:"audit,omitempty"`
}

// A View is all that a watcher may know of a visit.
type View struct {
	Version int   `json:"version"`
	State   State `json:"state"`
	// Platform asked for the mandate, and Terms are what the wallet showed of it.
	Platform string         `json:"platform"`
	Terms    []mandate.Term `json:"terms"`
	// Budgets has the root first, and is empty before the approval.
	Budgets []Budget `json:"mandates"`
	Balance int64    `json:"balance_cents"`
	Events  []Event  `json:"events"`
}

// A Record is the side of a visit that can be watched. It leads to no key, wallet
// or world, so whoever holds only it can do nothing else.
type Record struct {
	// skipped is how far the world's clock is ahead.
	skipped *atomic.Int64

	mu     sync.Mutex
	view   View
	events []*Event
	// lapses is when a pending request or an active mandate ends by itself.
	lapses  time.Time
	changed chan struct{}
}

func newRecord(skipped *atomic.Int64) *Record {
	return &Record{skipped: skipped, view: View{State: Pending, Balance: bank.OpeningCents}, changed: make(chan struct{})}
}

func (r *Record) now() time.Time { return time.Now().Add(time.Duration(r.skipped.Load())) }

// View returns the visit as it stands, and a channel that is closed when it changes.
func (r *Record) View() (View, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view := r.view
	view.Budgets = slices.Clone(view.Budgets)
	view.Events = make([]Event, len(r.events))
	for i, event := range r.events {
		view.Events[i] = *event
	}
	switch {
	case r.lapses.IsZero() || r.now().Before(r.lapses):
	case view.State == Pending:
		view.State = Unanswered
	case view.State == Active:
		view.State = Expired
	}
	return view, r.changed
}

func (r *Record) change(edit func(*View)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.view.Version++
	edit(&r.view)
	close(r.changed)
	r.changed = make(chan struct{})
}

// Add adds an event, unless the record is full.
func (r *Record) Add(event Event) {
	r.mu.Lock()
	full := len(r.events) >= 3*MaxCalls
	r.mu.Unlock()
	if !full {
		r.publish(&event, func() {})
	}
}

// Say adds a note.
func (r *Record) Say(format string, args ...any) {
	r.Add(Event{Kind: Note, Text: fmt.Sprintf(format, args...)})
}

// publish runs complete under the lock, since audit records may already be arriving.
func (r *Record) publish(event *Event, complete func()) {
	r.change(func(view *View) {
		complete()
		r.events = append(r.events, event)
		event.Number, event.Version, event.Time = len(r.events), view.Version, r.now()
	})
}

// filer returns the function that adds audit records to an event.
func (r *Record) filer(event *Event) func(line string) {
	return func(line string) {
		r.change(func(view *View) { event.Records, event.Version = append(event.Records, line), view.Version })
	}
}
