// Package embedded is the store of a single process: a Pebble database in a
// folder. Start with [Open].
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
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

// Options adjust a store. The zero value is right for production.
type Options struct {
	// Now is the store's clock, [time.Now] if nil. It is called from other goroutines.
	Now func() time.Time
}

// A Store implements [store.Store]. After a failed write to its disk it refuses
// every call until it is opened again, since what the disk holds is then unknown.
type Store struct {
	now       func() time.Time
	queue     *batch.Queue
	health    *health
	lock      *pebble.Lock
	stop      chan struct{}
	sweeper   sync.WaitGroup
	iterators sync.WaitGroup
	closeOnce sync.Once

	// mu is held from a batch's first read until its sync ends. Pebble shows a
	// write before it is durable, so readers take mu as well.
	mu        sync.Mutex
	db        *pebble.DB // nil once closed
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
	return open(dir, opts, &pebble.Options{FS: vfs.Default, MemTableSize: 16 << 20, CacheSize: 96 << 20})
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
	s := &Store{now: opts.Now, lock: lock, health: new(health), stop: make(chan struct{})}
	if s.now == nil {
		s.now = time.Now
	}
	config.Lock = lock
	config.Logger = s.health
	config.EventListener = &pebble.EventListener{BackgroundError: s.health.fail}
	config.FormatMajorVersion = pebble.FormatTableFormatV6
	// Most reads are for a nonce that is not there.
	config.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	if s.db, err = pebble.Open(dir, config); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if err := cmp.Or(s.checkFormat(), s.health.err()); err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.cache.db = s.db
	s.queue = batch.NewQueue(s.commit)
	s.sweeper.Go(s.sweepUntilClosed)
	return s, nil
}

// Close implements [store.Store].
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.queue.Close()
		close(s.stop)
		s.sweeper.Wait()
		err = s.release()
	})
	return err
}

func (s *Store) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db
	s.db = nil
	s.iterators.Wait()
	if s.health.panicked.Load() {
		// Pebble may still hold its own locks, so closing it could hang.
		return s.health.err()
	}
	return errors.Join(db.Close(), s.lock.Close())
}

// usable says why the store cannot serve a call. The caller holds s.mu.
func (s *Store) usable() error {
	if s.db == nil {
		return batch.ErrClosed
	}
	return s.health.err()
}
