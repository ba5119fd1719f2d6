package mcp_test

import (
	"errors"
	"testing"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/yamlfile"
	"github.com/procura/procura/mandate/binding"
)

func TestFaultsInSettingsAreLocated(t *testing.T) {
	const (
		pay   = "action: pay, amount: {value: /cents, unit: minor, currency: EUR}, payee: none"
		money = "{" + pay + ", owner: none}"
		read  = "{action: read, amount: none, payee: none, owner: none}"
		at    = "- {path: /mcp, upstream: http, "
	)
	upstreams := mcp.Upstreams{
		HTTP:     map[string]gateway.Upstream{"http": {URL: "http://127.0.0.1:1"}},
		Commands: map[string]mcp.Command{"stdio": {Args: []string{"true"}}, "line": {Args: []string{"node server.js"}}},
	}
	for text, want := range map[string]string{
		at + "tools: {a: " + money + ", b: " + money + "}}":                                                      "/mcp/0/tools/b/action",
		at + "tools: {a: " + money + "}}\n- {path: /b, upstream: stdio, tools: {b: " + money + "}}":              "/mcp/1/tools/b/action",
		at + "tools: {a: " + money + "}}\n- {path: /b, upstream: stdio, audience: b, tools: {b: " + money + "}}": "",
		at + "tools: {a: " + read + ", b: " + read + "}}":                                                        "",
		at + "tools: {a: " + read + "}}\n- {path: /MCP/, upstream: http, tools: {b: " + read + "}}":              "/mcp/1/path",
		at + "tools: {a: " + money + ", A: {public: true}}}":                                                     "/mcp/0/tools/A",
		at + `tools: {"*": ` + read + "}}":                                                                       "/mcp/0/tools/*",
		at + "tools: {a/b: {" + pay + "}}}":                                                                      "/mcp/0/tools/a~1b/owner",
		at + "tools: {a: null}}":                                                                                 "/mcp/0/tools/a/action",
		at + "tools: {a: {" + pay + ", owner: none, outcome: [{status: 200, is: executed}]}}}":                   "/mcp/0/tools/a/outcome/0/status",
		at + "tools: {a: {" + pay + ", owner: none, outcome: [{at: /a, is: unknown, conceal: true}]}}}":          "/mcp/0/tools/a/outcome/0/conceal",
		at + "tools: {}}":                                                             "/mcp/0/tools",
		at + "public_methods: [ping, Tools/call]}":                                    "/mcp/0/public_methods/1",
		at + `public_methods: ["*"]}`:                                                 "/mcp/0/public_methods/0",
		at + `public_methods: [a], origins: ["*"]}`:                                   "/mcp/0/origins/0",
		at + `public_methods: [a], headers: [Plenipo-Chain]}`:                         "/mcp/0/headers/0",
		"- {path: mcp, upstream: http}":                                               "/mcp/0/path",
		"- {path: /mcp, upstream: other}":                                             "/mcp/0/upstream",
		"- {path: /mcp, upstream: line}":                                              "/upstreams/line/command/0",
		"- {path: /mcp, upstream: stdio, tools: {a: {" + pay + ", owner: upstream}}}": "/mcp/0/tools/a/owner",
	} {
		var servers []mcp.Server
		must.Get(yamlfile.Parse("mcp", []byte(text), &servers))
		_, err := mcp.NewProxy(&gateway.Guard{Audience: "a"}, servers, upstreams)
		if fault, _ := errors.AsType[*binding.SettingError](err); (err == nil) != (want == "") || fault != nil && fault.Pointer != want {
			t.Errorf("%s\ngave %v, want a fault at %q", text, err, want)
		}
	}
}
