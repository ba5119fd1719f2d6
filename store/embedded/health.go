package embedded

import (
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// health remembers the first failure of the disk. It is also Pebble's logger,
// because a failed commit is reported only there.
type health struct {
	failure  atomic.Pointer[error]
	panicked atomic.Bool
}

func (h *health) fail(cause error) {
	err := fmt.Errorf("the store's disk failed: free space or repair it, then restart: %w", cause)
	h.failure.CompareAndSwap(nil, &err)
}

func (h *health) err() error {
	if err := h.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (*health) Infof(string, ...any)  {}
func (*health) Errorf(string, ...any) {}

func (h *health) Fatalf(format string, args ...any) { h.fail(fmt.Errorf(format, args...)) }

// commit commits b. Pebble panics if it cannot start a new log file, which a
// full disk is enough to cause.
func (h *health) commit(b *pebble.Batch, opts *pebble.WriteOptions) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			h.panicked.Store(true)
			h.fail(fmt.Errorf("%v", cause))
		}
		if err = h.err(); err == nil {
			err = b.Close()
		}
	}()
	if err := b.Commit(opts); err != nil {
		h.fail(err)
	}
	return nil
}
