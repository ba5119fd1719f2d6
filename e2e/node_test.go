//go:build linux

package e2e

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const adminToken = "admin-token-for-tests"

// A node is one gateway's folder, and its process while it runs.
type node struct {
	t      *testing.T
	dir    string
	server *process.Server
	admin  string
	// url is read by the load while faults restart the process.
	url atomic.Pointer[string]
}

// newNode writes a gateway's files. more is added to its configuration.
func newNode(t *testing.T, w *testworld.World, store, upstream, more string) *node {
	n := &node{t: t, dir: t.TempDir()}
	n.write("admin.token", adminToken+"\r\n")
	n.write("procura.yaml", fmt.Sprintf(`listen: 127.0.0.1:0
audience: %s
store: %q
rate: 0
admin: {listen: 127.0.0.1:0, token_file: admin.token}
%s%s
upstreams:
  core: {url: %q, timeout: 20s}
routes:
  - match: POST /payments
    upstream: core
    action: payments.transfer
    amount: {value: /cents, unit: minor, currency: EUR}
    payee: {fixed: water.example}
    owner: none
  - match: POST /accounts/{account}/payments
    upstream: core
    action: payments.transfer
    amount: {value: /cents, unit: minor, currency: EUR}
    payee: {fixed: water.example}
    owner: {account: "path:account", check: enrolment}
`, testworld.Audience, store, w.TrustYAML(), more, upstream))
	t.Cleanup(func() {
		if n.server != nil {
			if t.Failed() {
				output := n.server.Output()
				t.Logf("the gateway in %s last said:\n%s", n.dir, output[max(len(output)-1000, 0):])
			}
			n.server.Kill()
		}
	})
	return n
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) write(name, text string) {
	must.Succeed(n.t, os.WriteFile(n.path(name), []byte(text), 0o600))
}

var adminLine = regexp.MustCompile(`admin API on (\S+)\n`)

func (n *node) tryStart() error {
	server, err := process.StartProcura("gateway", "--config", n.path("procura.yaml"))
	if err != nil {
		return err
	}
	n.server = server
	testserver.Eventually(n.t, func() error {
		match := adminLine.FindStringSubmatch(server.Output())
		if match == nil {
			return errors.New("the admin API is not announced")
		}
		n.admin = match[1]
		return nil
	})
	n.url.Store(&server.URL)
	return nil
}

func (n *node) start() *node {
	n.t.Helper()
	must.Succeed(n.t, n.tryStart())
	return n
}

// down takes the gateway's address from the load, since the port may soon be
// another program's.
func (n *node) down() *process.Server {
	server := n.server
	n.server = nil
	n.url.Store(nil)
	return server
}

func (n *node) kill() { n.down().Kill() }

func (n *node) stop() {
	n.t.Helper()
	server := n.down()
	if err := server.Stop(); err != nil {
		n.t.Fatalf("%v:\n%s", err, server.Output())
	}
}

// run runs a command in the gateway's folder and checks its exit status.
func (n *node) run(status int, args ...string) string {
	n.t.Helper()
	cmd := exec.Command(must.Get(process.Procura()), args...)
	cmd.Dir = n.dir
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status {
		n.t.Fatalf("procura %s exited with %d, want %d:\n%s", strings.Join(args, " "), got, status, output)
	}
	return string(output)
}

// operate runs a command that uses the admin API.
func (n *node) operate(status int, args ...string) string {
	n.t.Helper()
	return n.run(status, append(args, "--admin", n.admin)...)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// An answer has the status 0 if none came.
type answer struct {
	status     int
	code, body string
}

func send(c *http.Client, request *http.Request) answer {
	response, err := c.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	var problem binding.Problem
	_ = json.Unmarshal(body, &problem)
	return answer{response.StatusCode, problem.Code, string(body)}
}

func (a answer) want(t *testing.T, status int, code string) answer {
	t.Helper()
	if a.status != status || a.code != code {
		t.Fatalf("got %d %s, want %d %s", a.status, a.body, status, code)
	}
	return a
}

func (n *node) api(method, path, body string) answer {
	request := must.Get(http.NewRequest(method, n.admin+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+adminToken)
	return send(client, request)
}

// An order is a payment's body. The bank reads Mandate and Intent, so that it can
// judge the gateways without trusting them.
type order struct {
	Cents   int64  `json:"cents"`
	Mandate string `json:"mandate,omitempty"`
	Intent  string `json:"intent,omitempty"`
}

// A payment is a signed request.
type payment struct {
	path              string
	body              []byte
	chain, invocation string
}

func argsHash(path string, body []byte) string {
	return must.Get(binding.ReadHTTP(http.MethodPost, path, http.Header{"Content-Type": {"application/json"}}, body, binding.JSON)).Hash()
}

func (o order) signAt(path string, agent *testworld.Agent, edits ...func(*mandate.Invocation)) payment {
	body, call := must.Get(json.Marshal(o)), testworld.Pay("water.example", o.Cents)
	call.ArgsHash = argsHash(path, body)
	return payment{path, body, agent.Header(), agent.Sign(call, edits...)}
}

func (o order) sign(agent *testworld.Agent, edits ...func(*mandate.Invocation)) payment {
	return o.signAt("/payments", agent, edits...)
}

func (p payment) to(url string) *http.Request {
	request := must.Get(http.NewRequest(http.MethodPost, url+p.path, bytes.NewReader(p.body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(binding.HeaderChain, p.chain)
	request.Header.Set(binding.HeaderInvocation, p.invocation)
	return request
}

func (n *node) pay(p payment) answer {
	url := n.url.Load()
	if url == nil {
		return answer{body: "the gateway is down"}
	}
	return send(client, p.to(*url))
}
