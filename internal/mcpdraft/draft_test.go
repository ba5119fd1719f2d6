package mcpdraft

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/yamlfile"
)

func TestAServersTextStaysText(t *testing.T) {
	t.Setenv("SECRET", "expanded")
	names := []string{"pay", "get-user", "get_user", "a: b # c", "x\n      evil: {public: true}", "${SECRET}", "<<", "true", "7", "支払", `"\`, "nel\u0085\u2028"}
	server := sdk.NewServer(&sdk.Implementation{Name: "s"}, &sdk.ServerOptions{PageSize: 5})
	for _, name := range append([]string{"*", strings.Repeat("\x01", 400)}, names...) {
		server.AddTool(&sdk.Tool{
			Name: name, Description: "Pays.\r      evil: {public: true}\u2028      worse: {public: true}\x1b[2J\ufffe",
			InputSchema: map[string]any{"type": "object", "properties": map[string]any{"cents\nworst: 1": map[string]any{}}},
		}, nil)
	}
	front := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer front.Close()
	draft, err := Draft(t.Context(), Source{URL: front.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}

	start := func(text string) (map[string]mcp.Tool, error) {
		var file struct {
			Upstreams map[string]map[string]string `json:"upstreams"`
			MCP       []mcp.Server                 `json:"mcp"`
		}
		if _, err := yamlfile.Parse("draft", []byte(text), &file); err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		_, err := mcp.NewProxy(&gateway.Guard{Audience: "a"}, file.MCP, mcp.Upstreams{HTTP: map[string]gateway.Upstream{"tools": {URL: file.Upstreams["tools"]["url"]}}})
		return file.MCP[0].Tools, err
	}
	tools, err := start(draft)
	if err == nil || !strings.Contains(err.Error(), "/amount") {
		t.Errorf("the draft started with %v", err)
	}
	actions := map[string]bool{}
	for _, name := range names {
		actions[tools[name].Action] = true
	}
	if len(tools) != len(names) || len(actions) != len(names) || actions[""] {
		t.Errorf("the draft has %d tools and %d actions, want %d:\n%s", len(tools), len(actions), len(names), draft)
	}
	stated := strings.NewReplacer("# amount:\n", "amount: none\n", "# payee:\n", "payee: none\n", "# owner:\n", "owner: none\n").Replace(draft)
	if _, err := start(stated); err != nil {
		t.Errorf("the completed draft does not start: %v", err)
	}
}
