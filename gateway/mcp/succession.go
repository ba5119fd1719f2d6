package mcp

import (
	"context"
	"reflect"
	"sync/atomic"
)

// A tenure is the time for which one upstream serves a path. It can outlast many
// proxies, and ends when the last of them is closed.
type tenure struct {
	// url is the upstream's, if it is on HTTP.
	url      string
	draining context.Context
	drain    context.CancelFunc
	proxies  atomic.Int32
}

func newTenure(url string) *tenure {
	t := &tenure{url: url}
	t.draining, t.drain = context.WithCancel(context.Background())
	t.proxies.Store(1)
	return t
}

// Succeed makes p take over the sessions and child processes of each of old's
// servers whose path and upstream are unchanged, and drains the others. Call it
// before p serves anything, and close old once its calls have ended.
func (p *Proxy) Succeed(old *Proxy) {
	for key, before := range old.endpoints {
		e := p.endpoints[key]
		if e == nil || !e.hasUpstreamOf(before) {
			before.drain()
			continue
		}
		e.drain()
		e.tenure, e.flights = before.tenure, before.flights
		e.proxies.Add(1)
		for name, t := range e.gate.tools {
			if earlier := before.gate.tools[name]; earlier != nil {
				t.hasOutputSchema.Store(earlier.hasOutputSchema.Load())
			}
		}
		// A link has no sessions, and its credentials may have changed.
		if _, isCommand := e.transport.(*stdio); isCommand {
			e.transport = before.transport
		}
	}
}

func (e *endpoint) hasUpstreamOf(other *endpoint) bool {
	a, isCommand := e.transport.(*stdio)
	b, wasCommand := other.transport.(*stdio)
	if isCommand && wasCommand {
		return reflect.DeepEqual(a.command, b.command)
	}
	return e.url == other.url
}

func (e *endpoint) close() {
	if e.proxies.Add(-1) == 0 {
		e.drain()
		e.transport.close()
		e.flights.abandonAll()
	}
}
