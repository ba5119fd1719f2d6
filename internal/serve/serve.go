// Package serve runs HTTP servers the way all of Procura's do: with bounds on
// slow clients, and a drain that lets every call under way finish.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// MaxHeaderBytes leaves room above the largest chain, so that a caller who is
// a little over gets a refusal that says which header was too long.
const MaxHeaderBytes = 256 << 10

// maxHeaderLines keeps a few requests of many short lines, each of which takes far
// more memory than its text, from filling the room while they await their answers.
const maxHeaderLines = 256

// A Server is a handler on a bound address.
type Server struct {
	// URL has the port that was really bound.
	URL string

	room   *room
	server *http.Server
	// handling is held for reading by each handler. Shutdown forgets a handler
	// whose connection it had to close; this does not.
	handling sync.RWMutex
	drain    atomic.Int64
}

// Listen binds address. With config, it serves TLS.
func Listen(address string, config *tls.Config, logger *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	scheme := "http://"
	if config != nil {
		scheme = "https://"
	}
	s := &Server{URL: scheme + listener.Addr().String(), server: &http.Server{
		TLSConfig:           config,
		ConnContext:         withGuest,
		MaxHeaderBytes:      MaxHeaderBytes,
		MaxHeaderValueCount: maxHeaderLines,
		ReadHeaderTimeout:   10 * time.Second,
		ReadTimeout:         30 * time.Second,
		WriteTimeout:        time.Minute, // Streams extend it as they go.
		IdleTimeout:         2 * time.Minute,
		ConnState:           noteIdle,
		HTTP2: &http.HTTP2Config{
			// A connection keeps a buffer as large as its largest frame.
			MaxReadFrameSize: 16 << 10,
			// A stream's deadline works by sending a reset, which needs a client that reads.
			WriteByteTimeout: time.Minute,
		},
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(&serverLog{logger, rate.NewLimiter(1, 10)}, "", 0),
	}}
	s.room = &room{
		Listener: listener, guests: make(map[*guest]struct{}), maxHeld: maxHeldBytes,
		// Each may need one to an upstream too, and the store and the log need files.
		maxGuests: min(maxConnections, maxOpenFiles()/3),
		patience:  s.drainTime, complain: func(line string) { s.server.ErrorLog.Print(line) },
	}
	return s, nil
}

// A serverLog passes on net/http's complaints at a bounded rate, since any
// stranger can cause one by failing a handshake.
type serverLog struct {
	logger *slog.Logger
	limit  *rate.Limiter
}

func (l *serverLog) Write(line []byte) (int, error) {
	if l.limit.Allow() {
		l.logger.Warn(strings.TrimSpace(string(line)))
	}
	return len(line), nil
}

// Limit lowers the bound on open connections to n. Call it before Run.
func (s *Server) Limit(n int) { s.room.maxGuests = min(s.room.maxGuests, n) }

// Announce prints the line that scripts wait for.
func (s *Server) Announce(w io.Writer) { fmt.Fprintf(w, "listening on %s\n", s.URL) }

// Close releases a server that will not be run.
func (s *Server) Close() error { return s.room.Close() }

// ExtendDrain gives the calls under way at the end at least d, whatever Run was told.
func (s *Server) ExtendDrain(d time.Duration) { s.drain.Store(max(s.drain.Load(), int64(d))) }

func (s *Server) drainTime() time.Duration { return time.Duration(s.drain.Load()) }

// Run serves until ctx ends. It then takes no new request, gives those under way
// up to drain to finish, and returns once their handlers have.
func (s *Server) Run(ctx context.Context, handler http.Handler, drain time.Duration) error {
	s.ExtendDrain(drain)
	s.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.handling.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer s.handling.RUnlock()
		v := begin(r)
		defer v.end()
		if r.ProtoMajor == 2 {
			v.serveStream(handler, w)
		} else {
			handler.ServeHTTP(w, &v.request)
		}
	})
	failed := make(chan error, 1)
	go func() {
		if s.server.TLSConfig != nil {
			failed <- s.server.ServeTLS(s.room, "", "")
		} else {
			failed <- s.server.Serve(s.room)
		}
	}()

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), s.drainTime())
	defer cancel()
	if errors.Is(s.server.Shutdown(draining), context.DeadlineExceeded) {
		_ = s.server.Close()
	}
	s.handling.Lock()
	return err
}
