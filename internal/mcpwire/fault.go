package mcpwire

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
)

// The codes of JSON-RPC and MCP.
const (
	codeParse             = -32700
	codeInvalidRequest    = -32600
	CodeNoMethod          = -32601
	CodeInvalidParams     = -32602
	codeTransport         = -32000
	codeNoSession         = -32001
	codeHeaderMismatch    = -32020
	codeMissingCapability = -32021
	CodeUnknownRevision   = -32022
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

// A Fault is a JSON-RPC error of the guard's.
type Fault struct {
	Status  int            `json:"-"`
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

func NewFault(status, code int, format string, args ...any) *Fault {
	return &Fault{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func Invalid(format string, args ...any) *Fault {
	return NewFault(http.StatusBadRequest, codeInvalidRequest, format, args...)
}

// RefuseRequest has the status that the message's revision expects. Before
// 2026-07-28 it is 200, since a 404 tells a client that its session is gone.
func RefuseRequest(m *Message, code int, format string, args ...any) *Fault {
	f := NewFault(http.StatusOK, code, format, args...)
	switch {
	case m.ID == nil:
		f.Status = http.StatusBadRequest
	case m.IsStateless():
		f.Status = StatelessStatus(code)
	}
	return f
}

func StatelessStatus(code int) int {
	switch code {
	case CodeNoMethod:
		return http.StatusNotFound
	case CodeInvalidParams, codeHeaderMismatch, codeMissingCapability, CodeUnknownRevision:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func NoSession() *Fault {
	return NewFault(http.StatusNotFound, codeNoSession, "the session is not known; send initialize to start another")
}

// Response returns the fault as the answer to id, which may be nil.
func (f *Fault) Response(id []byte) []byte {
	value, _ := json.Marshal(f, Lenient...)
	return Response(id, "error", value)
}

func Response(id []byte, kind string, value []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"`+kind+`":`), value, []byte("}"))
}
