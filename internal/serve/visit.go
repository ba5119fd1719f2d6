package serve

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"
)

// lineBytes is about what a header's line takes beside its text.
const lineBytes = 128

type guestKey struct{}

func guestOf(conn net.Conn) *guest {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*guest)
}

func withGuest(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, guestKey{}, guestOf(conn))
}

// A visit charges one request to its connection. It is the request's body, and
// so learns when the client has done its part.
type visit struct {
	// request is a copy, since net/http looks at the type of its own one's body.
	request http.Request
	io.ReadCloser
	read  int64
	guest *guest

	held int
	// awaited is the part of held that counts in the guest's awaitingBytes.
	awaited        int
	whole, handled bool

	stream stream // Only in HTTP/2.
}

func begin(r *http.Request) *visit {
	v := &visit{request: *r, ReadCloser: r.Body, guest: r.Context().Value(guestKey{}).(*guest)}
	size := len(r.RequestURI) + len(r.Method) + len(r.Host)
	if r.ProtoMajor == 2 {
		size += streamBytes
	}
	for name, values := range r.Header {
		for _, value := range values {
			size += lineBytes + len(name) + len(value)
		}
	}
	if r.ContentLength != 0 {
		v.request.Body = v
	}
	v.received(size, r.ContentLength == 0)
	return v
}

func (v *visit) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	// A reader who knows the length need not ask for the end.
	v.read += int64(n)
	v.received(n, err == io.EOF || v.read == v.request.ContentLength)
	return n, err
}

func (v *visit) received(n int, whole bool) {
	g := v.guest
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	if v.handled {
		return
	}
	v.held += n
	g.charge(n, 0)
	if whole && !v.whole {
		v.whole, g.awaiting, g.since = true, g.awaiting+1, time.Now()
		v.awaited, g.awaitingBytes = v.held, g.awaitingBytes+v.held
	}
}

// stopAwaiting notes that the handler has returned. The caller holds the lock.
func (v *visit) stopAwaiting() {
	if g := v.guest; v.whole && !v.handled {
		g.awaiting, g.awaitingBytes = g.awaiting-1, g.awaitingBytes-v.awaited
	}
	v.handled = true
}

func (v *visit) end() {
	g := v.guest
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	v.stopAwaiting()
	g.since = time.Now()
	g.charge(-v.held, 0)
}
