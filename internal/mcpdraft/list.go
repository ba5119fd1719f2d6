// Package mcpdraft lists a running MCP server's tools, and drafts the entries of
// a gateway's file for them.
package mcpdraft

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxTools = 2000
	// patience leaves time for a command that must first download its server.
	patience = time.Minute
)

// A Source is a server at a URL, or one that a Command starts in Dir.
type Source struct {
	URL     string
	Command []string
	// Dir is empty if the file will be in the working directory.
	Dir string
}

// Draft returns the "upstreams" and "mcp" sections for the server. The gateway
// does not start with them until each tool's amount, payee and owner are stated.
// A command's complaints go to stderr.
func Draft(ctx context.Context, source Source, stderr io.Writer) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var transport sdk.Transport = &sdk.StreamableClientTransport{
		Endpoint: source.URL, DisableStandaloneSSE: true, MaxRetries: -1,
		// The gateway follows no redirect either.
		HTTPClient: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if len(source.Command) > 0 {
		cmd := exec.Command(source.Command[0], source.Command[1:]...)
		cmd.Dir, cmd.Stderr, cmd.WaitDelay = source.Dir, stderr, time.Second
		transport = &sdk.CommandTransport{Command: cmd}
	}
	tools, err := list(ctx, transport)
	if err != nil {
		return "", fmt.Errorf("the MCP server's tools could not be listed: %w", err)
	}
	return write(source, tools), nil
}

func list(ctx context.Context, transport sdk.Transport) (tools []*sdk.Tool, err error) {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "procura", Version: "init"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if tools = append(tools, tool); len(tools) > maxTools {
			return nil, fmt.Errorf("it has more than %d", maxTools)
		}
	}
	return tools, nil
}
