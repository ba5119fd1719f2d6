package testworld

import (
	"sync/atomic"
	"time"
)

// A Clock keeps real time until it is told otherwise, so that it also suits
// tests of another process. It is safe for concurrent use.
type Clock struct {
	stopped atomic.Pointer[time.Time]
	ahead   atomic.Int64
}

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	now := time.Now()
	if stopped := c.stopped.Load(); stopped != nil {
		now = *stopped
	}
	return now.Add(time.Duration(c.ahead.Load()))
}

// Advance moves the clock by d, whether it runs or is stopped.
func (c *Clock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Set stops the clock at t.
func (c *Clock) Set(t time.Time) {
	c.stopped.Store(&t)
	c.ahead.Store(0)
}
