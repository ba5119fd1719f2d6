// Package wallet_test runs the built binary against a wallet that is made of
// other people's libraries, and its pages in a browser.
package wallet_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/wallet/api"
)

const trustYAML = "trust:\n  pid:\n    - {issuer: https://pid.example, key: pid.pem, without_status: true}\n"

// A site is a folder with a platform's files, and the platform that runs there.
type site struct {
	t             *testing.T
	dir, url      string
	server        *process.Server
	agents, admin *api.Client
}

func newSite(t *testing.T, moreSettings string) *site {
	t.Parallel()
	// The public URL names the port, so it cannot be left to the platform.
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	port := listener.Addr().(*net.TCPAddr).Port
	s := &site{t: t, dir: t.TempDir(), url: fmt.Sprintf("https://localhost:%d", port)}

	access := must.Get(identity.NewAccess("Test platform", "localhost", time.Now()))
	for name, key := range map[string]crypto.Signer{"platform.pem": access.Key, "status.pem": identity.NewKey(), "pid.pem": identity.NewKey()} {
		s.write(name, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(key))})))
	}
	for name, certificate := range map[string]*x509.Certificate{"platform.crt": access.Certificates[0], "ca.crt": access.CA} {
		s.write(name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})))
	}
	s.write("agents.token", "\ufeffagents-token\r\n")
	s.write("admin.token", "admin-token\n")
	s.write("platform.yaml", fmt.Sprintf(`listen: 127.0.0.1:%d
public_url: %s
tls: {certificate: platform.crt, key: platform.pem}
signer: {certificate: platform.crt, key: platform.pem}
status: {key: status.pem}
token_file: agents.token
admin_token_file: admin.token
%s%s`, port, s.url, trustYAML, moreSettings))

	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: access.Roots()}, DisableKeepAlives: true}
	s.agents = &api.Client{URL: s.url, Token: "agents-token", Transport: transport}
	s.admin = &api.Client{URL: s.url, Token: "admin-token", Transport: transport}
	must.Get(process.Procura())
	must.Get(0, listener.Close())
	s.server = s.start("platform")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	must.Get(0, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) start(service string) *process.Server {
	s.t.Helper()
	server, err := process.StartProcura(service, "--config", s.path(service+".yaml"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(server.Kill)
	return server
}

func (s *site) procura(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), must.Get(process.Procura()), args...)
	cmd.Dir = s.dir
	return cmd
}

func (s *site) ask(purpose string) *api.Ticket {
	return must.Get(s.agents.Request(s.t.Context(), must.Get(agent.Request{
		Actions: []string{"payments.transfer", "accounts.read"}, Purpose: purpose,
		Counterparties: []string{"water.example", strings.Repeat("long", 15) + ".example"},
		Limits:         &mandate.Limits{Currency: "EUR", PerOperation: new(int64(150_00)), Total: new(int64(300_00))},
	}.For(identity.NewKey().Public()))))
}

func (s *site) browse(method, uri string) string {
	s.t.Helper()
	response, err := (&http.Client{Transport: s.agents.Transport}).Do(must.Get(http.NewRequestWithContext(s.t.Context(), method, uri, nil)))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s %s: %s", method, uri, response.Status)
	}
	return string(must.Get(io.ReadAll(response.Body)))
}

// node runs a script with the wallet's key and trust as its last arguments.
func (s *site) node(args []string, more ...string) []byte {
	s.t.Helper()
	if _, err := os.Stat("node_modules"); err != nil {
		s.t.Fatal(`the wallet's libraries are missing: run scripts/test, or "npm ci" in interop/wallet`)
	}
	cmd := exec.CommandContext(s.t.Context(), "node", slices.Concat(args, []string{s.path("pid.pem"), s.path("ca.crt")}, more)...)
	cmd.Env = append(os.Environ(), "NODE_EXTRA_CA_CERTS="+s.path("ca.crt"))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s\nthe platform said:\n%s", args[0], err, &complaints, s.server.Output())
	}
	return output
}

type answer struct {
	ClientID    string          `json:"client_id"`
	Mandate     mandate.Mandate `json:"mandate"`
	RedirectURI string          `json:"redirect_uri"`
}

func (s *site) answer(decision, link string, encryption ...string) (a answer) {
	s.t.Helper()
	must.Get(0, json.Unmarshal(s.node([]string{"wallet.mjs", decision, link}, encryption...), &a))
	return a
}
