// Package trial runs an example as a real process, for its test.
package trial

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/keys"
)

// Main runs the tests, or in a process from [Folder.Start] the example.
func Main(m *testing.M, example func()) {
	if os.Getenv("RUN_EXAMPLE") == "" {
		os.Exit(m.Run())
	}
	example()
}

// A Folder holds the example's file, on a free port, and a mandate.
type Folder struct {
	Dir   string
	Payer *agent.Agent
}

// New lets the test person approve payments of up to total euros.
func New(t *testing.T, total string) Folder {
	dir := t.TempDir()
	file := regexp.MustCompile(`(127\.0\.0\.1):\d+`).ReplaceAll(must.Get(os.ReadFile("procura.yaml")), []byte("$1:0"))
	must.Get(0, os.WriteFile(filepath.Join(dir, "procura.yaml"), file, 0o600))
	approve := exec.Command(must.Get(process.Procura()), "mandate", "test", "--pid-key", "test-pid.pem",
		"--key", "agent.pem", "--out", "chain.json", "--action", "payments.transfer", "--total", total)
	approve.Dir = dir
	must.Get(approve.Output())
	key, chain := must.Get(keys.Load(filepath.Join(dir, "agent.pem"))), must.Get(agent.LoadChain(filepath.Join(dir, "chain.json")))
	return Folder{dir, must.Get(agent.New(key, chain))}
}

// Start runs the example in the folder until the test ends.
func (f Folder) Start(t *testing.T) (*process.Server, error) {
	cmd := exec.Command(must.Get(os.Executable()))
	cmd.Dir, cmd.Env = f.Dir, append(os.Environ(), "RUN_EXAMPLE=1")
	server, err := process.Start(cmd)
	if err == nil {
		t.Cleanup(server.Kill)
	}
	return server, err
}
