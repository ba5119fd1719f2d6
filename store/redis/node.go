package redis

import (
	"context"
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
	"github.com/procura/procura/store/internal/remote"
)

var (
	//go:embed store.lua
	source string
	digest = redis.NewScript(source).Hash()
)

// A node is one master. Each has its own queue, so that in a Cluster a master
// that is down holds up only its own partitions.
type node struct {
	client  *redis.Client
	vouched bool
	// bySlot is set in a Cluster, where one script reaches only one partition.
	bySlot  bool
	queue   *batch.Queue
	encoder encoder
	checked atomic.Pointer[checked]
}

// A request is one run of the script. Its first key is a partition's fence.
type request struct {
	keys []string
	args []any
}

func (n *node) commit(calls []*batch.Call) error {
	groups := n.group(calls)
	requests := make([]request, len(groups))
	for i, group := range groups {
		requests[i] = n.encoder.encode(group)
	}
	replies, err := n.run(context.Background(), requests...)
	if err != nil {
		return err
	}
	for i, group := range groups {
		reply, err := replies[i].Slice()
		if err == nil {
			err = decode(group, reply)
		}
		if err != nil {
			for _, call := range group {
				call.Result, call.Err = store.Result{}, err
			}
		}
	}
	return nil
}

func (n *node) group(calls []*batch.Call) (groups [][]*batch.Call) {
	if !n.bySlot {
		return [][]*batch.Call{calls}
	}
	var place [store.Partitions]int
	for _, call := range calls {
		p := call.Tx.Partition
		if place[p] == 0 {
			groups = append(groups, nil)
			place[p] = len(groups)
		}
		groups[place[p]-1] = append(groups[place[p]-1], call)
	}
	return groups
}

// run sends the requests in one round trip. It fails as a whole if the server
// is unreachable or unfit; what the server says to one request is in its reply.
// A request is sent again only if the server has answered that it did not run.
func (n *node) run(ctx context.Context, requests ...request) ([]*redis.Cmd, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	replies := make([]*redis.Cmd, len(requests))
	last := n.checked.Load()
	for range 3 {
		if last == nil || time.Since(last.at) > recheckEvery {
			var err error
			if last, err = n.check(ctx); err != nil {
				return nil, err
			}
		}
		pipe := n.client.Pipeline()
		for i, request := range requests {
			if replies[i] == nil || needsCheck(replies[i].Err()) {
				replies[i] = pipe.Do(ctx, request.command(last.incarnation)...)
			}
		}
		_, err := pipe.Exec(ctx)
		if err != nil && !fromServer(err) {
			return nil, err
		}
		for _, reply := range replies {
			if needsCheck(reply.Err()) {
				last = nil
			}
		}
		if last != nil {
			break
		}
	}
	return replies, nil
}

func (r request) command(incarnation string) []any {
	command := append(make([]any, 0, 4+len(r.keys)+len(r.args)), "evalsha", digest, len(r.keys))
	for i := range r.keys {
		// Unlike a string, a pointer goes into an interface without an allocation.
		command = append(command, &r.keys[i])
	}
	return append(append(command, incarnation), r.args...)
}

func needsCheck(err error) bool {
	return redis.HasErrorPrefix(err, "UNCHECKED") || redis.HasErrorPrefix(err, "NOSCRIPT")
}
