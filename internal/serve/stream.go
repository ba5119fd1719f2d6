package serve

import (
	"net"
	"net/http"
)

const (
	// streamBytes is about what an HTTP/2 stream's goroutine and buffers take.
	streamBytes = 16 << 10
	// maxLingeringBytes is the most that a connection may hold without being charged.
	maxLingeringBytes = streamBytes + 32<<10
)

// A stream is the writer of an HTTP/2 answer, which a client can stall by keeping
// its window shut, with no write to the socket to show for it.
type stream struct {
	http.ResponseWriter
	guest *guest
}

func (s *stream) Write(p []byte) (int, error) {
	s.guest.beginWrite()
	defer s.guest.endWrite()
	return s.ResponseWriter.Write(p)
}

func (s *stream) FlushError() error {
	s.guest.beginWrite()
	defer s.guest.endWrite()
	return http.NewResponseController(s.ResponseWriter).Flush()
}

func (s *stream) Flush() { _ = s.FlushError() }

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// serveStream returns only once the answer is sent, since net/http keeps the
// request until then and does not tell when that is. This costs an empty frame,
// which one small call at a time is spared.
func (v *visit) serveStream(handler http.Handler, w http.ResponseWriter) {
	g := v.guest
	v.stream = stream{w, g}
	handler.ServeHTTP(&v.stream, &v.request)

	g.room.mu.Lock()
	v.stopAwaiting()
	small := v.whole && v.held <= maxLingeringBytes
	g.room.mu.Unlock()
	if !small || g.lingering.Swap(true) {
		v.stream.Flush()
	}
}

func noteIdle(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle {
		guestOf(conn).lingering.Store(false)
	}
}
