package oneshot

import (
	"slices"
	"sync"
	"time"
)

// maxIdle is below the keep-alive of common servers, of which the shortest is
// two seconds. A request that crosses the server's close has an unknown outcome,
// which costs an operator far more than a new connection costs us.
const maxIdle = time.Second

// A pool holds idle connections, oldest first.
type pool struct {
	mu      sync.Mutex
	idle    []*conn
	sweeper *time.Timer
}

// take returns a connection that the server has not closed, or nil.
func (p *pool) take() *conn {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		last := len(p.idle) - 1
		conn := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		p.mu.Unlock()

		if time.Since(conn.idleSince) < maxIdle && isQuiet(conn.socket) {
			return conn
		}
		conn.close()
	}
}

func (p *pool) put(conn *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.idleSince = time.Now()
	p.idle = append(p.idle, conn)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(maxIdle, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(conn *conn) bool {
		old := time.Since(conn.idleSince) >= maxIdle
		if old {
			conn.close()
		}
		return old
	})
	if len(p.idle) > 0 {
		p.sweeper.Reset(maxIdle)
	} else {
		p.sweeper = nil
	}
}
