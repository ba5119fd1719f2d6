package serve

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxConnections = 10_000
	// maxHeldBytes bounds the headers and bodies of all requests together.
	maxHeldBytes = 128 << 20
	// unparsedWeight is what a byte of an unfinished head may take in memory,
	// since each line of five bytes makes an entry in a map.
	unparsedWeight = 16
	// maxUnfinishedBytes is how much of other requests a whole one may shelter on
	// its connection.
	maxUnfinishedBytes = 2 << 20
	// maxStall is how long an answer may wait for its client and still count as awaited.
	maxStall = time.Second
)

// A room bounds a server's connections and the memory that their requests hold.
// Making newcomers wait would hand the server to whoever is slowest, so it drops
// a connection instead: never one whose request is whole and awaits its answer.
type room struct {
	net.Listener
	maxGuests, maxHeld int
	// patience is how long an answer may be awaited.
	patience func() time.Duration
	complain func(string)

	mu     sync.Mutex
	guests map[*guest]struct{}
	held   int
}

// A guest is one connection. Its plain fields are guarded by the room's lock.
type guest struct {
	net.Conn
	room *room

	// unparsed counts the bytes read that no request accounts for yet, and held
	// is all that the guest is charged with.
	unparsed, held int
	// awaiting counts the whole requests that are being handled, and awaitingBytes
	// is their part of held.
	awaiting, awaitingBytes int
	// since is when the connection was made, or a request last became whole or ended.
	since time.Time
	gone  bool

	// writers counts the writes under way. There have been some ever since
	// writingSince, which is measured from epoch.
	writers, writingSince atomic.Int64
	// lingering is set while an HTTP/2 stream may be open that nothing is charged for.
	lingering atomic.Bool
}

var epoch = time.Now()

func (r *room) Accept() (net.Conn, error) {
	for {
		conn, err := r.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if g := (&guest{Conn: conn, room: r, since: time.Now()}); r.admit(g) {
			return g, nil
		}
	}
}

func (r *room) admit(g *guest) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guests[g] = struct{}{}
	if len(r.guests) > r.maxGuests {
		r.drop(r.firstIdle(func(a, b *guest) bool { return a.since.Before(b.since) }), "too many connections are open")
	}
	return !g.gone
}

// firstIdle returns the first, in the given order, of the guests that await no
// answer, or nil.
func (r *room) firstIdle(before func(a, b *guest) bool) (first *guest) {
	overdue := time.Now().Add(-r.patience())
	for g := range r.guests {
		if (first == nil || before(g, first)) && !g.awaitsAnswer(overdue) {
			first = g
		}
	}
	return first
}

// awaitsAnswer reports whether it is the client that waits, and not the server.
func (g *guest) awaitsAnswer(overdue time.Time) bool {
	stalled := g.writers.Load() > 0 && time.Since(epoch)-time.Duration(g.writingSince.Load()) > maxStall
	return g.awaiting > 0 && !g.since.Before(overdue) && !stalled && g.held-g.awaitingBytes <= maxUnfinishedBytes
}

func (r *room) drop(g *guest, why string) {
	g.leave()
	_ = g.Conn.Close()
	r.complain(why + ": dropped a connection from " + g.RemoteAddr().String())
}

func (g *guest) leave() {
	if !g.gone {
		g.gone, g.room.held = true, g.room.held-g.held
		delete(g.room.guests, g)
	}
}

// charge adds n bytes to what g holds, and replaces its unparsed ones. The caller
// holds the lock.
func (g *guest) charge(n, unparsed int) {
	if g.gone {
		return
	}
	r := g.room
	n += (unparsed - g.unparsed) * unparsedWeight
	g.unparsed, g.held, r.held = unparsed, g.held+n, r.held+n
	for n > 0 && !g.gone && r.held > r.maxHeld {
		largest := r.firstIdle(func(a, b *guest) bool { return a.held > b.held })
		if largest == nil || largest.held == 0 {
			largest = g
		}
		r.drop(largest, "requests hold too much memory")
	}
}

func (g *guest) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	if n > 0 {
		g.room.mu.Lock()
		g.charge(0, min(g.unparsed+n, MaxHeaderBytes))
		g.room.mu.Unlock()
	}
	return n, err
}

func (g *guest) Write(p []byte) (int, error) {
	g.beginWrite()
	defer g.endWrite()
	return g.Conn.Write(p)
}

func (g *guest) beginWrite() {
	if g.writers.Load() == 0 {
		g.writingSince.Store(int64(time.Since(epoch)))
	}
	g.writers.Add(1)
}

func (g *guest) endWrite() { g.writers.Add(-1) }

func (g *guest) Close() error {
	g.room.mu.Lock()
	g.leave()
	g.room.mu.Unlock()
	return g.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (g *guest) CloseWrite() error {
	if socket, ok := g.Conn.(*net.TCPConn); ok {
		return socket.CloseWrite()
	}
	return nil
}
