package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	maxTools     = 10_000
	maxListPages = 200
	listPatience = time.Minute
)

// A tool is one of the gateway's, as last listed.
type tool struct {
	name string
	// guarded is nil if the tool is public, or if it is unusable.
	guarded  *agent.Tool
	unusable error

	hasOutputSchema bool
	mirrored        []mirroredArgument
}

func (t *tool) isPublic() bool { return t.guarded == nil && t.unusable == nil }

// withheld says why a tool is not offered to a, which may be nil.
func (t *tool) withheld(a *agent.Agent) error {
	switch {
	case t.guarded == nil:
		return t.unusable
	case a == nil:
		return errNoMandate
	}
	if err := a.Mandate().CheckWindow(time.Now()); err != nil {
		return err
	}
	return a.Covers(t.guarded)
}

var errNoMandate = mandate.AuthorizationRequired.Refuse("there is no mandate yet")

type catalog struct {
	mu    sync.Mutex
	tools map[string]*tool
}

func (c *catalog) find(name string) *tool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[name]
}

func (c *catalog) add(t *tool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools == nil || len(c.tools) >= maxTools {
		c.tools = map[string]*tool{}
	}
	c.tools[t.name] = t
}

func (c *catalog) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tools, name)
}

// needingMandate returns the tools that are not public, by name.
func (c *catalog) needingMandate() []*tool {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := slices.SortedFunc(maps.Values(c.tools), func(a, b *tool) int { return strings.Compare(a.name, b.name) })
	return slices.DeleteFunc(all, (*tool).isPublic)
}

var entryShape = mcpwire.Shape{"_meta": nil, "inputSchema": {"properties": nil}}

// learn reads one page of tools/list, and hands each entry to keep.
func (b *Bridge) learn(result *mcpwire.Object, keep func(*tool, *mcpwire.Object)) {
	for entry := range mcpwire.Tools(result, entryShape) {
		if b.ownTool(entry.Text("name")) != nil {
			continue
		}
		t := &tool{name: entry.Text("name"), hasOutputSchema: entry.Has("outputSchema"), mirrored: mirroredArguments(entry.Get("inputSchema"))}
		t.guarded, t.unusable = agent.ReadTool(entry.Get("_meta"), b.config.Audience)
		if properties := entry.Child("inputSchema").Child("properties"); t.guarded != nil && (properties.Has(payeeArgument) || properties.Has(repeatArgument)) {
			t.guarded, t.unusable = nil, mandate.Malformed.Refuse("the tool has an argument with a name that the bridge uses")
		}
		if t.unusable != nil && b.catalog.find(t.name) == nil {
			b.config.Logger.Warn("a tool is not offered", "tool", t.name, "reason", t.unusable)
		}
		b.catalog.add(t)
		keep(t, entry)
	}
}

// offer leaves in a page of tools/list what can be used under the mandate.
func (b *Bridge) offer(result *mcpwire.Object, isFirstPage bool) {
	a := b.holder.current()
	var offered [][]byte
	b.learn(result, func(t *tool, entry *mcpwire.Object) {
		if t.withheld(a) != nil {
			return
		}
		if t.guarded != nil {
			// The signing is done, and a client must not try it too.
			entry.Child("_meta").Remove(binding.MetaMapping)
			mcpwire.StripMeta(entry)
			addArguments(entry, t.guarded, a.Mandate())
		}
		offered = append(offered, entry.Bytes())
	})
	if isFirstPage {
		offered = append(offered, statusEntry)
		if b.config.Platform != nil {
			offered = append(offered, b.requestEntry())
		}
	}
	result.SetList("tools", offered)
	// The list now depends on this agent's mandate, which may change at any time.
	if result.Get("ttlMs") != nil || result.Get("cacheScope") != nil {
		result.Set("ttlMs", []byte("0"))
		result.Set("cacheScope", mcpwire.Quote("private"))
	}
}

// list learns all tools, in the session and the revision of r.
func (b *Bridge) list(ctx context.Context, r *request) error {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var cursor []byte
	for range maxListPages {
		var response *mcpwire.Message
		for range b.relay(ctx, listRequest(r, cursor), func(m *mcpwire.Message, _ int) ([]byte, func()) {
			response = m
			return nil, nil
		}).events {
		}
		result := response.Child("result")
		if result == nil {
			return errors.New(response.Child("error").Text("message"))
		}
		b.learn(result, func(*tool, *mcpwire.Object) {})
		if cursor = result.Get("nextCursor"); result.Text("nextCursor") == "" {
			break
		}
	}
	return nil
}

func listRequest(like *request, cursor []byte) *request {
	m := mcpwire.ReadServerMessage([]byte(`{"jsonrpc":"2.0","id":"bridge-` + rand.Text() + `","method":"tools/list","params":{}}`))
	r := &request{Message: m, verb: http.MethodPost, header: unmirrored(like.header)}
	if cursor != nil {
		m.Params.Set("cursor", cursor)
	}
	for _, name := range []string{mcpwire.MetaVersion, mcpwire.MetaCapabilities, "io.modelcontextprotocol/clientInfo"} {
		if value := like.Meta.Get(name); value != nil {
			m.Meta = m.Params.Open("_meta")
			m.Meta.Set(name, value)
		}
	}
	mcpwire.Mirror(r.header, m)
	return r
}
