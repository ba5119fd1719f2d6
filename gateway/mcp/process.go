package mcp

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// exitGrace is how long a server has to exit after its input is closed, and
// again after SIGTERM.
const exitGrace = time.Second

// inherited are the only variables of ours that a server sees, since the others
// may hold the gateway's secrets.
var inherited = []string{"PATH", "HOME", "LANG", "TMPDIR", "TZ"}

// A program is a [Command], checked.
type program struct {
	path, dir string
	args, env []string
}

func findProgram(command Command) (p program, err error) {
	if !hasGroups {
		return p, setting("/command", "servers on stdio need a Unix system; give this one a url")
	}
	if len(command.Args) == 0 || command.Args[0] == "" {
		return p, setting("/command", "must list a program and its arguments, such as [node, server.js]")
	}
	p = program{path: command.Args[0], dir: command.Dir, args: command.Args, env: []string{}}
	if info, err := os.Stat(cmp.Or(p.dir, ".")); err != nil || !info.IsDir() {
		return p, setting("/dir", p.dir+" is not a folder")
	}
	if strings.Contains(p.path, "/") && !filepath.IsAbs(p.path) {
		if p.path, err = filepath.Abs(filepath.Join(p.dir, p.path)); err != nil {
			return p, err
		}
	}
	if p.path, err = exec.LookPath(p.path); err != nil {
		return p, setting("/command/0", fmt.Sprintf("%q is not a program that can be run; list the program and each argument apart, such as [node, server.js]", command.Args[0]))
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.env = append(p.env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(command.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(command.Env[name], "\x00") {
			return p, within("/env", name, setting("", "is not an environment variable"))
		}
		p.env = append(p.env, name+"="+command.Env[name])
	}
	return p, nil
}

// A process is a running program, with all that it starts.
type process struct {
	input, output *os.File
	group         *group
	exited        chan struct{}
	stopping      sync.Once
	logger        *slog.Logger
	chatter       *rate.Limiter
}

func (p program) start(logger *slog.Logger) (_ *process, err error) {
	var ours, theirs [3]*os.File
	defer func() {
		for i := range theirs {
			if _ = theirs[i].Close(); err != nil {
				_ = ours[i].Close()
			}
		}
	}()
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	cmd := &exec.Cmd{Path: p.path, Args: p.args, Env: p.env, Dir: p.dir, Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2]}
	group, err := startInGroup(cmd)
	if err != nil {
		return nil, err
	}
	running := &process{
		input: ours[0], output: ours[1], group: group, exited: make(chan struct{}),
		logger: logger.With("pid", cmd.Process.Pid), chatter: rate.NewLimiter(10, 100),
	}
	go running.logErrors(ours[2])
	go func() {
		if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); ok {
			running.log("the MCP server ended", "status", exit.String())
		}
		group.kill()
		// A process that has left the group could hold these open for good.
		_ = ours[1].SetReadDeadline(time.Now().Add(5 * exitGrace))
		_ = ours[2].SetReadDeadline(time.Now().Add(5 * exitGrace))
		close(running.exited)
	}()
	return running, nil
}

func (p *process) log(message string, attributes ...any) {
	if p.chatter.Allow() {
		p.logger.Info(message, attributes...)
	}
}

// logErrors reads to the end, since a full pipe would stop the server.
func (p *process) logErrors(stderr *os.File) {
	defer stderr.Close()
	lines := bufio.NewReader(stderr)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		p.log("the MCP server says", "line", string(line))
	}
}

// stop returns once the process and its group are gone.
func (p *process) stop() {
	p.stopping.Do(func() {
		_ = p.input.Close()
		for _, next := range []func(){p.group.terminate, p.group.kill} {
			select {
			case <-p.exited:
			case <-time.After(exitGrace):
				next()
			}
		}
		<-p.exited
		_ = p.output.Close()
	})
}
