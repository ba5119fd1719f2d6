package mcp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/internal/oneshot"
	"github.com/procura/procura/verifier/ledger"
)

const (
	defaultMaxSessions = 32
	defaultIdleTimeout = 10 * time.Minute
	// minIdle is how long a session is safe from having to give way to a new one.
	minIdle = 10 * time.Second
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
	l, err := s.acquire(out.session, out.session == "", out.Call != nil)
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
	if !s.takeSlot() {
		return refusal(mcpwire.NewFault(http.StatusServiceUnavailable, CodeNotRun, "there are too many sessions; try again later"))
	}
	l, err := s.acquire(rand.Text(), true, false)
	if err != nil {
		<-s.slots
		return nil, fmt.Errorf("%w: %w", oneshot.ErrNotSent, err)
	}
	answer, err := l.ask(out, s.command.Timeout, func() { s.release(l) })
	if err == nil && mcpwire.ReadServerMessage(answer.body).Has("result") {
		answer.session = l.session
	} else {
		s.retire(l)
	}
	return answer, err
}

// takeSlot waits only for a process that is on its way out.
func (s *stdio) takeSlot() bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
	}
	if !s.makeRoom() {
		return false
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-time.After(3 * exitGrace):
		return false
	}
}

// makeRoom ends a session if all slots are leased, and reports whether one will
// be free. Idle sessions go first, since many clients leave without ending theirs.
// Then go those that never used a mandate, however busy: otherwise anyone could
// hold every slot with an open stream.
func (s *stdio) makeRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var idle, anonymous *lease
	sessions := 0
	for _, l := range s.leases {
		if l.session == "" {
			continue
		}
		sessions++
		if l.users == 0 && time.Since(l.idleSince) >= minIdle && (idle == nil || l.idleSince.Before(idle.idleSince)) {
			idle = l
		}
		if !l.mandated && time.Since(l.began) >= minIdle && (anonymous == nil || l.began.Before(anonymous.began)) {
			anonymous = l
		}
	}
	if sessions < cap(s.slots) {
		return true
	}
	leaving := cmp.Or(idle, anonymous)
	if leaving == nil {
		return false
	}
	s.retireLocked(leaving)
	go leaving.process.stop()
	return true
}

// acquire returns nil if the session has no process and none is to be started.
func (s *stdio) acquire(session string, start, mandated bool) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.leases[session]
	switch {
	case s.closed:
		return nil, errors.New("the gateway is shutting down")
	case l != nil:
		l.users, l.mandated = l.users+1, l.mandated || mandated
		return l, nil
	case !start:
		return nil, nil
	}
	c, err := startChild(s.program, session == "", s.logger)
	if err != nil {
		return nil, err
	}
	l = &lease{child: c, session: session, users: 1, began: time.Now(), mandated: mandated}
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
