//go:build unix

package mcp

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

const hasGroups = true

// watchdog waits for the end of a pipe that only the gateway holds, and then
// kills its own process group. The kernel closes that pipe however the gateway
// dies. A parent-death signal would reach the server but not its children.
const watchdog = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

// A group is a process group that cannot outlive the gateway.
type group struct {
	mu sync.Mutex
	// leader is nil once it is reaped, after which its id may be another's.
	leader   *exec.Cmd
	lifeline *os.File
	server   *os.Process
}

func startInGroup(cmd *exec.Cmd) (*group, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	leader := exec.Command("/bin/sh", "-c", watchdog)
	leader.Stdin, leader.Env, leader.SysProcAttr = theirs, []string{}, &syscall.SysProcAttr{Setpgid: true}
	if err := leader.Start(); err != nil {
		_ = ours.Close()
		return nil, fmt.Errorf("a server on stdio needs /bin/sh to watch over it: %w", err)
	}
	g := &group{leader: leader, lifeline: ours}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	g.server = cmd.Process
	return g, nil
}

func (g *group) terminate() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leader != nil {
		_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGTERM)
	}
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leader == nil {
		return
	}
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	if g.server != nil {
		// It may have moved to a group of its own.
		_ = g.server.Kill()
	}
	_ = g.lifeline.Close()
	_ = g.leader.Wait()
	g.leader = nil
}
