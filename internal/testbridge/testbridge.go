// Package testbridge runs the built gateway in front of an MCP server, and has
// what a bridge to it needs.
package testbridge

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
)

// A Site is a folder with a gateway's files and an agent's.
type Site struct {
	*testworld.World
	Gateway *process.Server
	// URL is the gateway's MCP endpoint, which stays the same across restarts.
	URL string
	// Trust, if set, replaces the world's section of the gateway's file.
	Trust string

	t   testing.TB
	dir string
}

// New returns a site that ends with the test.
func New(t testing.TB) *Site { return &Site{World: testworld.New(t), t: t, dir: t.TempDir()} }

func (s *Site) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

// Path returns the path of a file in the site's folder.
func (s *Site) Path(name string) string { return filepath.Join(s.dir, name) }

// Write writes a file in the site's folder.
func (s *Site) Write(name string, content []byte) {
	s.check(os.WriteFile(s.Path(name), content, 0o600))
}

// WriteKey writes a private key in the site's folder.
func (s *Site) WriteKey(name string, key crypto.Signer) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	s.check(err)
	s.Write(name, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// FreeAddress returns a loopback address on which nothing listens just now.
func (s *Site) FreeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

// Guard starts a gateway. upstream and rules are YAML in flow style, the latter
// without its braces.
func (s *Site) Guard(upstream, rules string) {
	_, err := process.Procura()
	s.check(err)
	address := s.FreeAddress()
	s.URL = "http://" + address + "/mcp"
	s.Write("procura.yaml", fmt.Appendf(nil, "listen: %s\naudience: %s\n%supstreams: {server: %s}\nmcp: [{path: /mcp, upstream: server, %s}]\n",
		address, testworld.Audience, cmp.Or(s.Trust, s.TrustYAML()), upstream, rules))
	s.StartGateway()
}

// StartGateway starts the gateway again after it has ended.
func (s *Site) StartGateway() { s.Gateway = s.Start("gateway", "--config", s.Path("procura.yaml")) }

// Start runs procura until the test ends.
func (s *Site) Start(args ...string) *process.Server {
	s.t.Helper()
	server, err := process.StartProcura(args...)
	s.check(err)
	s.t.Cleanup(func() {
		if server.Kill(); s.t.Failed() {
			s.t.Logf("procura %s said:\n%.4000s", args[0], server.Output())
		}
	})
	return server
}

// BridgeArgs saves an agent's key and chain, and returns the arguments of a bridge
// that acts for it.
func (s *Site) BridgeArgs(a *testworld.Agent) []string {
	s.WriteKey("agent.pem", a.Key)
	s.Write("chain.json", a.JSON())
	return []string{
		"bridge", "--url", s.URL, "--audience", testworld.Audience, "--state", s.Path("state"),
		"--chain", s.Path("chain.json"), "--key", s.Path("agent.pem"),
	}
}
