// Package testserver runs real Redis, Postgres, OPA and nginx servers on loopback
// for tests. Each is stopped, and its folder removed, when its test ends.
package testserver

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
)

// Password is the password of every server that asks for one.
const Password = "test-s3cret"

// patience is how long a server may take on a loaded machine.
const patience = time.Minute

// A Server is one server process. Its methods are for one goroutine at a time.
type Server struct {
	Addr string // host:port, the same after a restart
	URL  string // what a store is opened with
	Dir  string // the data folder, which may be copied or replaced while the server is down

	t       testing.TB
	command []string
	ready   string // what the log says once the server is serving
	log     string
	user    *syscall.Credential
	quit    syscall.Signal // ends the server at once and leaves nothing behind
	process *os.Process
	exited  chan struct{}
}

func newServer(t testing.TB) *Server {
	t.Helper()
	// Not t.TempDir: Postgres may run as another user, who cannot enter that.
	root, err := os.MkdirTemp("", "procura-server-")
	must.Succeed(t, err)
	s := &Server{
		Addr: "127.0.0.1:" + freePort(t),
		Dir:  filepath.Join(root, "data"),
		t:    t,
		log:  filepath.Join(root, "log"),
		quit: syscall.SIGKILL,
	}
	t.Cleanup(func() {
		s.signal(s.quit)
		_ = os.RemoveAll(root)
	})
	must.Succeed(t, os.Mkdir(s.Dir, 0o700))
	return s
}

// Port is the port of s.Addr.
func (s *Server) Port() string {
	_, port, _ := net.SplitHostPort(s.Addr)
	return port
}

// Kill ends the server as kill -9 does. It does nothing to one that is down.
func (s *Server) Kill() { s.signal(syscall.SIGKILL) }

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal)
		<-s.exited
		s.process = nil
	}
}

// Start starts a server that is down, on its address and folder, and waits
// until it serves. The flags are added to its command line for this run.
func (s *Server) Start(flags ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if s.process == nil {
			s.launch(flags)
		}
		log, _ := os.ReadFile(s.log)
		if bytes.Contains(log, []byte(s.ready)) {
			return
		}
		select {
		case <-s.exited:
			// A killed Postgres's children hold on to its memory for a moment.
			if log, _ = os.ReadFile(s.log); !bytes.Contains(log, []byte("in use")) {
				deadline = time.Time{}
			}
			s.process = nil
			time.Sleep(100 * time.Millisecond)
		default:
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s did not start:\n%s", s.command[0], log)
		}
	}
}

func (s *Server) launch(flags []string) {
	s.t.Helper()
	_ = os.Remove(s.log)
	log, err := os.Create(s.log)
	must.Succeed(s.t, err)
	defer log.Close()
	cmd := s.prepare(s.command[0], s.command[1:]...)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stdout, cmd.Stderr = log, log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux ties the child to the thread that started it, not to the process.
		// So the thread must not end here either: other children may hang on it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	must.Succeed(s.t, <-started)
	s.process, s.exited = cmd.Process, exited
}

func (s *Server) prepare(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = filepath.Dir(s.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	endWithParent(cmd.SysProcAttr, s.quit)
	return cmd
}

var portsGiven sync.Map

// freePort picks below the range that the system gives to outgoing
// connections, so that none takes the port while its server is down.
func freePort(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(10000 + rand.IntN(22000))
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must.Succeed(t, listener.Close())
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}

func find(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatalf("this test needs %s, which scripts/test installs: %v", program, err)
	}
	return path
}

// Eventually calls try until it returns nil, and fails the test with its last
// error if that takes too long.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
	}
}
