package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/verifier/ledger"
)

const (
	defaultMaxSessions = 32
	defaultIdleTimeout = 10 * time.Minute
	// An older server may ignore server/discover, and the client is waiting to
	// fall back on initialize.
	discoverTimeout = 10 * time.Second
)

// A stdio is a server that runs as child processes.
type stdio struct {
	command Command
	program program
	logger  *slog.Logger
	// slots has an item for each session's process until that has exited.
	slots   chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// leases are keyed by session, and the process for requests without one by "".
	leases map[string]*lease
	// coming counts the sessions that have been given a place and have no lease yet.
	coming int
	closed bool
}

// A lease keeps a child while it is in use. Its fields are under the lock of stdio.
type lease struct {
	*child
	session   string
	users     int
	idleSince time.Time
	idle      *time.Timer
	began     time.Time
	from      netip.Prefix
	// mandated is set once an admitted call has been sent on it.
	mandated bool
}

func newStdio(command Command, logger *slog.Logger) (*stdio, error) {
	switch {
	case command.Timeout < 0:
		return nil, setting("/timeout", "must be positive, such as 30s")
	case command.IdleTimeout < 0:
		return nil, setting("/idle_timeout", "must be positive, such as 10m")
	case command.MaxSessions < 0:
		return nil, setting("/max_sessions", "must be positive")
	}
	program, err := findProgram(command)
	if err != nil {
		return nil, err
	}
	command.Timeout = cmp.Or(command.Timeout, ledger.DefaultTimeout)
	command.IdleTimeout = cmp.Or(command.IdleTimeout, defaultIdleTimeout)
	return &stdio{
		command: command, program: program, logger: logger,
		slots: make(chan struct{}, cmp.Or(command.MaxSessions, defaultMaxSessions)), leases: map[string]*lease{},
	}, nil
}

func (s *stdio) timeout() time.Duration { return s.command.Timeout }

func refusal(f *mcpwire.Fault) (*reply, error) {
	return &reply{status: f.Status, body: f.Response(nil)}, nil
}

func (s *stdio) send(out outgoing) (*reply, error) {
	m := out.message
	switch {
	case out.session != "":
	case m != nil && m.Method == mcpwire.MethodInitialize:
		return s.initialize(out)
	case m != nil && !m.IsRequest():
		// Without a session there is nothing that it could be about.
		return &reply{status: http.StatusAccepted}, nil
	case m == nil || !m.IsStateless():
		return refusal(mcpwire.Invalid("send initialize first, and then its %s with each request", mcpwire.HeaderSession))
	}
	l, err := s.acquire(out)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", oneshot.ErrNotSent, err)
	case l == nil:
		return refusal(mcpwire.NoSession())
	case out.Method == http.MethodGet:
		return l.listen(func() { s.release(l) })
	case m != nil && m.IsRequest():
		return l.ask(out, s.command.Timeout, func() { s.release(l) })
	}
	defer s.release(l)
	if out.Method == http.MethodDelete {
		s.retire(l)
		return &reply{status: http.StatusNoContent}, nil
	}
	return &reply{status: http.StatusAccepted}, l.write(out.Body, s.command.Timeout)
}

func (s *stdio) initialize(out outgoing) (*reply, error) {
	l, err := s.seat(out)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", oneshot.ErrNotSent, err)
	case l == nil:
		return refusal(mcpwire.NewFault(http.StatusServiceUnavailable, CodeNotRun, "there are too many sessions; try again later"))
	}
	answer, err := l.ask(out, s.command.Timeout, func() { s.release(l) })
	if err == nil && mcpwire.ReadServerMessage(answer.body).Has("result") {
		answer.session = l.session
	} else {
		s.retire(l)
	}
	return answer, err
}

// acquire returns nil for a session that has no process.
func (s *stdio) acquire(out outgoing) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.leases[out.session]
	switch {
	case l != nil:
		l.users, l.mandated = l.users+1, l.mandated || out.Call != nil
	case out.session == "":
		return s.startLocked("", out.from)
	}
	return l, nil
}

func (s *stdio) startLocked(session string, from netip.Prefix) (*lease, error) {
	if s.closed {
		return nil, errors.New("the gateway is shutting down")
	}
	c, err := startChild(s.program, session == "", s.logger)
	if err != nil {
		return nil, err
	}
	l := &lease{child: c, session: session, users: 1, began: time.Now(), from: from}
	l.idle = time.AfterFunc(s.command.IdleTimeout, func() { s.expire(l) })
	s.leases[session] = l
	s.running.Go(func() {
		c.read()
		// In this order, so that a client who hears of the exit gets another process.
		s.retire(l)
		c.hangUp()
		if c.process.stop(); session != "" {
			<-s.slots
		}
	})
	return l, nil
}

func (s *stdio) release(l *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.users--
	if l.idleSince = time.Now(); l.users == 0 && s.leases[l.session] != l {
		go l.process.stop()
	}
}

func (s *stdio) expire(l *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch left := s.command.IdleTimeout - time.Since(l.idleSince); {
	case s.leases[l.session] != l:
	case l.users > 0:
		l.idle.Reset(s.command.IdleTimeout)
	case left > 0:
		l.idle.Reset(left)
	default:
		s.retireLocked(l)
	}
}

// retire ends a session. Its process is stopped once its requests are answered,
// since a payment that is cut short has no outcome.
func (s *stdio) retire(l *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retireLocked(l)
}

func (s *stdio) retireLocked(l *lease) {
	if s.leases[l.session] != l {
		return
	}
	delete(s.leases, l.session)
	l.idle.Stop()
	if l.news.end(); l.users == 0 {
		go l.process.stop()
	}
}

func (s *stdio) close() {
	s.mu.Lock()
	s.closed = true
	for _, l := range s.leases {
		s.retireLocked(l)
	}
	s.mu.Unlock()
	s.running.Wait()
}
