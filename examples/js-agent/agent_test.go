// Package jsagent_test has the JavaScript agent pay through the built gateway.
package jsagent_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
)

const settings = `listen: %[1]s
audience: http://%[1]s
upstreams: {api: {url: %[2]q}}
routes:
  - match: POST /payments
    upstream: api
    action: payments.transfer
    amount: {value: /amount, unit: decimal, currency: /currency}
    payee: {host: /payee}
    owner: none
`

func TestAgent(t *testing.T) {
	if _, err := os.Stat("node_modules"); err != nil {
		t.Fatal(`jose is missing: run scripts/test, or "npm ci" in examples/js-agent`)
	}
	world, dir := testworld.New(t), t.TempDir()
	write := func(name string, data []byte) string {
		must.Get(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	var payments atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "payment ", payments.Add(1)) }))
	defer api.Close()

	must.Get(process.Procura())
	// The audience names the port, so it cannot be left to the gateway.
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	file := write("procura.yaml", []byte(fmt.Sprintf(settings, listener.Addr(), api.URL)+world.TrustYAML()))
	must.Get(0, listener.Close())
	gateway := must.Get(process.StartProcura("gateway", "--config", file))
	defer gateway.Kill()

	root := world.Approve(testworld.Limits(150_00, 300_00))
	sub := root.Delegate().Delegate(testworld.Limits(10_00, 10_00))
	for _, step := range []struct {
		agent                     *testworld.Agent
		query, amount, idem, want string
	}{
		{root, "", "42.50", "the-first-intention", "200: payment 1"},
		{root, "", "42.50", "the-first-intention", "200 (replayed): payment 1"},
		{root, "", "150.01", "the-second-intention", `"code":"limit_per_operation"`},
		// Members that look like indices, and those beyond U+FFFF, sort in their own ways.
		{sub, "?b=1&9=x&10=y&b=2&a=caf%C3%A9+noir&%F0%9F%92%B6=1&%EF%BC%A1=2", "10.00", "the-third-intention", "200: payment 2"},
		{sub, "", "0.01", "the-fourth-intention", `"code":"limit_total"`},
	} {
		key := write("agent.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(step.agent.Key))}))
		output, _ := exec.CommandContext(t.Context(), "node", "pay.mjs",
			gateway.URL+"/payments"+step.query, key, write("chain.json", step.agent.JSON()), step.amount, step.idem).CombinedOutput()
		if !strings.Contains(string(output), step.want) {
			t.Errorf("paying %s: got %s, want %s", step.amount, output, step.want)
		}
	}
	if payments.Load() != 2 {
		t.Errorf("the API made %d payments, want 2", payments.Load())
	}
}
