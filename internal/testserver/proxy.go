package testserver

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/procura/procura/internal/must"
)

// A Fault is what a [Proxy] does to the traffic.
type Fault int32

const (
	// None passes everything.
	None Fault = iota
	// BlackHole keeps connections open and passes nothing, not even their
	// end. A connection that has lost bytes stays dead.
	BlackHole
	// CutReplies passes requests, and closes a connection in place of a reply.
	CutReplies
)

// A Proxy is the network between a client and a single server.
type Proxy struct {
	URL string // the server's URL, through the proxy

	fault   atomic.Int32
	trigger atomic.Pointer[trigger]
}

type trigger struct {
	text  string
	fault Fault
}

// NewProxy starts a proxy to server, on loopback.
func NewProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	p := &Proxy{URL: strings.Replace(server.URL, server.Addr, listener.Addr().String(), 1)}
	var conns []net.Conn
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server.Addr)
			if err != nil {
				client.Close()
				continue
			}
			conns = append(conns, client, upstream)
			var own atomic.Int32
			go p.relay(upstream, client, &own, false)
			go p.relay(client, upstream, &own, true)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		for _, conn := range conns {
			conn.Close()
		}
	})
	return p
}

// Set changes the fault of every connection, open or yet to come.
func (p *Proxy) Set(fault Fault) { p.fault.Store(int32(fault)) }

// Once applies a fault to one connection, from the next request that contains text.
func (p *Proxy) Once(text string, fault Fault) { p.trigger.Store(&trigger{text, fault}) }

// relay copies one direction of a connection, whose lasting fault is in own.
func (p *Proxy) relay(to, from net.Conn, own *atomic.Int32, replies bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if t := p.trigger.Load(); t != nil && !replies && strings.Contains(string(buffer[:n]), t.text) && p.trigger.CompareAndSwap(t, nil) {
			own.Store(int32(t.fault))
		}
		own.CompareAndSwap(int32(None), p.fault.Load())
		fault := Fault(own.Load())
		if fault == BlackHole {
			return
		}
		if err != nil || replies && fault == CutReplies {
			from.Close()
			to.Close()
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}
