package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/procura/procura/gateway/mcp"
)

// Stdio has the settings of an upstream that is an MCP server on stdio.
type Stdio struct {
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
	// Dir is the file's folder by default.
	Dir         string        `json:"dir"`
	MaxSessions int           `json:"max_sessions"`
	IdleTimeout time.Duration `json:"idle_timeout"`
}

// Commands returns the upstreams that have a command.
func (g *Gateway) Commands() (map[string]mcp.Command, error) {
	commands := map[string]mcp.Command{}
	for _, name := range slices.Sorted(maps.Keys(g.Upstreams)) {
		u, pointer := g.Upstreams[name], "/upstreams/"+name
		switch {
		case u.Command == nil && (u.Env != nil || u.Dir != "" || u.MaxSessions != 0 || u.IdleTimeout != 0):
			return nil, g.File.Errorf(pointer, "env, dir, max_sessions and idle_timeout go only with command")
		case u.Command == nil:
		case u.hasHTTPSettings():
			return nil, g.File.Errorf(pointer+"/command", "excludes url and the settings that go with it; a server on stdio takes its secrets from env")
		default:
			commands[name] = mcp.Command{
				Args: u.Command, Env: u.Env, Dir: g.File.Path(u.Dir),
				Timeout: u.Timeout, MaxSessions: u.MaxSessions, IdleTimeout: u.IdleTimeout,
			}
		}
	}
	return commands, nil
}

func (u Upstream) hasHTTPSettings() bool {
	u.Stdio, u.Timeout = Stdio{}, 0
	return !reflect.ValueOf(u).IsZero()
}

func (g *Gateway) warnOfTools(warn func(pointer, text string)) {
	for i, server := range g.MCP {
		if server.WithCredentials {
			warn(fmt.Sprintf("/mcp/%d/with_credentials", i), lentCredentials)
		}
		for _, name := range slices.Sorted(maps.Keys(server.Tools)) {
			pointer := pointerTo(fmt.Sprintf("/mcp/%d/tools", i), name)
			if name == "*" {
				warn(pointer, "anyone may call every tool that is not listed, and any that the server adds later")
			}
			if server.Tools[name].Elicitation {
				warn(pointer+"/elicitation", "the client's answers are not signed: they must not be able to change the amount or the payee")
			}
			warnOfTerms(pointer, server.Tools[name].Terms, warn)
		}
	}
}
