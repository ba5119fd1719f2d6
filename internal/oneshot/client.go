// Package oneshot sends each HTTP/1.1 request at most once, and knows when one
// was never sent.
//
// http.Transport repeats some requests when a reused connection dies, and may
// then report "connection refused" for a payment that ran. A Client keeps
// net/http's writer and parser and replaces only the handling of connections.
// Doing so on the caller's goroutine also takes a fraction of the CPU.
package oneshot

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// ErrNotSent marks a failure before any byte of the request left.
var ErrNotSent = errors.New("no connection was made")

const (
	maxHeaderBytes = 256 << 10
	dialTimeout    = 10 * time.Second
)

// A Client talks to one origin. It follows no redirect, uses no proxy and adds
// no header. It is safe for concurrent use.
type Client struct {
	address string
	tls     *tls.Config
	pool    pool
}

// New returns a client for origin's scheme, host and port. config may be nil.
func New(origin *url.URL, config *tls.Config) *Client {
	if origin.Scheme != "https" {
		return &Client{address: net.JoinHostPort(origin.Hostname(), cmp.Or(origin.Port(), "80"))}
	}
	config = cmp.Or(config, new(tls.Config)).Clone()
	config.ServerName = cmp.Or(config.ServerName, origin.Hostname())
	config.NextProtos = []string{"http/1.1"}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	return &Client{address: net.JoinHostPort(origin.Hostname(), cmp.Or(origin.Port(), "443")), tls: config}
}

// Do sends request and waits up to timeout for the head of the answer. Each
// later read of the body may wait for up to silence. The request's context ends
// only the wait for the head. A payment must have none, since a caller who hangs
// up cannot take it back.
//
// The response's Body is a [*Body], and must be closed.
func (c *Client) Do(request *http.Request, timeout, silence time.Duration) (*http.Response, error) {
	deadline := time.Now().Add(timeout)
	if timeout <= 0 {
		return nil, fmt.Errorf("%w: no time was left", ErrNotSent)
	}
	conn := c.pool.take()
	if conn == nil {
		var err error
		if conn, err = c.dial(min(timeout, dialTimeout)); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
	}
	stop := func() bool { return true }
	if ctx := request.Context(); ctx.Done() != nil {
		stop = context.AfterFunc(ctx, conn.close)
	}
	response, reusable, err := conn.exchange(request, deadline)
	if !stop() {
		err = request.Context().Err()
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	response.Body = &Body{
		body: response.Body, conn: conn, pool: &c.pool, silence: silence,
		reusable: reusable, ended: response.Body == http.NoBody,
		arrived: response.ContentLength >= 0 && response.ContentLength <= int64(conn.reader.Buffered()),
	}
	return response, nil
}

func (c *Client) dial(timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, err
	}
	conn := &conn{socket: socket.(*net.TCPConn), stream: socket}
	if c.tls != nil {
		secure := tls.Client(socket, c.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.close()
			return nil, err
		}
		conn.stream = secure
	}
	conn.limit.R = conn.stream
	conn.reader, conn.writer = bufio.NewReader(&conn.limit), bufio.NewWriter(conn.stream)
	return conn, nil
}

type conn struct {
	socket *net.TCPConn
	// stream is the socket, or TLS over it.
	stream    net.Conn
	limit     io.LimitedReader
	reader    *bufio.Reader
	writer    *bufio.Writer
	idleSince time.Time
}

func (c *conn) close() { _ = c.socket.Close() }

// isDrained reports whether nothing has been received beyond the answer. The
// next request would take it for its own.
func (c *conn) isDrained() bool {
	if _, secure := c.stream.(*tls.Conn); !secure {
		return c.reader.Buffered() == 0
	}
	// TLS has a buffer too. Past the deadline a read finds only what is in there.
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// withoutQuote replaces the parser's errors, which quote the answer and would
// bring it into a log.
func withoutQuote(err error) error {
	if _, network := errors.AsType[net.Error](err); network || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return errors.New("the head of the answer is not valid HTTP/1.1")
}

func (c *conn) exchange(request *http.Request, deadline time.Time) (response *http.Response, reusable bool, err error) {
	if err := c.socket.SetDeadline(deadline); err != nil {
		return nil, false, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	writeErr := request.Write(c.writer)
	if writeErr == nil {
		writeErr = c.writer.Flush()
	}
	// A server may answer, and hang up, before it has read the whole body.
	c.limit.N = maxHeaderBytes
	for response == nil || response.StatusCode < http.StatusOK {
		if response, err = http.ReadResponse(c.reader, request); err != nil {
			return nil, false, cmp.Or(writeErr, withoutQuote(err))
		}
		if response.StatusCode == http.StatusSwitchingProtocols {
			return nil, false, errors.New("the server switched protocols")
		}
	}
	c.limit.N = math.MaxInt64
	return response, writeErr == nil && !response.Close, nil
}
