// Package process builds the procura binary and runs servers as real processes,
// for the tests and the benchmark.
package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Root returns the repository's folder.
func Root() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..")
}

// Procura builds the binary, unless it is up to date, and returns its path.
var Procura = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(Root(), ".tools", "procura")
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	// Several packages' tests run at once.
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-o", binary, "./cmd/procura")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building procura: %w\n%s", err, output)
	}
	return binary, nil
})

// A Server is a running program that announces "listening on URL".
type Server struct {
	// URL is the first address that it announced.
	URL string

	cmd    *exec.Cmd
	output output
	ended  chan struct{}
	err    error
}

// Start runs cmd and waits for its announcement. If it ends first, the error
// wraps the *exec.ExitError and holds what it printed.
func Start(cmd *exec.Cmd) (*Server, error) {
	s := &Server{cmd: cmd, ended: make(chan struct{})}
	s.output.announced = make(chan string, 1)
	cmd.Stderr, cmd.WaitDelay = &s.output, time.Second
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		s.err = cmd.Wait()
		close(s.ended)
	}()
	select {
	case s.URL = <-s.output.announced:
		return s, nil
	case <-s.ended:
		return nil, errors.Join(s.err, fmt.Errorf("%s ended before it listened:\n%s", cmd, s.Output()))
	case <-time.After(time.Minute):
		s.Kill()
		return nil, fmt.Errorf("%s did not listen within a minute:\n%s", cmd, s.Output())
	}
}

// StartProcura starts the binary with the given arguments.
func StartProcura(args ...string) (*Server, error) {
	binary, err := Procura()
	if err != nil {
		return nil, err
	}
	return Start(exec.Command(binary, args...))
}

// PID returns the process's id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Signal sends the process a signal.
func (s *Server) Signal(signal os.Signal) { _ = s.cmd.Process.Signal(signal) }

// Kill ends the process as kill -9 does, and waits for it.
func (s *Server) Kill() {
	s.Signal(os.Kill)
	<-s.ended
}

// Stop sends SIGTERM and returns how the process ended.
func (s *Server) Stop() error {
	s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// Wait returns how the process ended.
func (s *Server) Wait() error {
	<-s.ended
	return s.err
}

// Output returns what the process has written to standard error.
func (s *Server) Output() string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.output.text.String()
}

type output struct {
	mu        sync.Mutex
	text      bytes.Buffer
	announced chan string
	found     bool
}

var announcement = regexp.MustCompile(`(?m)^listening on (\S+)\n`)

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(p)
	if !o.found {
		if match := announcement.FindSubmatch(o.text.Bytes()); match != nil {
			o.found = true
			o.announced <- string(match[1])
		}
	}
	return len(p), nil
}
