package oneshot

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
)

const (
	patience = 30 * time.Second
	fine     = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine"
)

// An origin answers its first request as a test says, and the others with fine.
type origin struct {
	*Client
	listener              net.Listener
	connections, requests atomic.Int32
	// answered is closed once the first answer has been written.
	answered chan struct{}
}

// A corked connection sends what was written only when it is flushed, so that
// several TLS records arrive together.
type corked struct {
	net.Conn
	out *bufio.Writer
}

func (c corked) Write(p []byte) (int, error) { return c.out.Write(p) }

func (c corked) Read(p []byte) (int, error) {
	_ = c.out.Flush()
	return c.Conn.Read(p)
}

// newOrigin writes the pieces of the first answer one by one. An empty one hangs up.
func newOrigin(t *testing.T, secure bool, pieces ...string) *origin {
	o := &origin{listener: must.Get(net.Listen("tcp", "127.0.0.1:0")), answered: make(chan struct{})}
	t.Cleanup(func() { o.listener.Close() })
	o.Client = New(&url.URL{Scheme: "http", Host: o.listener.Addr().String()}, nil)
	var config *tls.Config
	if secure {
		donor := httptest.NewTLSServer(nil)
		donor.Close()
		config = donor.TLS
		o.Client = New(&url.URL{Scheme: "https", Host: o.listener.Addr().String()}, donor.Client().Transport.(*http.Transport).TLSClientConfig)
	}
	go func() {
		for {
			socket, err := o.listener.Accept()
			if err != nil {
				return
			}
			o.connections.Add(1)
			go o.serve(corked{socket, bufio.NewWriter(socket)}, config, pieces)
		}
	}()
	return o
}

func (o *origin) serve(socket corked, config *tls.Config, pieces []string) {
	defer socket.Close()
	var conn net.Conn = socket
	if config != nil {
		conn = tls.Server(socket, config)
	}
	for in := bufio.NewReader(conn); ; {
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		if o.requests.Add(1) > 1 {
			_, _ = io.WriteString(conn, fine)
			continue
		}
		for _, piece := range pieces {
			if _, _ = io.WriteString(conn, piece); piece == "" {
				_ = socket.out.Flush()
				socket.Close()
			}
		}
		_ = socket.out.Flush()
		close(o.answered)
	}
}

func (o *origin) call(method string, timeout time.Duration) (string, error) {
	response, err := o.Do(&http.Request{Method: method, Host: "a", URL: &url.URL{Opaque: "/"}}, timeout, timeout)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Status[:3] + " " + string(body), err
}

// No answer, however odd, may be taken for that of the next request, or for
// proof that the first was not sent.
func TestOddAnswers(t *testing.T) {
	const stray, fails = "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n", ""
	for name, tc := range map[string]struct {
		method string
		pieces []string
		want   string
		reused bool
	}{
		"plain":               {"POST", []string{fine}, "200 fine", true},
		"chunks and trailers": {"POST", []string{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nT: v\r\n\r\n"}, "200 a", true},
		"interim answers":     {"POST", []string{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n", fine}, "200 fine", true},
		"HEAD":                {"HEAD", []string{"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"}, "200 ", true},
		"304 with a length":   {"GET", []string{"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"}, "304 ", true},
		"a redirect":          {"POST", []string{"HTTP/1.1 307 Moved\r\nLocation: /\r\nContent-Length: 0\r\n\r\n"}, "307 ", true},
		"HEAD with a body":    {"HEAD", []string{"HTTP/1.1 200 OK\r\n\r\n", stray}, "200 ", false},
		"204 with a body":     {"POST", []string{"HTTP/1.1 204 No Content\r\n\r\n", stray}, "204 ", false},
		"two answers":         {"POST", []string{fine, stray}, "200 fine", false},
		"HTTP/1.0":            {"POST", []string{"HTTP/1.0 200 OK\r\n\r\nold", ""}, "200 old", false},
		"says it will close":  {"POST", []string{"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"}, "200 ", false},
		"closes unannounced":  {"POST", []string{fine, ""}, "200 fine", false},
		"hangs up":            {"GET", []string{""}, fails, false},
		"cut short":           {"POST", []string{fine[:len(fine)-1], ""}, fails, false},
		"two lengths":         {"POST", []string{"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\na"}, fails, false},
		"switches protocols":  {"GET", []string{"HTTP/1.1 101 Switching Protocols\r\n\r\n"}, fails, false},
		"an endless head":     {"POST", []string{"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", maxHeaderBytes)}, fails, false},
		"not HTTP":            {"POST", []string{"account DE66 is closed\r\n"}, fails, false},
	} {
		for scheme, secure := range map[string]bool{"http": false, "https": true} {
			t.Run(name+"/"+scheme, func(t *testing.T) {
				o := newOrigin(t, secure, tc.pieces...)
				got, err := o.call(tc.method, patience)
				if errors.Is(err, ErrNotSent) || (err != nil) != (tc.want == fails) || err == nil && got != tc.want {
					t.Fatalf("got %q, %v; want %q", got, err, tc.want)
				}
				if err != nil && strings.Contains(err.Error(), "DE66") {
					t.Errorf("the error, which is logged, quotes the answer: %v", err)
				}
				<-o.answered
				first := time.Now()
				if got, err := o.call("POST", patience); got != "200 fine" || o.requests.Load() != 2 {
					t.Fatalf("the next call got %q, %v, after %d requests", got, err, o.requests.Load())
				}
				if reused := o.connections.Load() == 1; reused != tc.reused && time.Since(first) < maxIdle/2 {
					t.Errorf("the connection was reused: %t", reused)
				}
			})
		}
	}
}

func TestOnlyWhatNeverLeftIsNotSent(t *testing.T) {
	silent := newOrigin(t, false)
	if _, err := silent.call("POST", 0); !errors.Is(err, ErrNotSent) || silent.connections.Load() != 0 {
		t.Errorf("with no time left: %v", err)
	}
	if _, err := silent.call("POST", time.Second); err == nil || errors.Is(err, ErrNotSent) {
		t.Errorf("after a timeout: %v", err)
	}

	untrusted := newOrigin(t, true)
	untrusted.tls.RootCAs = nil
	if _, err := untrusted.call("POST", patience); !errors.Is(err, ErrNotSent) || untrusted.requests.Load() != 0 {
		t.Errorf("with an unknown certificate: %v", err)
	}
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	o := newOrigin(t, false, fine)
	must.Get(o.call("POST", patience))
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		o.pool.mu.Lock()
		swept := len(o.pool.idle) == 0 && o.pool.sweeper == nil
		o.pool.mu.Unlock()
		if swept {
			return
		}
	}
	t.Error("the pool still holds a connection or a timer")
}
