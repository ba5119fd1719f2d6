package daemon

import (
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/config"
)

// openMCP checks the file's MCP servers. It starts none.
func openMCP(c *config.Gateway, guard *gateway.Guard, upstreams map[string]gateway.Upstream) (*mcp.Proxy, error) {
	commands, err := c.Commands()
	if err != nil {
		return nil, err
	}
	proxy, err := mcp.NewProxy(guard, c.MCP, mcp.Upstreams{HTTP: upstreams, Commands: commands})
	return proxy, c.Locate(err)
}
