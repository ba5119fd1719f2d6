package mcp

import (
	"net/http"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// Serves reports whether a server is at this path.
func (p *Proxy) Serves(path string) bool { return p.endpoints[pathKey(path)] != nil }

// Explain is [gateway.Handler.Explain] for a call on a tool. r has the server's
// path, and the call's arguments as its body.
func (p *Proxy) Explain(r *http.Request, name string) (*gateway.Explanation, error) {
	e := p.endpoints[pathKey(r.URL.Path)]
	if e == nil {
		return nil, mandate.NoRoute.Refuse("no MCP server has this path")
	}
	t := e.gate.find(name)
	if t == nil {
		return nil, mandate.NoRoute.Refuse("the tool %.128q is not offered here", name)
	}
	explained := &gateway.Explanation{Route: t.label, Public: t.operation == nil}
	var passed http.Header
	if _, isCommand := e.transport.(*stdio); !isCommand {
		passed = e.pass(r.Header, t)
	}
	explained.SortHeaders(r.Header, passed)
	if explained.Public {
		return explained, nil
	}
	arguments, err := mcpwire.ReadAll(r.Body, -1, binding.MaxBodyBytes)
	if err != nil {
		return nil, mandate.BodyTooLarge.Refuse("the arguments are longer than %d bytes", binding.MaxBodyBytes)
	}
	if len(arguments) == 0 {
		arguments = mcpwire.EmptyObject
	}
	attempt := gateway.Attempt{Authenticated: r.Header.Get("Authorization") != ""}
	if attempt.Arguments, err = binding.ReadTool(arguments); err != nil {
		return nil, err
	}
	reading, err := t.operation.Read(attempt)
	if err == nil {
		err = explained.ReadCall(r.Context(), t.operation, attempt, reading)
	}
	if err != nil {
		return nil, err
	}
	return explained, nil
}
