//go:build unix

package docs_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
)

// TestGuides runs each page's marked blocks in an empty folder. CONTRIBUTING.md
// describes the marks.
func TestGuides(t *testing.T) {
	t.Parallel()
	for path, p := range pages() {
		if slices.ContainsFunc(p.blocks, isMarked) {
			t.Run(path, func(t *testing.T) {
				t.Parallel()
				r := &reader{t: t, dir: t.TempDir(), ports: map[string]string{}}
				r.follow(path)
				r.awaitRequest()
			})
		}
	}
}

func isMarked(b block) bool { return b.comment == "run" || strings.HasPrefix(b.comment, "run;") }

// A reader follows a guide, with a new terminal for each step.
type reader struct {
	t   *testing.T
	dir string
	// ports has a free port for each that the guide names.
	ports map[string]string
	// link is the last that was shown for a wallet, and request the step that waits for the answer.
	link    string
	request *step
}

func (r *reader) follow(path string) {
	for _, b := range pages()[path].blocks {
		if !isMarked(b) {
			continue
		}
		var want expectation
		for _, mark := range strings.Split(b.comment, "; ")[1:] {
			switch verb, value, _ := strings.Cut(mark, " "); verb {
			case "after":
				r.follow(filepath.Join(filepath.Dir(path), value))
			case "api":
				r.serveAPI(value)
			case "saves":
				must.Get(0, os.WriteFile(filepath.Join(r.dir, value), []byte(b.text), 0o600))
			case "exits":
				want.status = must.Get(strconv.Atoi(value))
			case "prints":
				want.texts = append(want.texts, value)
			default:
				r.t.Fatalf("%s: %q is not a mark", b.where, mark)
			}
		}
		if b.language != "sh" {
			continue
		}
		scripts := strings.Split(b.text, " &\n")
		if scripts[len(scripts)-1] == "" {
			scripts = scripts[:len(scripts)-1]
		}
		for _, script := range scripts[:len(scripts)-1] {
			r.run(b.where, script, expectation{})
		}
		r.run(b.where, scripts[len(scripts)-1], want)
	}
}

// serveAPI stands in for the reader's own API.
func (r *reader) serveAPI(at string) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, `{"paid":true}`)
	}))
	r.t.Cleanup(api.Close)
	r.ports[address.FindStringSubmatch(at)[2]] = strconv.Itoa(api.Listener.Addr().(*net.TCPAddr).Port)
}

type expectation struct {
	status int
	texts  []string
}

// A step is a script that runs in a process group of its own.
type step struct {
	where, log string
	want       expectation
	cmd        *exec.Cmd
	ended      chan struct{}
}

func (s *step) output() string { return string(must.Get(os.ReadFile(s.log))) }

var (
	address      = regexp.MustCompile(`(127\.0\.0\.1:|localhost:|port: )(\d{4})\b`)
	announcement = regexp.MustCompile(`(?m)^listening on .*?(\d+)\D*\n`)
	walletLink   = regexp.MustCompile(`(?m)^Link: (\S+)\n`)
)

// movePort is given an address.
func (r *reader) movePort(text string) string {
	parts := address.FindStringSubmatch(text)
	if r.ports[parts[2]] == "" {
		r.ports[parts[2]] = freePort()
	}
	return parts[1] + r.ports[parts[2]]
}

// prelude ends a step's process group once the test lets go of its pipe, even by
// dying. It also moves the ports that no guide spells out: those in a file that is
// copied or comes from "procura init", and the sandbox's default.
func (r *reader) prelude() string {
	var edits string
	for _, fixed := range []string{"127.0.0.1:8080", "127.0.0.1:8081", "127.0.0.1:8085", "127.0.0.1:8090", "127.0.0.1:9000"} {
		edits += fmt.Sprintf(`s/%s\b/%s/g;`, fixed, r.movePort(fixed))
	}
	return fmt.Sprintf(`set -euo pipefail
(read -r <&3 || kill -KILL 0) &
move() { find . -name '*.yaml' -exec sed -i '%s' {} +; }
cp() { command cp "$@" && move; }
procura() {
  if [ "$*" = sandbox ]; then set -- sandbox --listen %s; fi
  %q "$@" || return
  if [ "$1" = init ]; then move; fi
}
`, edits, r.movePort("127.0.0.1:4400"), must.Get(process.Procura()))
}

// run returns once the script has ended, serves, or waits for a wallet.
func (r *reader) run(where, script string, want expectation) {
	log := must.Get(os.CreateTemp(r.t.TempDir(), ""))
	defer log.Close()
	s := &step{where: where, log: log.Name(), want: want, ended: make(chan struct{})}
	s.cmd = exec.Command("bash", "-c", r.prelude()+address.ReplaceAllStringFunc(script, r.movePort))
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = r.dir, log, log
	s.cmd.Env = append(os.Environ(), "REPOSITORY="+process.Root(), "LINK="+r.link)
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, held, err := os.Pipe()
	must.Get(0, err)
	defer lifeline.Close()
	s.cmd.ExtraFiles = []*os.File{lifeline}
	must.Get(0, s.cmd.Start())
	go func() {
		_ = s.cmd.Wait()
		close(s.ended)
	}()
	r.t.Cleanup(func() {
		held.Close()
		<-s.ended
	})

	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); {
		select {
		case <-s.ended:
			r.judge(s)
			r.awaitRequest()
			return
		case <-time.After(20 * time.Millisecond):
		}
		if match := announcement.FindStringSubmatch(s.output()); match != nil {
			if !slices.Contains(slices.Collect(maps.Values(r.ports)), match[1]) {
				r.t.Fatalf("%s serves on the fixed port %s; name the address, so that it can be moved", where, match[1])
			}
			return
		}
		if match := walletLink.FindStringSubmatch(s.output()); match != nil {
			r.link, r.request = match[1], s
			return
		}
	}
	r.t.Fatalf("%s neither ends nor serves:\n%s", where, s.output())
}

func (r *reader) awaitRequest() {
	if r.request == nil {
		return
	}
	select {
	case <-r.request.ended:
		r.judge(r.request)
		r.request = nil
	case <-time.After(time.Minute):
		r.t.Fatalf("%s got no answer from a wallet:\n%s", r.request.where, r.request.output())
	}
}

func (r *reader) judge(s *step) {
	if status := s.cmd.ProcessState.ExitCode(); status != s.want.status {
		r.t.Fatalf("%s exits with %d, not %d:\n%s", s.where, status, s.want.status, s.output())
	}
	for _, text := range s.want.texts {
		if !strings.Contains(s.output(), text) {
			r.t.Errorf("%s does not print %q:\n%s", s.where, text, s.output())
		}
	}
}
