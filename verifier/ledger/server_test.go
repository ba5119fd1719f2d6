package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/store/postgres"
	"github.com/procura/procura/store/redis"
	"github.com/procura/procura/store/storetest"
)

// A clock stands still until a test moves it.
type clock struct{ elapsed atomic.Int64 }

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *clock) Now() time.Time       { return epoch.Add(time.Duration(c.elapsed.Load())) }
func (c *clock) tick(d time.Duration) { c.elapsed.Add(int64(d)) }

// eachStore runs f on each kind of store. remote is nil for the embedded one,
// which every test opens for itself, on its own clock.
func eachStore(t *testing.T, f func(t *testing.T, remote store.Store)) {
	t.Run("embedded", func(t *testing.T) { f(t, nil) })
	t.Run("redis", func(t *testing.T) { f(t, openRemote(t, testserver.Redis(t))) })
	t.Run("postgres", func(t *testing.T) { f(t, openRemote(t, testserver.Postgres(t))) })
}

func openRemote(t testing.TB, server *testserver.Server) (s store.Store) {
	t.Helper()
	var err error
	if strings.HasPrefix(server.URL, "redis") {
		s, err = redis.Open(t.Context(), server.URL)
	} else {
		s, err = postgres.Open(t.Context(), server.URL)
	}
	must.Succeed(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// A server is a private part of a real store, which can be put back in time.
//
// Redis and Postgres keep their own clocks, so deadlines and expiries are moved
// to lie as far from the real time as they do from the test's. A tick then
// passes deadlines, but does not hasten the end of a key already written.
type server struct {
	store.Store
	clock  *clock
	remote bool

	mu      sync.RWMutex
	space   string
	life    int
	history [store.Partitions]struct {
		sync.Mutex
		writes []store.Write
	}
}

func newServer(t testing.TB, remote store.Store) *server {
	s := &server{Store: remote, clock: new(clock), remote: remote != nil, space: rand.Text()[:8]}
	if remote == nil {
		inner, err := embedded.InMemory(embedded.Options{Now: s.clock.Now})
		must.Succeed(t, err)
		t.Cleanup(func() { _ = inner.Close() })
		s.Store = inner
	}
	return s
}

func (s *server) key(key string) string {
	if rest, ok := strings.CutPrefix(key, store.Listed); ok {
		return store.Listed + s.space + rest
	}
	return s.space + key
}

func (s *server) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	history := &s.history[tx.Partition]
	history.Lock()
	defer history.Unlock()
	result, err := s.Store.Apply(ctx, s.translate(tx))
	if result.Applied {
		history.writes = append(history.writes, tx.Writes...)
	}
	return result, err
}

func (s *server) translate(tx store.Tx) store.Tx {
	var shift time.Duration
	if s.remote {
		shift = time.Since(s.clock.Now())
	}
	tx.Checks, tx.Writes = slices.Clone(tx.Checks), slices.Clone(tx.Writes)
	for i := range tx.Checks {
		switch c := &tx.Checks[i]; c.Condition {
		case store.IsBefore:
			c.N += shift.Milliseconds()
		case store.IsIncarnation:
			c.Value = []byte(strings.TrimSuffix(string(c.Value), s.lifeSuffix()))
		default:
			c.Key = s.key(c.Key)
		}
	}
	for i := range tx.Writes {
		w := &tx.Writes[i]
		if w.Key = s.key(w.Key); w.Expires != store.Never {
			w.Expires += int64(shift.Seconds())
		}
	}
	return tx
}

func (s *server) lifeSuffix() string { return "#" + strconv.Itoa(s.life) }

func (s *server) Incarnation(ctx context.Context, p int) (string, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	name, err := s.Store.Incarnation(ctx, p)
	return name + s.lifeSuffix(), err
}

func (s *server) Get(ctx context.Context, p int, keys ...string) ([][]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i] = s.key(keys[i])
	}
	return s.Store.Get(ctx, p, keys...)
}

func (s *server) Range(ctx context.Context, p int, prefix, after string, limit int) ([]store.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if after != "" {
		after = s.key(after)
	}
	entries, err := s.Store.Range(ctx, p, s.key(prefix), after, limit)
	for i := range entries {
		entries[i].Key = strings.Replace(entries[i].Key, s.space, "", 1)
	}
	return entries, err
}

// A backup is every write up to some moment. The zero value is an empty store.
type backup [store.Partitions][]store.Write

func (s *server) backup() (b backup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range b {
		b[p] = slices.Clone(s.history[p].writes)
	}
	return b
}

// restore puts the data back under connected clients, in the same incarnation.
func (s *server) restore(t testing.TB, b backup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.space = rand.Text()[:8]
	must.Succeed(t, eachPartition(func(p int) error {
		s.history[p].writes = slices.Clone(b[p])
		_, err := s.Store.Apply(context.Background(), s.translate(store.Tx{Partition: p, Writes: b[p]}))
		return err
	}))
}

// restart begins a new incarnation.
func (s *server) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life++
}

// contents returns what the store holds now, by partition and key.
func (s *server) contents(t testing.TB) (all [store.Partitions]map[string]string) {
	for p, writes := range s.backup() {
		all[p] = make(map[string]string)
		for _, w := range writes {
			values, err := s.Get(context.Background(), p, w.Key)
			must.Succeed(t, err)
			if values[0] != nil {
				all[p][w.Key] = string(values[0])
			}
		}
	}
	return all
}

// A connection is one gateway's way to the store, with its own faults.
type connection struct {
	storetest.Faulty
	// cut fails every call, and silent answers none.
	cut, silent atomic.Bool
	// twice sends each transaction twice and returns the second answer.
	twice atomic.Bool
}

var errCut = errors.New("connection refused")

func (c *connection) reach(ctx context.Context) error {
	if c.silent.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	if c.cut.Load() {
		return errCut
	}
	return nil
}

func (c *connection) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	if err := c.reach(ctx); err != nil {
		return store.Result{}, err
	}
	if c.twice.Load() {
		_, _ = c.Faulty.Apply(ctx, tx)
	}
	return c.Faulty.Apply(ctx, tx)
}

func (c *connection) Get(ctx context.Context, p int, keys ...string) ([][]byte, error) {
	if err := c.reach(ctx); err != nil {
		return nil, err
	}
	return c.Faulty.Get(ctx, p, keys...)
}

// failWrite gives a fault to the writing transaction after the next skip ones.
// The function that it returns calls it off, and reports whether it happened.
func (c *connection) failWrite(skip int, fault storetest.Fault) (happened func() bool) {
	c.FailWhen(func(tx store.Tx) storetest.Fault {
		if len(tx.Writes) > 0 {
			if skip--; skip == -1 {
				return fault
			}
		}
		return storetest.NoFault
	})
	return func() bool {
		c.FailWhen(nil)
		return skip < 0
	}
}

// failAfter gives a fault to the next writing transaction, and loses all later ones.
func (c *connection) failAfter(fault storetest.Fault) {
	c.FailWhen(func(tx store.Tx) (chosen storetest.Fault) {
		if len(tx.Writes) > 0 {
			chosen, fault = fault, storetest.Lost
		}
		return chosen
	})
}

// slowAnswer runs a function between the next write and its answer.
type slowAnswer struct {
	store.Store
	meanwhile atomic.Pointer[func()]
}

func (s *slowAnswer) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	result, err := s.Store.Apply(ctx, tx)
	if len(tx.Writes) > 0 {
		if f := s.meanwhile.Swap(nil); f != nil {
			(*f)()
		}
	}
	return result, err
}

func wipe(server *testserver.Server) {
	if strings.HasPrefix(server.URL, "redis") {
		server.Do("FLUSHALL")
	} else {
		server.SQL("TRUNCATE procura_entries")
	}
}
