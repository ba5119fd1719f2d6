package oneshot

import (
	"io"
	"sync"
	"time"
)

// A Body is a response's body. Close may be called from another goroutine, to
// end a Read that is waiting.
type Body struct {
	body     io.ReadCloser
	pool     *pool
	silence  time.Duration
	reusable bool
	// arrived is set if all of the body came with the head.
	arrived bool

	mu            sync.Mutex
	conn          *conn
	ended, closed bool
}

// Ready reports whether a Read would find data without asking the network.
func (b *Body) Ready() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended || b.closed || b.conn.reader.Buffered() > 0
}

func (b *Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	ended, closed := b.ended, b.closed
	b.mu.Unlock()
	switch {
	case ended:
		return 0, io.EOF
	case closed:
		return 0, io.ErrClosedPipe
	}
	if !b.arrived {
		if err := b.conn.socket.SetReadDeadline(time.Now().Add(b.silence)); err != nil {
			return 0, err
		}
	}
	n, err := b.body.Read(p)
	if err == io.EOF {
		b.mu.Lock()
		b.ended = true
		b.mu.Unlock()
	}
	return n, err
}

// Close keeps the connection for another request only if the body was read to
// its end. It never waits for the rest.
func (b *Body) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
	case b.ended && b.reusable && b.conn.isDrained():
		b.pool.put(b.conn)
	default:
		b.conn.close()
	}
	b.closed = true
	return nil
}
