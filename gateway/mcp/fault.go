package mcp

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The codes of JSON-RPC and MCP.
const (
	codeParse             = -32700
	codeInvalidRequest    = -32600
	codeNoMethod          = -32601
	codeInvalidParams     = -32602
	codeTransport         = -32000
	codeNoSession         = -32001
	codeHeaderMismatch    = -32020
	codeMissingCapability = -32021
	codeUnknownRevision   = -32022
)

// The guard's own JSON-RPC error codes, outside the reserved range.
const (
	// CodeNotRun says that the request certainly did not run.
	CodeNotRun = 1001
	// CodeNoAnswer says that it may have run.
	CodeNoAnswer = 1002
	// CodeRefused says that the guard does not pass this message.
	CodeRefused = 1003
)

// A fault is a JSON-RPC error of the guard's.
type fault struct {
	status  int
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func newFault(status, code int, format string, args ...any) *fault {
	return &fault{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *fault {
	return newFault(http.StatusBadRequest, codeInvalidRequest, format, args...)
}

// refuseRequest has the status that the message's revision expects. Before
// 2026-07-28 it is 200, since a 404 tells a client that its session is gone.
func refuseRequest(m *message, code int, format string, args ...any) *fault {
	f := newFault(http.StatusOK, code, format, args...)
	switch {
	case m.id == nil:
		f.status = http.StatusBadRequest
	case m.isStateless():
		f.status = statelessStatus(code)
	}
	return f
}

func statelessStatus(code int) int {
	switch code {
	case codeNoMethod:
		return http.StatusNotFound
	case codeInvalidParams, codeHeaderMismatch, codeMissingCapability, codeUnknownRevision:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func noSession() *fault {
	return newFault(http.StatusNotFound, codeNoSession, "the session is not known; send initialize to start another")
}

// response returns the fault as the answer to id, which may be nil.
func (f *fault) response(id []byte) []byte {
	value, _ := json.Marshal(f, lenient...)
	return response(id, "error", value)
}

func response(id []byte, kind string, value []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"`+kind+`":`), value, []byte("}"))
}
