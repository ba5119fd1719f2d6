package mcpwire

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

// A Client is where an answer goes. Writing to one that has gone is harmless,
// since the call must be settled either way.
type Client struct {
	http.ResponseWriter
	control *http.ResponseController
	// unflushed is set while part of a stream is still in our buffers.
	unflushed bool
}

// NewClient lifts the HTTP server's write timeout if the wait may come near it.
// In HTTP/2 that timeout ends the stream even while nothing is written.
func NewClient(w http.ResponseWriter, wait time.Duration) *Client {
	c := &Client{ResponseWriter: w, control: http.NewResponseController(w)}
	if wait > clientPatience/2 {
		_ = c.control.SetWriteDeadline(time.Time{})
	}
	return c
}

func (c *Client) extend() { _ = c.control.SetWriteDeadline(time.Now().Add(clientPatience)) }

func (c *Client) write(data []byte) {
	for piece := range slices.Chunk(data, pieceBytes) {
		if len(piece) == pieceBytes {
			c.extend()
		}
		_, _ = c.Write(piece)
	}
}

// Answer sends one JSON-RPC message, or none.
func (c *Client) Answer(status int, body []byte) {
	if body != nil {
		c.Header()["Content-Type"] = JSONType
		c.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	c.extend()
	c.WriteHeader(status)
	c.write(body)
}

var noCache, noBuffering = []string{"no-cache, no-transform"}, []string{"no"}

func (c *Client) BeginStream() {
	header := c.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Accel-Buffering"] = StreamType, noCache, noBuffering
	c.WriteHeader(http.StatusOK)
	c.resume()
}

func (c *Client) resume() {
	if !c.unflushed {
		c.unflushed = true
		c.extend()
	}
}

var dataField, LineFeed = []byte("data: "), []byte("\n")

func (c *Client) Event(e Event) {
	c.resume()
	c.write(e.Fields)
	if e.Data != nil {
		c.write(dataField)
		c.write(OneLine(e.Data))
		c.write(LineFeed)
	}
	c.write(LineFeed)
}

// Flush comes before a wait of any length.
func (c *Client) Flush() {
	if c.unflushed {
		c.unflushed = false
		_ = c.control.Flush()
		_ = c.control.SetWriteDeadline(time.Time{})
	}
}

func (c *Client) EndStream() { c.resume() }
