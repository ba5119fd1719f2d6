package testserver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
)

// OPA starts Open Policy Agent with one Rego module. Its URL is the origin.
func OPA(t testing.TB, module string) *Server {
	t.Helper()
	s := newServer(t)
	file := filepath.Join(s.Dir, "policy.rego")
	must.Succeed(t, os.WriteFile(file, []byte(module), 0o600))
	s.URL, s.ready = "http://"+s.Addr, "Server initialized"
	s.command = []string{
		find(t, filepath.Join(process.Root(), ".tools", "opa")),
		"run", "--server", "--addr", s.Addr, "--skip-version-check", "--log-level", "debug", file,
	}
	s.Start()
	return s
}
