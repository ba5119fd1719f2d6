package embedded

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/store"
)

// Whichever operation the disk fails at first, the store says so. It has all
// that it acknowledged, both when space is freed and after a power cut.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	for from := range int64(120) {
		disk := vfs.NewCrashableMem()
		var left atomic.Int64
		left.Store(1 << 60)
		s, err := open("", Options{}, &pebble.Options{MemTableSize: 256 << 10, FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && left.Add(-1) < 0 {
				return syscall.ENOSPC
			}
			return nil
		}))})
		must.Succeed(t, err)
		left.Store(from)
		acknowledged := -1
		for ; err == nil; acknowledged++ {
			err = write(s, store.Add("n", 1, store.Never), store.Put(strconv.Itoa(acknowledged), make([]byte, 50<<10), store.Never))
		}
		refused(t, err, "no space left")
		_, err = s.Get(ctx, 0, "n")
		refused(t, err, "no space left")
		survived := disk.CrashClone(vfs.CrashCloneCfg{})
		if from%2 == 0 && s.reopenIfFailed() == nil {
			t.Fatal("reopened on a full disk")
		}
		left.Store(1 << 60)
		must.Succeed(t, s.reopenIfFailed())
		must.Succeed(t, write(s, store.Add("n", 1, store.Never)))
		if n := count(t, s) - 1; n != acknowledged && n != acknowledged+1 {
			t.Fatalf("disk full from operation %d: %d of %d writes are there once it has space", from, n, acknowledged)
		}
		must.Succeed(t, s.Close())

		s, err = open("", Options{}, &pebble.Options{FS: survived})
		must.Succeed(t, err)
		if n := count(t, s); n != acknowledged && n != acknowledged+1 {
			t.Fatalf("disk full from operation %d: %d of %d writes survived", from, n, acknowledged)
		}
		must.Succeed(t, s.Close())
	}
}

// promptly fails the test, where a hang would only end the whole run.
func promptly(t *testing.T, f func() error) error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-time.After(30 * time.Second):
		t.Fatal("the store hangs")
		return nil
	}
}

// Pebble holds a write back while its tables are behind, and does not open until
// its log is in a table. Neither may wait for a table that cannot be written.
func TestNoRoomForTables(t *testing.T) {
	t.Parallel()
	for name, stalling := range map[string]vfs.DiskWriteCategory{"flushes": flushes, "compactions": "pebble-compaction"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := &slowThenFull{FS: vfs.NewMem(), category: stalling, slow: make(chan struct{})}
			s, err := open("", Options{}, &pebble.Options{MemTableSize: 256 << 10, FS: disk})
			must.Succeed(t, err)
			fill := sync.OnceFunc(func() {
				disk.full.Store(true)
				close(disk.slow)
			})
			stalled, acknowledged := time.AfterFunc(time.Second, fill), 0
			refused(t, promptly(t, func() error {
				for ; ; acknowledged++ {
					if stalled.Reset(time.Second); acknowledged == 200 {
						fill()
					}
					if err := write(s, store.Add("n", 1, store.Never), store.Put("k", make([]byte, 50<<10), store.Never)); err != nil {
						return err
					}
				}
			}), "no space left")
			refused(t, promptly(t, s.reopenIfFailed), "no space left")

			disk.full.Store(false)
			must.Succeed(t, promptly(t, s.reopenIfFailed))
			if n := count(t, s); n != acknowledged && n != acknowledged+1 {
				t.Errorf("%d of %d writes are there once the disk has space", n, acknowledged)
			}
			must.Succeed(t, s.Close())
		})
	}
}

// slowThenFull holds back one category of tables until slow is closed, and takes
// no table while it is full.
type slowThenFull struct {
	vfs.FS
	category vfs.DiskWriteCategory
	slow     chan struct{}
	full     atomic.Bool
}

func (d *slowThenFull) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, ".sst") {
		if category == d.category {
			<-d.slow
		}
		if d.full.Load() {
			return nil, syscall.ENOSPC
		}
	}
	return d.FS.Create(name, category)
}
