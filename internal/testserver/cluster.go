package testserver

import (
	"fmt"
	"slices"
	"testing"

	"github.com/procura/procura/internal/must"
)

const slots = 16384

// A Cluster is a Redis Cluster of three masters without replicas.
type Cluster struct {
	URL     string
	Servers []*Server

	t     testing.TB
	moved map[int]*Server
}

// RedisCluster starts the servers and waits until each serves its third of the slots.
func RedisCluster(t testing.TB) *Cluster {
	t.Helper()
	const size = 3
	c := &Cluster{t: t, moved: make(map[int]*Server), URL: "redis+cluster://"}
	for i := range size {
		bus := freePort(t)
		s := Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "5000")
		must.Succeed(t, s.Do("CLUSTER", "ADDSLOTSRANGE", (i*slots+size-1)/size, ((i+1)*slots-1)/size).Err())
		must.Succeed(t, s.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		for _, earlier := range c.Servers {
			must.Succeed(t, earlier.Do("CLUSTER", "MEET", "127.0.0.1", s.Port(), bus).Err())
		}
		if i > 0 {
			c.URL += ","
		}
		c.URL, c.Servers = c.URL+s.Addr, append(c.Servers, s)
	}
	for _, s := range c.Servers {
		s.awaitReply("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// MovePartition moves the slot of a store's partition to the next server, a few
// keys at a time as redis-cli does. It calls midway, if not nil, when only some have moved.
func (c *Cluster) MovePartition(partition int, midway func()) {
	t := c.t
	t.Helper()
	slot, err := c.Servers[0].Do("CLUSTER", "KEYSLOT", fmt.Sprintf("{%d}", partition)).Int()
	must.Succeed(t, err)
	from := c.moved[slot]
	if from == nil {
		from = c.Servers[slot*len(c.Servers)/slots]
	}
	next := slices.Index(c.Servers, from) + 1
	to := c.Servers[next%len(c.Servers)]
	fromID, toID := from.Do("CLUSTER", "MYID").Val(), to.Do("CLUSTER", "MYID").Val()

	must.Succeed(t, to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", fromID).Err())
	must.Succeed(t, from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", toID).Err())
	for count := 2; ; count = 100 {
		keys, err := from.Do("CLUSTER", "GETKEYSINSLOT", slot, count).Slice()
		must.Succeed(t, err)
		if len(keys) == 0 {
			break
		}
		must.Succeed(t, from.Do(append([]any{"MIGRATE", "127.0.0.1", to.Port(), "", 0, patience.Milliseconds(), "KEYS"}, keys...)...).Err())
		if midway != nil {
			midway()
			midway = nil
		}
	}
	for _, s := range append([]*Server{to, from}, c.Servers...) {
		must.Succeed(t, s.Do("CLUSTER", "SETSLOT", slot, "NODE", toID).Err())
	}
	c.moved[slot] = to
}
