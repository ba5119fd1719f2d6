package embedded

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// health remembers the first failure of the disk.
type health struct {
	failure atomic.Pointer[error]
}

func (h *health) fail(cause error) {
	err := fmt.Errorf("the store's disk failed: free space or repair it: %w", cause)
	h.failure.CompareAndSwap(nil, &err)
}

func (h *health) err() error {
	if err := h.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (h *health) commit(b *pebble.Batch, opts *pebble.WriteOptions) error {
	if err := cmp.Or(b.Commit(opts), b.Close()); err != nil {
		h.fail(err)
	}
	return h.err()
}

// quiet is Pebble's logger. Errors reach callers through health instead.
type quiet struct{}

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

// Fatalf must not return: Pebble would go on to damage the database.
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
