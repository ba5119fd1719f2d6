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

func withGuest(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, guestKey{}, conn)
}

// A visit charges one request to its connection. It is the request's body, and
// so learns when the client has done its part.
type visit struct {
	// request is a copy, since net/http looks at the type of its own one's body.
	request http.Request
	io.ReadCloser
	read  int64
	guest *guest

	held         int
	whole, ended bool
}

func begin(r *http.Request) *visit {
	v := &visit{request: *r, ReadCloser: r.Body, guest: r.Context().Value(guestKey{}).(*guest)}
	size := len(r.RequestURI)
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
	if v.ended {
		return
	}
	v.held += n
	g.charge(n, 0)
	if whole && !v.whole {
		v.whole, g.awaiting, g.since = true, g.awaiting+1, time.Now()
	}
}

func (v *visit) end() {
	g := v.guest
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	v.ended, g.since = true, time.Now()
	g.charge(-v.held, 0)
	if v.whole {
		g.awaiting--
	}
}
