package mcp

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/procura/procura/gateway"
)

// A Proxy is the guard in front of MCP servers.
type Proxy struct {
	endpoints map[string]*endpoint
}

// NewProxy checks the servers, and starts nothing until a client comes. A fault
// is a [*binding.SettingError] whose pointer starts at /mcp or /upstreams.
func NewProxy(guard *gateway.Guard, servers []Server, upstreams Upstreams) (*Proxy, error) {
	p := &Proxy{endpoints: map[string]*endpoint{}}
	taken := actions{}
	for i, server := range servers {
		transport, err := upstreams.open(server.Upstream, guard)
		if err != nil {
			return nil, within("/upstreams", server.Upstream, err)
		}
		if err := p.add(guard, server, transport, taken, newTenure(upstreams.HTTP[server.Upstream].URL)); err != nil {
			return nil, within("/mcp", strconv.Itoa(i), err)
		}
	}
	return p, nil
}

// open returns nil if there is no such upstream.
func (u Upstreams) open(name string, guard *gateway.Guard) (transport, error) {
	if command, ok := u.Commands[name]; ok {
		return newStdio(command, loggerOf(guard).With("upstream", name))
	}
	if upstream, ok := u.HTTP[name]; ok {
		link, err := upstream.Link()
		return remote{link}, err
	}
	return nil, nil
}

func (p *Proxy) add(guard *gateway.Guard, server Server, transport transport, taken actions, tenure *tenure) (err error) {
	key := pathKey(server.Path)
	switch {
	case !strings.HasPrefix(server.Path, "/") || strings.ContainsAny(server.Path, "?#{}% ") || key != pathKey(path.Clean(server.Path)):
		return setting("/path", "must be a plain path, such as /mcp")
	case p.endpoints[key] != nil:
		return setting("/path", "another server has this path")
	case transport == nil:
		return setting("/upstream", fmt.Sprintf("must name one of the upstreams, and %q is none", server.Upstream))
	}
	p.endpoints[key], err = newEndpoint(guard, server, transport, taken, tenure)
	return err
}

// pathKey ignores letter case and a trailing slash, as routes do.
func pathKey(path string) string { return strings.ToLower(strings.TrimSuffix(path, "/")) }

// Handler serves each server at its path, and leaves other paths to next.
func (p *Proxy) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e := p.endpoints[pathKey(r.URL.Path)]; e != nil {
			e.serve(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Drain ends the streams that only wait for news, which would keep an HTTP
// server from shutting down. Calls under way go on.
func (p *Proxy) Drain() {
	for _, e := range p.endpoints {
		e.drain()
	}
}

// Close stops the servers that the proxy started, and settles the calls whose
// result never came. Call it after the HTTP server has shut down, and before
// closing the ledger. What a successor took over is left to it.
func (p *Proxy) Close() {
	var closing sync.WaitGroup
	for _, e := range p.endpoints {
		closing.Go(e.close)
	}
	closing.Wait()
}
