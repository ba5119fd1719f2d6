// Package redis is a store that many processes share, on Redis 7.0 or later:
// one server, Sentinel or Cluster. Start with [Open].
package redis

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
	"github.com/procura/procura/store/internal/remote"
)

// moveWait is how long a call waits for a Cluster slot that is moving.
const moveWait = time.Second

// A Store implements [store.Store].
type Store struct {
	name      string
	client    redis.UniversalClient
	cluster   *redis.ClusterClient // the same client, in a Cluster
	vouched   bool
	stopSweep func()

	mu    sync.Mutex
	nodes map[*redis.Client]*node // nil once closed
}

var _ store.Store = (*Store)(nil)

// Open connects to the servers that url names:
//
//	redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]
//	redis+cluster://[[USER]:PASSWORD@]HOST[:PORT],...
//	redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],...[/DB]?master=NAME
//
// With rediss in place of redis it uses TLS. docs/stores.md lists the
// parameters. A server whose settings let it lose writes is refused, now and
// whenever it is met later, with [store.ErrForgetful].
func Open(ctx context.Context, url string) (*Store, error) {
	target, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("redis store: %w", err)
	}
	s := &Store{
		name:    "redis store " + strings.Join(target.options.Addrs, ","),
		client:  redis.NewUniversalClient(&target.options),
		vouched: target.vouched,
		nodes:   make(map[*redis.Client]*node),
	}
	s.cluster, _ = s.client.(*redis.ClusterClient)
	s.stopSweep = remote.Sweep(s.sweep)
	if err := s.checkServers(ctx); err != nil {
		_ = s.Close()
		return nil, s.describe(err)
	}
	return s, nil
}

func (s *Store) checkServers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	for partition := range store.Partitions {
		n, err := s.node(ctx, partition)
		if err == nil && n.checked.Load() == nil {
			_, err = n.check(ctx)
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.send(ctx, 0, nil, "incarnation"); err != nil {
		return err
	}
	return checkFormat(ctx, s.client)
}

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, tx store.Tx) (result store.Result, err error) {
	err = s.route(ctx, tx.Partition, func(n *node) error {
		result, err = n.queue.Apply(ctx, tx)
		return err
	})
	return result, s.describe(err)
}

// send runs one job of the script on a partition.
func (s *Store) send(ctx context.Context, partition int, keys []string, args ...any) (reply *redis.Cmd, err error) {
	err = s.route(ctx, partition, func(n *node) error {
		replies, err := n.run(ctx, request{append([]string{partitions[partition].fence}, keys...), args})
		if err != nil {
			return err
		}
		reply = replies[0]
		return reply.Err()
	})
	return reply, err
}

// route calls use with the partition's master. It does not let the driver
// follow a Cluster's redirections, since that also repeats a command whose fate
// is unknown, and follows ASK to a node that has only some of the keys.
func (s *Store) route(ctx context.Context, partition int, use func(*node) error) error {
	if err := batch.CheckPartition(partition); err != nil {
		return err
	}
	for waited := time.Duration(0); ; waited += moveWait / 20 {
		n, err := s.node(ctx, partition)
		if err == nil {
			err = use(n)
		}
		if err == nil || s.cluster == nil || ctx.Err() != nil {
			return err
		}
		s.cluster.ReloadState(ctx)
		if !redirected(err) {
			return err
		}
		if waited >= moveWait {
			return fmt.Errorf("partition %d is moving to another node: %w", partition, err)
		}
		time.Sleep(moveWait / 20)
	}
}

// redirected reports whether a Cluster node declined a command without running it.
func redirected(err error) bool {
	return redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ") || redis.HasErrorPrefix(err, "TRYAGAIN ")
}

func (s *Store) node(ctx context.Context, partition int) (*node, error) {
	client, _ := s.client.(*redis.Client)
	if s.cluster != nil {
		var err error
		if client, err = s.cluster.MasterForKey(ctx, partitions[partition].fence); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes == nil {
		return nil, batch.ErrClosed
	}
	n := s.nodes[client]
	if n == nil {
		n = &node{client: client, vouched: s.vouched, bySlot: s.cluster != nil}
		n.queue = batch.NewQueue(n.commit, batch.AtServer)
		s.nodes[client] = n
	}
	return n, nil
}

func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.mu.Lock()
	nodes := s.nodes
	s.nodes = nil
	s.mu.Unlock()
	if nodes == nil {
		return nil
	}
	var closing sync.WaitGroup
	closing.Go(s.stopSweep)
	for _, n := range nodes {
		closing.Go(n.queue.Close)
	}
	closing.Wait()
	return s.client.Close()
}
