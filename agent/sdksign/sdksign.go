// Package sdksign signs the tool calls of a client that is written with the MCP
// Go SDK.
//
//	client.AddSendingMiddleware(sdksign.Middleware(agent, "mcp://bank.example"))
//
// It learns from tools/list which tools are guarded, and where their amount and
// payee are. It keeps nothing on disk: to retry a payment after a crash, store
// an idem of your own and pass it with [WithIdem].
package sdksign

import (
	"context"
	jsonv1 "encoding/json"
	"maps"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

type (
	idemKey  struct{}
	payeeKey struct{}
)

// WithIdem names the intention of the call made with the returned context.
// Without it, each call that moves money is a new one. See [agent.NewIdem].
func WithIdem(ctx context.Context, idem string) context.Context {
	return context.WithValue(ctx, idemKey{}, idem)
}

// WithPayee names the holder of the account that a call pays, such as
// "water.example". The guard checks it.
func WithPayee(ctx context.Context, host string) context.Context {
	return context.WithValue(ctx, payeeKey{}, host)
}

// Refusal returns the guard's refusal in a result, or nil if the result is the
// tool's own.
func Refusal(result *mcp.CallToolResult) *mandate.Refusal {
	if result == nil || !result.IsError {
		return nil
	}
	data, _ := jsonv1.Marshal(result)
	return agent.ReadDenial(data)
}

// Middleware signs each call on a guarded tool for audience, and fails the call
// if the tool names another. Every server that the client connects to can get
// signatures for that audience, so give each service a client of its own.
//
// A call that cannot be signed fails with a [*mandate.Refusal], and one with an
// idem that got no result with an [*agent.UnknownOutcomeError].
func Middleware(a *agent.Agent, audience string) mcp.Middleware {
	s := &signer{agent: a, audience: audience, sessions: map[*mcp.ClientSession]map[string]listed{}}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.ClientRequest[mcp.Params]); ok {
				if params, ok := call.Params.(*mcp.CallToolParams); ok {
					return s.call(ctx, call.Session, *params, func(signed *mcp.CallToolParams) (mcp.Result, error) {
						return next(ctx, method, &mcp.ClientRequest[mcp.Params]{Session: call.Session, Params: signed})
					})
				}
			}
			return next(ctx, method, request)
		}
	}
}

type signer struct {
	agent    *agent.Agent
	audience string

	mu       sync.Mutex
	sessions map[*mcp.ClientSession]map[string]listed
}

// listed is what [agent.ReadTool] said of a tool.
type listed struct {
	tool *agent.Tool
	err  error
}

func (s *signer) call(ctx context.Context, session *mcp.ClientSession, params mcp.CallToolParams, send func(*mcp.CallToolParams) (mcp.Result, error)) (mcp.Result, error) {
	tool, err := s.find(ctx, session, params.Name)
	if err != nil {
		return nil, err
	}
	var idem string
	if tool != nil {
		if idem, err = s.sign(ctx, tool, &params); err != nil {
			return nil, err
		}
	}
	result, err := send(&params)
	if err != nil && idem != "" {
		return nil, &agent.UnknownOutcomeError{Idem: idem, Err: err}
	}
	if called, _ := result.(*mcp.CallToolResult); agent.IsStaleBinding(Refusal(called)) {
		s.mu.Lock()
		delete(s.sessions[session], params.Name)
		s.mu.Unlock()
	}
	return result, err
}

func (s *signer) sign(ctx context.Context, tool *agent.Tool, params *mcp.CallToolParams) (idem string, err error) {
	// The SDK encodes as encoding/json does. What is sent is what was hashed.
	arguments, err := jsonv1.Marshal(params.Arguments)
	if err != nil {
		return "", err
	}
	payee, _ := ctx.Value(payeeKey{}).(string)
	call, argsHash, err := tool.Read(arguments, payee)
	if err != nil {
		return "", err
	}
	if call.Idem, _ = ctx.Value(idemKey{}).(string); call.Idem == "" && tool.WantsIdem() {
		call.Idem = agent.NewIdem()
	}
	first, err := s.agent.Authorize(s.audience, call, argsHash)
	if err != nil {
		return "", err
	}
	meta := mcp.Meta{}
	maps.Copy(meta, params.Meta)
	meta[binding.MetaAuthorization] = &authorization{unused: first, sign: func() ([]byte, error) {
		return s.agent.Authorize(s.audience, call, argsHash)
	}}
	params.Meta, params.Arguments = meta, jsonv1.RawMessage(arguments)
	return call.Idem, nil
}

// An authorization is signed anew each time it is encoded. The SDK repeats a call
// that asked for input below every middleware, and a nonce is good only once.
type authorization struct {
	unused []byte
	sign   func() ([]byte, error)
}

func (a *authorization) MarshalJSON() ([]byte, error) {
	if signed := a.unused; signed != nil {
		a.unused = nil
		return signed, nil
	}
	return a.sign()
}

// find returns nil for a tool that is public or not listed.
func (s *signer) find(ctx context.Context, session *mcp.ClientSession, name string) (*agent.Tool, error) {
	s.mu.Lock()
	found, ok := s.sessions[session][name]
	s.mu.Unlock()
	if ok {
		return found.tool, found.err
	}
	tools := map[string]listed{}
	for entry, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		meta, _ := jsonv1.Marshal(entry.Meta)
		found.tool, found.err = agent.ReadTool(meta, s.audience)
		tools[entry.Name] = found
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[session] == nil {
		go s.forget(session)
	}
	s.sessions[session] = tools
	return tools[name].tool, tools[name].err
}

func (s *signer) forget(session *mcp.ClientSession) {
	_ = session.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session)
}
