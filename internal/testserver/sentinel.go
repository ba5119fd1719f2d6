package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
)

const masterName = "procura"

// A Sentinel is a Redis master and its replica, watched by one sentinel that
// promotes the replica about a second after the master stops answering.
type Sentinel struct {
	URL string
	// Servers holds the first master and then the first replica.
	Servers  []*Server
	Sentinel *Server
}

// RedisSentinel starts the three servers and waits until a failover is possible.
func RedisSentinel(t testing.TB) *Sentinel {
	t.Helper()
	master, replica := Redis(t), Redis(t)
	must.Succeed(t, replica.Do("REPLICAOF", "127.0.0.1", master.Port()).Err())
	must.Succeed(t, replica.Do("CONFIG", "REWRITE").Err())
	replica.awaitReply("master_link_status:up", "INFO", "replication")

	s := newServer(t)
	config := filepath.Join(s.Dir, "sentinel.conf")
	must.Succeed(t, os.WriteFile(config, fmt.Appendf(nil, `sentinel monitor %[1]s 127.0.0.1 %[2]s 1
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`, masterName, master.Port()), 0o600))
	s.URL, s.ready = "redis://"+s.Addr, "+monitor"
	s.command = []string{find(t, "redis-server"), config, "--sentinel", "--bind", "127.0.0.1", "--port", s.Port(), "--dir", s.Dir}
	s.Start()
	s.awaitReply("master-link-status ok", "SENTINEL", "REPLICAS", masterName)
	return &Sentinel{URL: "redis+sentinel://" + s.Addr + "?master=" + masterName, Servers: []*Server{master, replica}, Sentinel: s}
}

// Master returns the server that the sentinel now takes for the master, and the other.
func (s *Sentinel) Master() (master, replica *Server) {
	s.Sentinel.t.Helper()
	addr, err := s.Sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName).StringSlice()
	must.Succeed(s.Sentinel.t, err)
	if addr[1] == s.Servers[0].Port() {
		return s.Servers[0], s.Servers[1]
	}
	return s.Servers[1], s.Servers[0]
}

// awaitReply repeats a Redis command until its reply contains want.
func (s *Server) awaitReply(want string, args ...any) {
	s.t.Helper()
	Eventually(s.t, func() error {
		reply, err := s.Do(args...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("%v lacks %q: %v", args, want, reply)
		}
		return err
	})
}
