package mcp_test

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/internal/mcptest"
)

// everyWay runs a test with the SDK's client and server, in each revision and on
// each transport. connect starts the proxy.
func everyWay(t *testing.T, test func(t *testing.T, r *rig, connect func() *mcptest.Client)) {
	onHTTP := func(options sdk.StreamableHTTPOptions) func(*rig) { return func(r *rig) { r.overBank(options) } }
	onStdio := func(r *rig) { r.overStdio() }
	for name, way := range map[string]struct {
		start      func(*rig)
		asks, gets string
	}{
		"http 2025-06-18":      {onHTTP(sdk.StreamableHTTPOptions{}), "2025-06-18", "2025-06-18"},
		"http resumable":       {onHTTP(sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}), legacy, legacy},
		"http json":            {onHTTP(sdk.StreamableHTTPOptions{JSONResponse: true}), legacy, legacy},
		"http to older server": {onHTTP(sdk.StreamableHTTPOptions{}), stateless, legacy},
		"http 2026-07-28":      {onHTTP(sdk.StreamableHTTPOptions{Stateless: true}), stateless, stateless},
		"stdio 2025-06-18":     {onStdio, "2025-06-18", "2025-06-18"},
		"stdio 2025-11-25":     {onStdio, legacy, legacy},
		"stdio 2026-07-28":     {onStdio, stateless, stateless},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			test(t, r, func() *mcptest.Client {
				way.start(r)
				c := r.connect(way.asks)
				if got := c.InitializeResult().ProtocolVersion; got != way.gets {
					t.Fatalf("the revision is %s, want %s", got, way.gets)
				}
				return c
			})
		})
	}
}

func TestStory(t *testing.T) {
	everyWay(t, func(_ *testing.T, r *rig, connect func() *mcptest.Client) { r.Story(connect()) })
}

func TestProgressArrivesBeforeTheResult(t *testing.T) {
	everyWay(t, func(t *testing.T, r *rig, connect func() *mcptest.Client) {
		c, payment := connect(), r.Pay(1_00, "progress", "")
		payment.SetProgressToken("mine")
		go func() {
			if <-c.Progress == "mine" {
				_ = r.Book.Proceed()
			}
		}()
		c.WantText(payment, "paid 100")
	})
}

func TestElicitationCanBeAllowed(t *testing.T) {
	r := newRig(t).edit("pay", func(tool *mcp.Tool) { tool.Elicitation = true }).overBank(sdk.StreamableHTTPOptions{})
	r.connect(legacy).WantText(r.Pay(1_00, "ask", "asked"), "paid 100")
	r.WantLedger(1_00, 0)
}
