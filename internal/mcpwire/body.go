// Package mcpwire reads, edits and writes MCP's JSON-RPC messages and event
// streams, keeping whatever it does not touch byte for byte. The guard and the
// bridge both relay with it.
package mcpwire

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

// The media types of Streamable HTTP, as header values.
var (
	JSONType   = []string{"application/json"}
	StreamType = []string{"text/event-stream"}
)

// AcceptBoth is the Accept header of a POST.
const AcceptBoth = "application/json, text/event-stream"

func IsStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && isMediaType(response.Header, StreamType[0])
}

func isMediaType(header http.Header, want string) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), want)
}

// ErrTooLong is the error for a body or an event that is over its bound.
var ErrTooLong = errors.New("the message is too long")

// trustedLength is the most that is allocated on the word of a Content-Length.
const trustedLength = 32 << 10

// ReadAll reads a body whose length is -1 if it was not declared.
func ReadAll(body io.Reader, length, limit int64) (data []byte, err error) {
	switch {
	case length > limit:
		return nil, ErrTooLong
	case length >= 0 && length <= trustedLength:
		data = make([]byte, length)
		_, err = io.ReadFull(body, data)
		return data, err
	}
	if data, err = io.ReadAll(io.LimitReader(body, limit+1)); int64(len(data)) > limit {
		return nil, ErrTooLong
	}
	return data, err
}

// ReadPost returns the body of a client's POST.
func ReadPost(r *http.Request) ([]byte, *Fault) {
	if encoding := r.Header.Get("Content-Encoding"); !isMediaType(r.Header, JSONType[0]) || encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, NewFault(http.StatusUnsupportedMediaType, codeInvalidRequest, "send application/json, without a Content-Encoding")
	}
	body, err := ReadAll(r.Body, r.ContentLength, MaxRequestBytes)
	if errors.Is(err, ErrTooLong) {
		return nil, TooLong()
	}
	if err != nil {
		return nil, NewFault(http.StatusBadRequest, codeParse, "the message did not arrive whole")
	}
	return body, nil
}

// TooLong refuses a client's message that is over [MaxRequestBytes].
func TooLong() *Fault {
	return NewFault(http.StatusRequestEntityTooLarge, codeInvalidRequest, "the message is longer than %d bytes", MaxRequestBytes)
}
