package mcp

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/verifier/ledger"
)

const (
	maxKnownSessions = 10_000
	maxSessionBytes  = 1024
	maxEventIDs      = 256
)

// A flight is a request that has no response yet.
type flight struct {
	session, method string
	// id is the client's, and sentID the one that the server knows it by.
	id, sentID []byte
	sealed     bool
	// landed is closed when the flight is over.
	landed chan struct{}

	// The rest is set under the lock of flights.
	call *call
	// eventIDs are the latest of its stream, from which a client may resume it.
	eventIDs []string
	expiry   *time.Timer
}

// flights are one server's requests under way. An open connection or an admitted
// call stands behind each, which bounds their number.
type flights struct {
	mu sync.Mutex
	// bySession has each flight under the key of its client's id.
	bySession map[string]map[string]*flight
	// sealed counts each session's calls that take no input from the client.
	sealed map[string]int
	// known are the sessions that began here and in which each request is either
	// answered or in bySession. Other sessions get aliases, so it is safe to forget one.
	known map[string]struct{}
}

func newFlights() *flights {
	return &flights{bySession: map[string]map[string]*flight{}, sealed: map[string]int{}, known: map[string]struct{}{}}
}

func (fs *flights) beginSession(session string) {
	if len(session) > maxSessionBytes {
		return // No request can name it.
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if len(fs.known) >= maxKnownSessions {
		for some := range fs.known {
			delete(fs.known, some)
			break
		}
	}
	fs.known[session] = struct{}{}
}

func (fs *flights) endSession(session string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.known, session)
}

// start returns nil if the request's id is in flight on its session.
func (fs *flights) start(session string, m *mcpwire.Message) *flight {
	f := &flight{session: session, method: m.Method, id: m.ID, sentID: m.ID, landed: make(chan struct{})}
	if session == "" {
		return f
	}
	key := mcpwire.IDKey(m.ID)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	switch others := fs.bySession[session]; {
	case others[key] != nil:
		return nil
	case others == nil:
		fs.bySession[session] = map[string]*flight{key: f}
	default:
		others[key] = f
	}
	if _, known := fs.known[session]; !known {
		f.sentID = mcpwire.NewAlias(m.ID)
	}
	return f
}

// carry says that f is an admitted call.
func (fs *flights) carry(f *flight, c *call) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f.call = c; c.tool.sealed {
		f.sealed = true
		fs.sealed[f.session]++
	}
}

// land ends a flight. Unless it was answered, the server may still be at work
// under its id. Only the first call counts.
func (fs *flights) land(f *flight, answered bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f.hasLanded() {
		return
	}
	close(f.landed)
	if f.expiry != nil {
		f.expiry.Stop()
	}
	if f.sealed {
		if fs.sealed[f.session]--; fs.sealed[f.session] == 0 {
			delete(fs.sealed, f.session)
		}
	}
	if f.session == "" {
		return
	}
	if delete(fs.bySession[f.session], mcpwire.IDKey(f.id)); len(fs.bySession[f.session]) == 0 {
		delete(fs.bySession, f.session)
	}
	if !answered {
		delete(fs.known, f.session)
	}
}

func (f *flight) hasLanded() bool {
	select {
	case <-f.landed:
		return true
	default:
		return false
	}
}

func (fs *flights) abandon(f *flight) {
	defer fs.land(f, false)
	f.call.settle(ledger.Result{Outcome: ledger.OutcomeUnknown, Reason: "no answer"})
}

func (fs *flights) abandonAll() {
	fs.mu.Lock()
	var all []*flight
	for _, session := range fs.bySession {
		all = slices.AppendSeq(all, maps.Values(session))
	}
	fs.mu.Unlock()
	for _, f := range all {
		fs.abandon(f)
	}
}

// isSealed reports whether input from the session's client could reach a call
// that must have none. A server need not say which call it asks for.
func (fs *flights) isSealed(session string) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.sealed[session] > 0
}

// sentID returns nil unless id is in flight on the session.
func (fs *flights) sentID(session string, id []byte) []byte {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.bySession[session][mcpwire.IDKey(id)]; f != nil {
		return f.sentID
	}
	return nil
}

func (fs *flights) sawEvent(f *flight, id string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.eventIDs = append(f.eventIDs[max(0, len(f.eventIDs)-maxEventIDs+1):], id)
}

// park keeps a call whose stream has closed until its timeout, for its result to
// come on a resumed one. It reports whether it did.
func (fs *flights) park(f *flight) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f.session == "" || f.call.verified.TimeLeft() <= 0 {
		return false
	}
	if !f.hasLanded() {
		f.expiry = time.AfterFunc(f.call.verified.TimeLeft(), func() { fs.abandon(f) })
	}
	return true
}

// resume finds the call whose own stream had this event. The id of a response is
// not enough: a client can have the server replay an older one with the same id.
func (fs *flights) resume(session, eventID string) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.bySession[session] {
		if slices.Contains(f.eventIDs, eventID) {
			return f
		}
	}
	return nil
}
