// Package embedded is the store of a single process: a Pebble database in a
// folder. Start with [Open].
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

const maintainEvery = 5 * time.Second

// Options adjust a store. The zero value is right for production.
type Options struct {
	// Now is the store's clock, [time.Now] if nil. It is called from other goroutines.
	Now func() time.Time
}

// A Store implements [store.Store]. After a failed write to its disk it refuses
// every call, since what the disk holds is then unknown, and tries every few
// seconds to open the database again.
type Store struct {
	now        func() time.Time
	queue      *batch.Queue
	dir        string
	config     *pebble.Options
	stop       chan struct{}
	maintainer sync.WaitGroup
	iterators  sync.WaitGroup
	closeOnce  sync.Once

	// mu is held from a batch's first read until its sync ends. Pebble shows a
	// write before it is durable, so readers take mu as well.
	mu        sync.Mutex
	db        *pebble.DB // nil once closed, or while the disk fails
	health    *health
	cache     cache
	evaluator batch.Evaluator
	expiries  expiries
	scratch   []byte
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, creating it if there is none. Only one process
// can have a folder open.
func Open(dir string, opts Options) (*Store, error) {
	s, err := openFolder(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", dir, err)
	}
	return s, nil
}

func openFolder(dir string, opts Options) (*Store, error) {
	if dir == "" {
		return nil, errors.New("no folder is named")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Pebble tells this process's own locks apart by their path.
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	return open(dir, opts, &pebble.Options{FS: privateDisk{vfs.Default}, MemTableSize: 16 << 20, CacheSize: 64 << 20})
}

// InMemory opens an empty store that is lost when it is closed. It is for
// tests and demonstrations.
func InMemory(opts Options) (*Store, error) {
	return open("", opts, &pebble.Options{FS: vfs.NewMem(), MemTableSize: 1 << 20, CacheSize: 4 << 20})
}

func open(dir string, opts Options, config *pebble.Options) (*Store, error) {
	lock, err := pebble.LockDirectory(dir, config.FS)
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the folder is in use by another process: stop that one, or share a Redis or Postgres store (%w)", err)
	}
	s := &Store{now: opts.Now, dir: dir, config: config, stop: make(chan struct{})}
	if s.now == nil {
		s.now = time.Now
	}
	config.Lock = lock
	config.FormatMajorVersion = pebble.FormatTableFormatV6
	config.MemTableStopWritesThreshold = 4
	// No commit may wait for a compaction, which on a failed disk never ends.
	config.L0StopWritesThreshold = math.MaxInt32
	config.Experimental.SpanPolicyFunc = splitByKind
	// Most reads are for a revocation, a counter or an idem that is not there.
	config.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	if err := s.openDatabase(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// A folder that vanishes under a running process must not come back empty.
	config.ErrorIfNotExists = true
	s.queue = batch.NewQueue(s.commit, batch.Here)
	s.maintainer.Go(s.maintainUntilClosed)
	return s, nil
}

func (s *Store) openDatabase() error {
	health, config := new(health), s.config.Clone()
	config.FS = guardedDisk{config.FS, health, vfs.NewMem()}
	config.Logger = quiet{}
	config.EventListener = &pebble.EventListener{
		BackgroundError: health.fail,
		DataCorruption:  func(info pebble.DataCorruptionInfo) { health.fail(info.Details) },
	}
	db, err := pebble.Open(s.dir, config)
	if err != nil {
		return cmp.Or(health.err(), err)
	}
	var brief *briefKeys
	if err = checkFormat(db); err == nil {
		brief, err = loadBriefKeys(db)
	}
	if err := cmp.Or(err, health.err()); err != nil {
		_ = db.Close()
		return err
	}
	s.db, s.health, s.cache = db, health, cache{db: db, brief: brief}
	return nil
}

func (s *Store) closeDatabase() error {
	db := s.db
	if db == nil {
		return nil
	}
	s.db = nil
	s.iterators.Wait()
	return db.Close()
}

func (s *Store) maintainUntilClosed() {
	ticker := time.NewTicker(maintainEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			// Whatever fails here is tried again, and callers meet the same fault.
			if s.reopenIfFailed() == nil {
				_ = s.sweep()
			}
		}
	}
}

// reopenIfFailed starts again from what the disk holds, as after a crash.
func (s *Store) reopenIfFailed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.health.err() == nil {
		return nil
	}
	_ = s.closeDatabase()
	return s.openDatabase()
}

// Close implements [store.Store].
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.queue.Close()
		close(s.stop)
		s.maintainer.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		err = errors.Join(s.closeDatabase(), s.config.Lock.Close())
	})
	return err
}

// usable says why the store cannot serve a call. The caller holds s.mu.
func (s *Store) usable() error {
	if err := s.health.err(); err != nil || s.db != nil {
		return err
	}
	return batch.ErrClosed
}
