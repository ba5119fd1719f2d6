package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/sandbox/world"
)

// A ledger and an audit log never forget, so visits are grouped in worlds, each
// of which is thrown away whole when its last visit ends.
const (
	visitsPerWorld = 256
	maxWorlds      = 8
	// maxRecordings bounds the finished scenarios that can still be watched.
	maxRecordings = 256

	idleLife = time.Hour
	maxLife  = 24 * time.Hour
)

// A door is one way to a guest. Each has its own key, and no key leads to another.
type door int

const (
	// watching shows the record. Its key is the short code.
	watching door = iota
	// consenting approves, declines and revokes.
	consenting
	// assisting makes the agent's calls, and so does the MCP connection that asked.
	assisting
	connected
	// playing is the playground, where one visitor is both person and agent.
	playing
	// signing takes calls that were signed elsewhere. Its key is the hash of the
	// wallet's presentation, which only the chain's holder has.
	signing
	doors
)

type key struct {
	door  door
	value string
}

// A show is all that a code gives.
type show struct {
	code   string
	record *world.Record
	// scenario and summary are empty for a visit.
	scenario, summary string
	gone              chan struct{}
}

// A guest is a visit, or the recording of a scenario.
type guest struct {
	show
	visit    *world.Visit
	subAgent func() (*agent.Agent, error)

	// The registry's lock guards the rest.
	keys       [doors]string
	home       *generation
	born, seen time.Time
}

type generation struct {
	*world.World
	lastArrival   time.Time
	taken, living int
}

// A registry holds the guests, and ends them.
type registry struct {
	now    func() time.Time
	logger *slog.Logger

	mu    sync.Mutex
	byKey map[key]*guest
	// Both lists have the oldest first.
	guests []*guest
	worlds []*generation
}

func newRegistry(options Options) *registry {
	return &registry{now: options.now, logger: options.Logger, byKey: map[key]*guest{}}
}

// welcome starts a visit, and puts its request to the wallet.
func (r *registry) welcome(ctx context.Context, request agent.Request) (*guest, error) {
	ctx = context.WithoutCancel(ctx)
	g, err := r.newVisit(ctx)
	if err != nil {
		return nil, err
	}
	return g, g.visit.Ask(ctx, request)
}

func (r *registry) newVisit(ctx context.Context) (*guest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.worlds) == 0 || r.worlds[len(r.worlds)-1].taken == visitsPerWorld {
		if err := r.addWorld(ctx); err != nil {
			return nil, err
		}
	}
	home := r.worlds[len(r.worlds)-1]
	visit, err := home.NewVisit()
	if err != nil {
		return nil, err
	}
	home.taken, home.living, home.lastArrival = home.taken+1, home.living+1, r.now()
	g := &guest{record: visit.Record, visit: visit, home: home}
	g.subAgent = sync.OnceValues(g.hire)
	r.add(g)
	return g, nil
}

func (r *registry) addWorld(ctx context.Context) error {
	if len(r.worlds) == maxWorlds && !r.makeRoom() {
		return errFull
	}
	w, err := world.New(ctx, world.Options{Logger: r.logger})
	if err == nil {
		r.worlds = append(r.worlds, &generation{World: w})
	}
	return err
}

// makeRoom reports whether it ended the oldest world. A few lingering visits must not
// keep everyone else out for a day, nor a crowd end those that have just begun.
func (r *registry) makeRoom() bool {
	if len(r.worlds) == 0 || r.now().Sub(r.worlds[0].lastArrival) < idleLife {
		return false
	}
	oldest := r.worlds[0]
	r.logFailure(r.dismiss(func(g *guest) bool { return g.home == oldest }))
	return true
}

// keep lets a scenario be watched, and returns its code.
func (r *registry) keep(recording show) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if recordings := slices.DeleteFunc(slices.Clone(r.guests), func(g *guest) bool { return g.visit != nil }); len(recordings) >= maxRecordings {
		r.logFailure(r.dismiss(func(g *guest) bool { return g == recordings[0] }))
	}
	g := &guest{show: recording}
	r.add(g)
	return g.code
}

func (r *registry) add(g *guest) {
	for g.code = newCode(); r.byKey[key{watching, g.code}] != nil; {
		g.code = newCode()
	}
	g.keys[watching], g.gone, g.born, g.seen = g.code, make(chan struct{}), r.now(), r.now()
	r.byKey[key{watching, g.code}] = g
	r.guests = append(r.guests, g)
}

// codeAlphabet has 32 signs, and none that looks like another.
const codeAlphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

func newCode() string {
	var code [6]byte
	_, _ = rand.Read(code[:]) // It never fails.
	for i, b := range code {
		code[i] = codeAlphabet[int(b)%len(codeAlphabet)]
	}
	return string(code[:])
}

// newSecret gives a guest a random key to a door.
func (r *registry) newSecret(g *guest, d door) string {
	secret := rand.Text()
	r.bind(g, d, secret)
	return secret
}

// bind makes value a guest's only key to a door.
func (r *registry) bind(g *guest, d door, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value != "" && r.byKey[key{watching, g.code}] == g {
		r.unbind(g, d)
		g.keys[d], r.byKey[key{d, value}] = value, g
	}
}

func (r *registry) unbind(g *guest, d door) {
	if k := (key{d, g.keys[d]}); r.byKey[k] == g {
		delete(r.byKey, k)
	}
}

// find returns nil for a key that opens nothing. Being found keeps a guest alive.
func (r *registry) find(d door, value string) *guest {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.byKey[key{d, value}]
	if g != nil {
		g.seen = r.now()
	}
	return g
}

func (r *registry) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.guests)
}

func (r *registry) sweep(full bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	r.logFailure(r.dismiss(func(g *guest) bool { return now.Sub(g.seen) >= idleLife || now.Sub(g.born) >= maxLife }))
	if full {
		r.makeRoom()
	}
}

func (r *registry) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dismiss(func(*guest) bool { return true })
}

// dismiss ends some guests, and the worlds that they leave empty.
func (r *registry) dismiss(leaves func(*guest) bool) (err error) {
	r.guests = slices.DeleteFunc(r.guests, func(g *guest) bool {
		if !leaves(g) {
			return false
		}
		for d := range doors {
			r.unbind(g, d)
		}
		close(g.gone)
		if g.home != nil {
			g.home.living--
		}
		return true
	})
	r.worlds = slices.DeleteFunc(r.worlds, func(w *generation) bool {
		if w.living == 0 {
			err = errors.Join(err, w.Close())
		}
		return w.living == 0
	})
	return err
}

func (r *registry) logFailure(err error) {
	if err != nil {
		r.logger.Error("a world did not close cleanly", "error", err)
	}
}
