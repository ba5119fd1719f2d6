package serve

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
)

// A site answers at once, except that /wait tells of its arrival and waits for proceed.
type site struct {
	*Server
	t                *testing.T
	client           *http.Client
	arrived, proceed chan struct{}
}

func newSite(t *testing.T, http2 bool, patience time.Duration, adjust func(*room)) *site {
	s := &site{t: t, client: &http.Client{Transport: new(http.Transport)}, arrived: make(chan struct{}, 100), proceed: make(chan struct{})}
	var config *tls.Config
	if http2 {
		donor := httptest.NewUnstartedServer(nil)
		donor.EnableHTTP2 = true
		donor.StartTLS()
		donor.Close()
		config, s.client = &tls.Config{Certificates: donor.TLS.Certificates}, donor.Client()
	}
	s.Server = must.Get(Listen("127.0.0.1:0", config, slog.New(slog.DiscardHandler)))
	adjust(s.room)
	ended := make(chan error)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- s.Run(ctx, s, patience) }()
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		s.await("nothing is held any more", func(r *room) bool { return r.held == 0 && len(r.guests) == 0 })
	})
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, r.ContentLength))
	if r.URL.Path == "/wait" {
		s.arrived <- struct{}{}
		<-s.proceed
	}
	for r.URL.Path == "/endless" {
		if _, err := w.Write(make([]byte, 64<<10)); err != nil {
			return
		}
	}
	fmt.Fprint(w, r.ProtoMajor, " ", len(body))
}

func (s *site) post(path string) string {
	response, err := s.client.Post(s.URL+path, "text/plain", strings.NewReader("body"))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must.Get(io.ReadAll(response.Body)))
}

// waiting starts a call that is whole, and returns where its answer will come.
func (s *site) waiting() <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- s.post("/wait") }()
	<-s.arrived
	return answer
}

func (s *site) stall(text string) net.Conn {
	conn := must.Get(net.Dial("tcp", s.room.Addr().String()))
	s.t.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, text) // It may be dropped meanwhile.
	return conn
}

func (s *site) await(what string, holds func(*room) bool) {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		s.room.mu.Lock()
		done := holds(s.room)
		s.room.mu.Unlock()
		if done {
			return
		}
	}
	s.t.Fatalf("gave up waiting until %s", what)
}

// wantDropped waits for less than the server's own timeouts.
func wantDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(8 * time.Second))
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

const halfBody = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n"

func TestSlowClientsMakeWayButCallsUnderWayDoNot(t *testing.T) {
	for want, http2 := range map[string]bool{"1 4": false, "2 4": true} {
		s := newSite(t, http2, time.Minute, func(r *room) { r.maxGuests = 4 })
		answer := s.waiting()
		var slow []net.Conn
		for range 4 {
			if slow = append(slow, s.stall("")); !http2 {
				slow = append(slow, s.stall("POST / HT"), s.stall(halfBody+"half"))
			}
		}
		for _, conn := range slow[:len(slow)-3] {
			wantDropped(t, conn)
		}
		if got := s.post("/"); got != want {
			t.Errorf("a newcomer got %s", got)
		}
		close(s.proceed)
		if got := <-answer; got != want {
			t.Errorf("the call under way got %s", got)
		}
	}
}

func TestHeaderLinesAreFew(t *testing.T) {
	s := newSite(t, false, time.Minute, func(*room) {})
	for lines, want := range map[int]int{maxHeaderLines: http.StatusOK, maxHeaderLines + 1: http.StatusRequestHeaderFieldsTooLarge} {
		conn := s.stall("GET / HTTP/1.1\r\nHost: a\r\n" + strings.Repeat("a: b\r\n", lines-1) + "\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must.Succeed(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%d lines got %s", lines, response.Status)
		}
	}
}

func TestAFullServerTurnsNewcomersAway(t *testing.T) {
	s := newSite(t, false, time.Minute, func(r *room) { r.maxGuests = 1 })
	answer := s.waiting()
	wantDropped(t, s.stall(""))
	close(s.proceed)
	if got := <-answer; got != "1 4" {
		t.Errorf("the call under way got %s", got)
	}
}

func TestAnOverdueAnswerMakesWay(t *testing.T) {
	s := newSite(t, false, 0, func(r *room) { r.maxGuests = 1 })
	defer close(s.proceed)
	s.waiting()
	if got := s.post("/"); got != "1 4" {
		t.Errorf("a newcomer got %s", got)
	}
}

func TestHalfSentRequestsHoldBoundedMemory(t *testing.T) {
	for _, text := range []string{halfBody + strings.Repeat("x", 600_000), "GET / HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 10_000)} {
		s := newSite(t, false, time.Minute, func(r *room) { r.maxHeld = 1 << 20 })
		answer := s.waiting()
		for range 10 {
			s.stall(text)
		}
		// The answer to this shows that all of them were accepted.
		if got := s.post("/"); got != "1 4" {
			t.Errorf("a small call got %s", got)
		}
		s.client.CloseIdleConnections()
		started := time.Now()
		s.await("at most one of them is left", func(r *room) bool { return len(r.guests) <= 2 })
		if time.Since(started) > 8*time.Second {
			t.Error("only their timeouts ended them")
		}
		close(s.proceed)
		if got := <-answer; got != "1 4" {
			t.Errorf("the call under way got %s", got)
		}
	}
}
