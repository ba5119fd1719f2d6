// Package mcp_test runs the built bridge and gateway between the TypeScript SDK's
// client and servers on that SDK.
package mcp_test

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testbridge"
)

type arguments = map[string]any

func newSite(t *testing.T) *testbridge.Site {
	t.Parallel()
	if _, err := os.Stat("node_modules"); err != nil {
		t.Fatal(`the MCP SDK is missing: run scripts/test, or "npm ci" in interop/mcp`)
	}
	return testbridge.New(t)
}

// nodeServer returns the upstream that runs a script with one argument.
func nodeServer(script, argument string) string {
	return fmt.Sprintf("{command: [%q, %q, %q], timeout: 2m}", must.Get(exec.LookPath("node")), must.Get(filepath.Abs(script)), argument)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// An assistant is client.mjs, and the bridge that it started.
type assistant struct {
	t         *testing.T
	bridgePID int
	orders    io.Writer
	answers   *bufio.Reader
}

type answer struct {
	PID     int    `json:"pid"`
	IsError bool   `json:"isError"`
	Text    string `json:"text"`
	Changes int    `json:"changes"`
}

func startAssistant(t *testing.T, bridgeArgs []string, env ...string) *assistant {
	cmd := exec.Command("node", append([]string{"client.mjs", must.Get(process.Procura())}, bridgeArgs...)...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), t.Output(), 5*time.Second
	orders := must.Get(cmd.StdinPipe())
	a := &assistant{t: t, orders: orders, answers: bufio.NewReader(must.Get(cmd.StdoutPipe()))}
	must.Get(0, cmd.Start())
	t.Cleanup(func() {
		_ = orders.Close()
		_ = cmd.Wait()
	})
	a.bridgePID = a.receive().PID
	return a
}

func (a *assistant) send(tool string, args arguments) {
	must.Get(fmt.Fprintf(a.orders, "%s\n", must.Get(json.Marshal(arguments{"name": tool, "arguments": args}))))
}

func (a *assistant) receive() (got answer) {
	a.t.Helper()
	line, err := a.answers.ReadBytes('\n')
	if err != nil {
		a.t.Fatalf("the client ended: %v", err)
	}
	must.Get(0, json.Unmarshal(line, &got))
	return got
}

// call lists the tools if tool is empty.
func (a *assistant) call(tool string, args arguments) answer {
	a.t.Helper()
	a.send(tool, args)
	return a.receive()
}

func (a *assistant) want(tool string, args arguments, phrase string) answer {
	a.t.Helper()
	got := a.call(tool, args)
	if !strings.Contains(got.Text, phrase) || tool == "" && got.Text != phrase {
		a.t.Fatalf("%q %v: got %q, want %q", tool, args, got.Text, phrase)
	}
	return got
}

// A bank is bank.mjs behind a gateway.
type bank struct{ *testbridge.Site }

func openBank(site *testbridge.Site) bank {
	site.Guard(nodeServer("bank.mjs", site.Path("book")),
		`tools: {pay: {action: payments.transfer, amount: {value: /cents, unit: minor, currency: EUR}, payee: {host: /payee}, owner: none}}`)
	return bank{site}
}

// payments has the id of the process that made each.
func (b bank) payments() []string {
	book, _ := os.ReadFile(b.Path("book"))
	return strings.Fields(string(book))
}

var bill = arguments{"payee": "water.example", "cents": 42_50}
