//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/store"
)

var (
	faultsFlag = flag.Int("faults", 0, "faults per store in TestCampaign (default: each kind once)")
	seedFlag   = flag.Uint64("seed", 1, "seed of TestCampaign's orders and of the order of its faults")
)

// A campaign is gateways under load, and the ways in which their store can fail.
type campaign struct {
	*traffic
	t      *testing.T
	random *rand.Rand
	faults map[string]func()

	rebuilds int
	// slowest is the longest that service took to resume by itself.
	slowest time.Duration
}

// TestCampaign judges by what the bank executed: no cap exceeded, no intention
// run twice, every executed call in an audit log, and traffic resuming. It
// rebuilds the ledger only after faults that lose data.
func TestCampaign(t *testing.T) {
	for name, setUp := range map[string]func(*campaign){
		"embedded": (*campaign).onEmbedded,
		"redis":    (*campaign).onRedis,
		"sentinel": (*campaign).onSentinel,
		"cluster":  (*campaign).onCluster,
		"postgres": (*campaign).onPostgres,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &campaign{t: t, random: rand.New(rand.NewPCG(*seedFlag, 0))}
			c.faults = map[string]func(){"kill -9 a gateway": c.killGateway, "fill an audit disk": c.fillDisk}
			setUp(c)
			c.run()
		})
	}
}

func (c *campaign) run() {
	kinds, counts := slices.Sorted(maps.Keys(c.faults)), map[string]int{}
	for i := range max(*faultsFlag, len(kinds)) {
		if i%len(kinds) == 0 {
			c.random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		kind := kinds[i%len(kinds)]
		c.t.Logf("fault %d: %s", i+1, kind)
		c.faults[kind]()
		counts[kind]++
		over := time.Now()
		c.flows(c.t)
		c.slowest = max(c.slowest, time.Since(over))
		if broken := c.bank.broken(); broken != nil {
			c.t.Fatalf("with seed %d: %s", *seedFlag, strings.Join(broken, "; "))
		}
	}
	c.end()
	for _, n := range c.nodes {
		n.stop()
	}
	for _, violation := range append(c.bank.broken(), c.bank.unaudited(c.t, c.nodes)...) {
		c.t.Error(violation)
	}
	c.t.Logf("%v: %d payments executed of %d intended under %d roots; %d rebuilds; traffic resumed within %s",
		counts, c.bank.count(), len(c.intents), len(c.families), c.rebuilds, c.slowest.Round(100*time.Millisecond))
}

func (c *campaign) start(storeRef string, gateways int) {
	w, b := testworld.New(c.t), newBank(c.t)
	var nodes []*node
	for i := range gateways {
		nodes = append(nodes, newNode(c.t, w, storeRef, b.URL, ""))
		if i == 0 && gateways > 1 {
			nodes[0].run(0, "ledger", "init")
		}
		nodes[i].start()
	}
	c.traffic = startTraffic(c.t, w, b, nodes, *seedFlag)
	c.flows(c.t)
}

func (c *campaign) anyNode() *node { return c.nodes[c.random.IntN(len(c.nodes))] }

// linger lets the load meet a fault, for a time that varies.
func (c *campaign) linger() { time.Sleep(time.Duration(100+c.random.IntN(400)) * time.Millisecond) }

func (c *campaign) killGateway() {
	n := c.anyNode()
	c.linger()
	n.kill()
	c.linger()
	testserver.Eventually(c.t, n.tryStart)
}

// fillDisk makes every write to a file fail in one gateway.
func (c *campaign) fillDisk() {
	n := c.anyNode()
	limit := func(bytes uint64) {
		must.Succeed(c.t, unix.Prlimit(n.server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(1)
	c.awaitUnready(n, "")
	c.linger()
	limit(unix.RLIM_INFINITY)
}

func (c *campaign) awaitUnready(n *node, cause string) {
	testserver.Eventually(c.t, func() error {
		if a := n.api(http.MethodGet, "/readyz", ""); a.status != http.StatusServiceUnavailable || !strings.Contains(a.body, cause) {
			return fmt.Errorf("/readyz does not say %q: %+v", cause, a)
		}
		return nil
	})
}

// rebuild does what the manual tells an operator to do once the gateways say so.
func (c *campaign) rebuild() {
	for _, n := range c.nodes {
		if n.server != nil {
			c.awaitUnready(n, "procura ledger recover")
		}
	}
	c.linger()
	args := []string{"ledger", "recover"}
	for _, n := range c.nodes {
		if n.server != nil && c.random.IntN(2) == 0 {
			n.kill()
		} else if n.server != nil {
			n.stop()
		}
		args = append(args, n.path("audit"), "--key", n.path("audit.pem"))
	}
	c.nodes[0].run(0, args...)
	c.rebuilds++
	for _, n := range c.nodes {
		n.start()
	}
}

func (c *campaign) copyDir(from, to string) {
	must.Succeed(c.t, os.RemoveAll(to))
	if output, err := exec.Command("cp", "-a", from, to).CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, output)
	}
}

func (c *campaign) onEmbedded() {
	c.start("data", 1)
	n, backup := c.nodes[0], c.t.TempDir()+"/backup"
	refusesToStart := func() {
		if err := n.tryStart(); err == nil || !strings.Contains(err.Error(), "procura ledger recover") {
			c.t.Fatalf("the gateway started on a ledger that lost data: %v", err)
		}
		c.rebuild()
	}
	c.faults["kill -9 a gateway thrice"] = func() {
		for range 3 {
			c.killGateway()
		}
	}
	c.faults["delete the ledger"] = func() {
		n.kill()
		must.Succeed(c.t, os.RemoveAll(n.path("data")))
		refusesToStart()
	}
	c.faults["restore a backup"] = func() {
		n.kill()
		c.copyDir(n.path("data"), backup)
		n.start()
		c.flows(c.t)
		n.kill()
		c.copyDir(backup, n.path("data"))
		refusesToStart()
	}
}

func (c *campaign) onRedis() {
	server := testserver.Redis(c.t)
	c.onServer(server)
	c.faults["FLUSHALL"] = func() {
		must.Succeed(c.t, server.Do("FLUSHALL").Err())
		c.rebuild()
	}
}

func (c *campaign) onPostgres() {
	server := testserver.Postgres(c.t)
	c.onServer(server)
	c.faults["TRUNCATE"] = func() {
		server.SQL("TRUNCATE procura_entries")
		c.rebuild()
	}
}

func (c *campaign) onServer(server *testserver.Server) {
	network, backup := testserver.NewProxy(c.t, server), c.t.TempDir()+"/backup"
	c.start(network.URL, 3)
	c.faults["kill -9 the store"] = func() {
		server.Kill()
		c.linger()
		server.Start()
	}
	c.faults["kill -9 the store and a gateway"] = func() {
		n := c.anyNode()
		server.Kill()
		n.kill()
		server.Start()
		c.linger()
		testserver.Eventually(c.t, n.tryStart)
	}
	c.faults["drop the store's replies"] = func() {
		network.Set(testserver.CutReplies)
		c.linger()
		network.Set(testserver.None)
	}
	c.faults["restore a backup"] = func() {
		server.Kill()
		c.copyDir(server.Dir, backup)
		server.Start()
		c.flows(c.t)
		server.Kill()
		c.copyDir(backup, server.Dir)
		server.Start()
		c.rebuild()
	}
}

func (c *campaign) onSentinel() {
	sentinel := testserver.RedisSentinel(c.t)
	// A busy machine must not cause a failover of its own.
	patience := func(milliseconds int) {
		must.Succeed(c.t, sentinel.Sentinel.Do("SENTINEL", "SET", "procura", "down-after-milliseconds", milliseconds).Err())
	}
	patience(60_000)
	c.start(sentinel.URL, 3)
	c.faults["fail over to a stale replica"] = func() {
		master, replica := sentinel.Master()
		// A wrong password keeps the replica from following its master again.
		must.Succeed(c.t, replica.Do("CONFIG", "SET", "masterauth", "wrong").Err())
		must.Succeed(c.t, replica.Do("CLIENT", "KILL", "TYPE", "master").Err())
		c.flows(c.t)
		master.Kill()
		patience(2000)
		must.Succeed(c.t, replica.Do("CONFIG", "SET", "masterauth", "").Err())
		testserver.Eventually(c.t, func() error {
			if promoted, _ := sentinel.Master(); promoted != replica {
				return fmt.Errorf("%s is not promoted", replica.Addr)
			}
			return nil
		})
		patience(60_000)
		master.Start("--replicaof", "127.0.0.1", replica.Port())
		c.rebuild()
		testserver.Eventually(c.t, func() error {
			if info := fmt.Sprint(master.Do("INFO", "replication").Val()); !strings.Contains(info, "master_link_status:up") {
				return fmt.Errorf("the old master is not in step yet: %s", info)
			}
			if info := fmt.Sprint(sentinel.Sentinel.Do("SENTINEL", "REPLICAS", "procura").Val()); !strings.Contains(info, "master-link-status ok") {
				return fmt.Errorf("the old master is no replica yet: %s", info)
			}
			return nil
		})
	}
}

func (c *campaign) onCluster() {
	cluster := testserver.RedisCluster(c.t)
	c.start(cluster.URL, 3)
	anyServer := func() *testserver.Server { return cluster.Servers[c.random.IntN(len(cluster.Servers))] }
	c.faults["move a slot"] = func() {
		c.mu.Lock()
		busy := c.families[len(c.families)-1][0].Mandate.Hash
		c.mu.Unlock()
		cluster.MovePartition(store.PartitionOf(busy), c.linger)
	}
	c.faults["kill -9 a node"] = func() {
		server := anyServer()
		server.Kill()
		c.linger()
		server.Start()
		// Traffic to the other nodes never stopped, so it proves nothing here.
		for _, n := range c.nodes {
			testserver.Eventually(c.t, func() error { return n.revokeEverywhere() })
		}
	}
	c.faults["FLUSHALL on a node"] = func() {
		must.Succeed(c.t, anyServer().Do("FLUSHALL").Err())
		c.rebuild()
	}
}

// revokeEverywhere makes a write that needs every partition.
func (n *node) revokeEverywhere() error {
	if a := n.api(http.MethodPost, "/v1/revocations", `{"agent_jkt":"`+strings.Repeat("A", 43)+`"}`); a.status != http.StatusNoContent {
		return fmt.Errorf("%+v", a)
	}
	return nil
}
