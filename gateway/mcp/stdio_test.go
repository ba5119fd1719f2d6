package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/gateway/mcp/internal/mcptest"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
)

func about(c *mcptest.Client) string { return mcptest.Text(c.Call(&sdk.CallToolParams{Name: "about"})) }

func pidOf(c *mcptest.Client) string { return strings.Fields(about(c))[0] }

// waitForExit takes a zombie for gone, since nothing may reap it in a container.
func waitForExit(t *testing.T, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, "process "+pid+" is gone", func() bool {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			return strings.Contains(string(stat), ") Z ") || must.Get(os.FindProcess(must.Get(strconv.Atoi(pid)))).Signal(syscall.Signal(0)) != nil
		})
	}
}

func TestEachSessionHasItsOwnProcess(t *testing.T) {
	t.Setenv("GATEWAY_SECRET", "hunter2")
	r := newRig(t).overStdio(func(c *mcp.Command) { c.MaxSessions = 2 })
	one, other := r.connect(legacy), r.connect(legacy)
	wantText(t, about(one), "PATH=", "BOOK=", "!hunter2")
	pid := pidOf(one)
	if pid == pidOf(other) {
		t.Error("two sessions share a process")
	}
	r.post(initialize).want(503, "too many sessions")
	r.post(listTools).want(400, "send initialize first")
	_ = one.Close()
	r.session()
	waitForExit(t, pid)
}

func TestOnlyAMandateHoldsASessionAgainstNewcomers(t *testing.T) {
	t.Parallel()
	r := newRig(t).overStdio(func(c *mcp.Command) { c.MaxSessions = 2 })
	payer := r.session()
	r.open(t.Context(), "GET", "", payer...).want(200)
	r.post(toolCall("1", r.Pay(1_00, "", "")), payer...).want(200, "paid 100")
	stranger := r.session()
	r.open(t.Context(), "GET", "", stranger...).want(200)

	for deadline := time.Now().Add(time.Minute); r.post(initialize).StatusCode != http.StatusOK; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no newcomer gets a session")
		}
	}
	r.post(listTools, stranger...).want(404)
	r.post(toolCall("2", r.Pay(2_00, "", "")), payer...).want(200, "paid 200")
}

func TestOneAddressCannotKeepAnotherOut(t *testing.T) {
	r := newRig(t).overStdio(func(c *mcp.Command) { c.MaxSessions = 2 })
	r.session()
	r.session()
	request, answer := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(initialize)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	if r.proxy.Handler(nil).ServeHTTP(answer, request); answer.Code != http.StatusOK {
		t.Fatalf("a client at %s got %s", request.RemoteAddr, answer.Body)
	}
	r.post(initialize)
	r.post(listTools, "Mcp-Session-Id", answer.Header().Get("Mcp-Session-Id")).want(200, "tools")
}

func TestRequestsWithoutASessionShareAProcess(t *testing.T) {
	r := newRig(t).overStdio()
	clients := []*mcptest.Client{r.connect(stateless), r.connect(stateless), r.connect(stateless)}
	var calls sync.WaitGroup
	for i, c := range clients {
		if pidOf(c) != pidOf(clients[0]) {
			t.Error("a second process was started")
		}
		// Their ids and their tokens are all the same.
		payment := r.Pay(int64(i+1), "progress", "")
		payment.SetProgressToken("same")
		calls.Go(func() {
			if result, err := c.CallTool(t.Context(), payment); err != nil || mcptest.Text(result) != fmt.Sprint("paid ", i+1) {
				t.Errorf("client %d got %+v, %v", i, result, err)
			}
		})
	}
	for _, c := range clients {
		<-c.Progress
	}
	_ = r.Book.Proceed()
	calls.Wait()
}

func TestIdleProcessIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t).overStdio(func(c *mcp.Command) { c.IdleTimeout, c.Env["STUBBORN"] = 50*time.Millisecond, "1" })
	session := r.session()
	waitForExit(t, strings.Fields(string(must.Get(os.ReadFile(string(r.Book)+".pids"))))...)
	r.post(listTools, session...).want(404, "-32001")
}

func TestEndingASessionLetsItsPaymentFinish(t *testing.T) {
	r := newRig(t).overStdio()
	session, payment := r.session(), r.Pay(1_00, "progress", "")
	payment.SetProgressToken(1)
	running := r.open(t.Context(), "POST", strings.ReplaceAll(toolCall("1", payment), ",", ",\r\n"), session...).until("progress")
	r.send("DELETE", "", session...).want(204)
	_ = r.Book.Proceed()
	running.finish().want(200, "paid 100")
}

func TestServerThatCannotStart(t *testing.T) {
	r := newRig(t).overStdio(func(c *mcp.Command) { c.Args, c.MaxSessions = []string{"false"}, 1 })
	for range 3 {
		r.post(initialize).want(502, `"error"`)
	}
}

// startGateway runs the built binary in front of a server that does not exit by itself.
func startGateway(t *testing.T) (*rig, *process.Server, []string) {
	r, file := newRig(t), filepath.Join(t.TempDir(), "procura.yaml")
	text := fmt.Sprintf(`listen: 127.0.0.1:0
audience: %s
%supstreams:
  bank: {command: [%q], env: {BOOK: %q, STUBBORN: 1}, timeout: 5m}
mcp:
  - path: /mcp
    upstream: bank
    tools:
      pay: {action: payments.transfer, amount: {value: /cents, unit: minor, currency: EUR}, payee: {host: /payee}, owner: none}
`, testworld.Audience, r.TrustYAML(), must.Get(os.Executable()), r.Book)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	gateway := must.Get(process.StartProcura("gateway", "--config", file))
	t.Cleanup(gateway.Kill)
	r.url = gateway.URL + "/mcp"
	return r, gateway, r.session()
}

func TestNoChildOutlivesAKilledGateway(t *testing.T) {
	t.Parallel()
	r, gateway, _ := startGateway(t)
	gateway.Kill()
	waitForExit(t, strings.Fields(string(must.Get(os.ReadFile(string(r.Book)+".pids"))))...)
}

func TestDrainEndsStreamsAndFinishesCalls(t *testing.T) {
	t.Parallel()
	r, gateway, session := startGateway(t)
	news, payment := r.open(t.Context(), "GET", "", session...).want(200), r.Pay(1_00, "progress", "")
	payment.SetProgressToken(1)
	running := r.open(t.Context(), "POST", toolCall("1", payment), session...).until("progress")
	stopped := make(chan error)
	go func() { stopped <- gateway.Stop() }()
	news.finish()
	_ = r.Book.Proceed()
	running.finish().want(200, "paid 100")
	if err := <-stopped; err != nil {
		t.Errorf("%v: %s", err, gateway.Output())
	}
	waitForExit(t, strings.Fields(string(must.Get(os.ReadFile(string(r.Book)+".pids"))))...)
}
