package sandbox

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/httpapi"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// sessionLength is that of the ids that we give out. Any other id was made
	// up by its client, and another could make up the same.
	sessionLength = 26
	mcpTimeout    = 30 * time.Second
)

const instructions = `This is a pretend bank behind Procura, which lets you act only inside a mandate that your user approves.
Call request_mandate, show the user wallet_link and watch_link, and wait for them to approve. Do not open wallet_link yourself.
Then the bank's tools work. Pass agent_secret to each of them, and show it to nobody.`

// A caller is where an MCP request came from.
type caller struct {
	origin, session string
	address         netip.Prefix
}

type callerKey struct{}

// newEndpoint serves MCP without keeping anything for a connection. A client that
// repeats the session id that it is offered keeps its mandate by that; one that is
// stateless, or reconnects, keeps it by the agent's secret.
func (s *Sandbox) newEndpoint() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "procura-sandbox", Title: "Procura sandbox", Version: "1"}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	s.addTools(server)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBodyBytes,
		// A proxy on this machine passes on the public host name.
		DisableLocalhostProtection: s.options.Public || s.options.Proxied || s.options.URL != "",
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") {
			http.Redirect(w, r, "/#connect", http.StatusSeeOther)
			return
		}
		from := caller{s.origin(r), r.Header.Get(sessionHeader), s.address(r)}
		if from.session == "" {
			from.session = rand.Text()
			w.Header().Set(sessionHeader, from.session)
		} else if len(from.session) != sessionLength {
			from.session = ""
		}
		ctx, cancel := context.WithTimeout(context.WithValue(r.Context(), callerKey{}, from), mcpTimeout)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

func callerOf(ctx context.Context) caller {
	from, _ := ctx.Value(callerKey{}).(caller)
	return from
}

// A holding is the argument by which a tool finds its mandate.
type holding struct {
	Secret string `json:"agent_secret,omitempty" jsonschema:"the agent_secret that request_mandate returned"`
}

func (h holding) secret() string { return h.Secret }

var (
	errNoVisit = httpapi.Invalid("This connection has no mandate. Pass the agent_secret that request_mandate returned, or call request_mandate.")
	errSecret  = httpapi.Invalid("This agent_secret is unknown or has expired; the six-character code is not one. Call request_mandate for a new mandate.")
)

// tool adds a tool whose errors are told as the pages tell them.
func tool[In any](s *Sandbox, server *mcp.Server, t *mcp.Tool, run func(context.Context, In) (*mcp.CallToolResult, error)) {
	mcp.AddTool(server, t, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		result, err := run(ctx, in)
		if err != nil {
			return nil, nil, s.explain(err)
		}
		return result, nil, nil
	})
}

// agentTool adds a tool that acts for the agent of an earlier request.
func agentTool[In interface{ secret() string }](s *Sandbox, server *mcp.Server, t *mcp.Tool, run func(context.Context, *guest, In) (*mcp.CallToolResult, error)) {
	tool(s, server, t, func(ctx context.Context, in In) (*mcp.CallToolResult, error) {
		g, err := s.held(ctx, in.secret())
		if err != nil {
			return nil, err
		}
		return run(ctx, g, in)
	})
}

// held returns the guest of an agent's secret, or else of the caller's session.
func (s *Sandbox) held(ctx context.Context, secret string) (*guest, error) {
	session := callerOf(ctx).session
	g, missing := s.guests.find(connected, session), errNoVisit
	if secret != "" {
		g, missing = s.guests.find(assisting, secret), errSecret
	}
	if g == nil {
		return nil, missing
	}
	s.guests.bind(g, connected, session)
	return g, nil
}
