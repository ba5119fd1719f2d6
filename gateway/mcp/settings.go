// Package mcp guards the tools of an MCP server with mandates. [NewProxy] stands
// in front of a server on Streamable HTTP or stdio, and package sdkguard inside
// one that is written with the Go SDK. Both speak revisions 2025-06-18,
// 2025-11-25 and 2026-07-28.
//
// A tool is a [gateway.Operation], as a route is, and so shares the routes'
// decision, ledger and audit log. Tools and methods that are not listed are
// refused. Messages are relayed as they came, less what is meant for the guard.
package mcp

import (
	"encoding/json/jsontext"
	"errors"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate/binding"
)

// The guard's own JSON-RPC error codes, outside the reserved range.
const (
	// CodeNotRun says that the request certainly did not run.
	CodeNotRun = mcpwire.CodeNotRun
	// CodeNoAnswer says that it may have run.
	CodeNoAnswer = mcpwire.CodeNoAnswer
	// CodeRefused says that the guard does not pass this message.
	CodeRefused = mcpwire.CodeRefused
)

// Rules say what clients may use of one server.
type Rules struct {
	// Audience replaces the guard's, for the tools that state none.
	Audience string `json:"audience,omitzero"`
	// Tools are keyed by their exact name. "*" stands for all others, and can
	// only be public.
	Tools map[string]Tool `json:"tools"`
	// PublicMethods are open to anyone, as in "prompts/get" or "resources/*".
	PublicMethods []string `json:"public_methods,omitzero"`
}

// A Tool says how one tool is guarded. Pointers start at its arguments, and
// those of outcome rules at its result.
type Tool struct {
	gateway.Terms
	// Elicitation lets a tool that moves money ask the client for input. The
	// answers are not signed, so set it only if they cannot change the amount or
	// the payee, and if the tool asks before it pays.
	Elicitation bool `json:"elicitation,omitzero"`
}

// A Server is one MCP server behind the proxy.
type Server struct {
	// Path is where clients reach it, such as /mcp.
	Path     string `json:"path"`
	Upstream string `json:"upstream"`
	Rules
	// Headers are passed on beside the usual few and those of the transport.
	Headers []string `json:"headers,omitzero"`
	// WithCredentials lends the upstream's credentials to whoever uses a public
	// tool or method. Guarded tools and the protocol's own messages always have them.
	WithCredentials bool `json:"with_credentials,omitzero"`
	// Origins are the web pages that may call it, beside those on loopback when
	// it is reached there. Requests from outside a browser have no origin.
	Origins []string `json:"origins,omitzero"`
	// Hosts, unless empty, are the only names under which it answers.
	Hosts []string `json:"hosts,omitzero"`
}

// A Command is a server that speaks on its standard input and output. The proxy
// runs one for each session, and one for all requests that have no session.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// Env is added to a minimal environment: PATH, HOME, LANG, TMPDIR and TZ.
	Env map[string]string
	// Dir is its working directory, and where a relative program path starts.
	Dir string
	// Timeout is how long it may be silent about a request. The default is 30 seconds.
	Timeout time.Duration
	// MaxSessions is 32 by default.
	MaxSessions int
	// IdleTimeout ends a process that has no open request or stream. The default
	// is 10 minutes.
	IdleTimeout time.Duration
}

// Upstreams are what a [Server] can name.
type Upstreams struct {
	HTTP     map[string]gateway.Upstream
	Commands map[string]Command
}

// setting returns a fault in the setting at a JSON pointer.
func setting(pointer, problem string) error {
	return &binding.SettingError{Pointer: pointer, Problem: problem}
}

// within moves a fault's pointer into the member of parent that it was found in.
func within(parent, name string, err error) error {
	if fault, ok := errors.AsType[*binding.SettingError](err); ok {
		return setting(string(jsontext.Pointer(parent).AppendToken(name))+fault.Pointer, fault.Problem)
	}
	return err
}
