package mcp

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	// A client has clientPatience to accept each piece of an answer.
	clientPatience = time.Minute
	pieceBytes     = 256 << 10
)

// A client is where an answer goes. Writing to one that has gone is harmless,
// since the call must be settled either way.
type client struct {
	http.ResponseWriter
	control *http.ResponseController
	// unflushed is set while part of a stream is still in our buffers.
	unflushed bool
}

// newClient lifts the HTTP server's write timeout if the wait may come near it.
// In HTTP/2 that timeout ends the stream even while nothing is written.
func newClient(w http.ResponseWriter, wait time.Duration) *client {
	c := &client{ResponseWriter: w, control: http.NewResponseController(w)}
	if wait > clientPatience/2 {
		_ = c.control.SetWriteDeadline(time.Time{})
	}
	return c
}

func (c *client) extend() { _ = c.control.SetWriteDeadline(time.Now().Add(clientPatience)) }

func (c *client) write(data []byte) {
	for piece := range slices.Chunk(data, pieceBytes) {
		if len(piece) == pieceBytes {
			c.extend()
		}
		_, _ = c.Write(piece)
	}
}

// answer sends one JSON-RPC message, or none.
func (c *client) answer(status int, body []byte) {
	if body != nil {
		c.Header()["Content-Type"] = jsonType
		c.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	c.extend()
	c.WriteHeader(status)
	c.write(body)
}

var noCache, noBuffering = []string{"no-cache, no-transform"}, []string{"no"}

func (c *client) beginStream() {
	header := c.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Accel-Buffering"] = streamType, noCache, noBuffering
	c.WriteHeader(http.StatusOK)
	c.resume()
}

func (c *client) resume() {
	if !c.unflushed {
		c.unflushed = true
		c.extend()
	}
}

var dataField, lineFeed = []byte("data: "), []byte("\n")

func (c *client) event(e event) {
	c.resume()
	c.write(e.fields)
	if e.data != nil {
		c.write(dataField)
		c.write(oneLine(e.data))
		c.write(lineFeed)
	}
	c.write(lineFeed)
}

// flush comes before a wait of any length.
func (c *client) flush() {
	if c.unflushed {
		c.unflushed = false
		_ = c.control.Flush()
		_ = c.control.SetWriteDeadline(time.Time{})
	}
}

func (c *client) endStream() { c.resume() }
