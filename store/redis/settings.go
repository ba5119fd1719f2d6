package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/procura/procura/store"
)

// recheckEvery bounds how long a CONFIG SET on a running server goes unnoticed.
const recheckEvery = 5 * time.Second

// required is what keeps Redis from forgetting a write that it acknowledged.
var required = []struct{ name, value string }{
	{"appendonly", "yes"},
	{"appendfsync", "always"},
	{"no-appendfsync-on-rewrite", "no"},
	{"maxmemory-policy", "noeviction"},
}

// checked names an incarnation whose settings were in order. The script runs
// under no other, so a restarted or promoted server is checked before its first write.
type checked struct {
	incarnation string
	at          time.Time
}

// check reads the server's settings and loads the script. One pipeline is one
// connection, so all the answers come from the same server.
func (n *node) check(ctx context.Context) (*checked, error) {
	pipe := n.client.Pipeline()
	info := pipe.InfoMap(ctx)
	load := pipe.ScriptLoad(ctx, source)
	var config []*redis.MapStringStringCmd
	for _, setting := range required {
		config = append(config, pipe.ConfigGet(ctx, setting.name))
	}
	if _, err := pipe.Exec(ctx); err != nil && !fromServer(err) {
		return nil, err
	}
	if err := cmp.Or(info.Err(), load.Err()); err != nil {
		return nil, err
	}
	release := info.Item("Server", "redis_version")
	major, _, _ := strings.Cut(release, ".")
	if number, _ := strconv.Atoi(major); number < 7 {
		return nil, fmt.Errorf("the server is Redis %s, and Procura needs 7.0 or later", release)
	}
	if !n.bySlot && info.Item("Cluster", "cluster_enabled") == "1" {
		return nil, errors.New("the server is part of a Cluster: use redis+cluster://")
	}

	// INFO shows the eviction policy even where CONFIG is hidden.
	settings := map[string]string{"maxmemory-policy": info.Item("Memory", "maxmemory_policy")}
	for _, reply := range config {
		maps.Copy(settings, reply.Val())
	}
	if err := judge(settings, n.vouched); err != nil {
		n.checked.Store(nil)
		return nil, err
	}
	now := &checked{incarnation: info.Item("Replication", "master_replid"), at: time.Now()}
	n.checked.Store(now)
	return now, nil
}

func judge(settings map[string]string, vouched bool) error {
	var faults []string
	for _, setting := range required {
		switch found := settings[setting.name]; {
		case found == "" && !vouched:
			return fmt.Errorf("%w, for all that Procura can tell: CONFIG GET does not show %s. Allow that command or, "+
				"if the provider guarantees that no acknowledged write is lost, add durable=vouched to the URL",
				store.ErrForgetful, setting.name)
		case found != "" && found != setting.value:
			faults = append(faults, fmt.Sprintf("%[1]s is %[2]s (set \"%[1]s %[3]s\" in redis.conf)", setting.name, found, setting.value))
		}
	}
	if faults != nil {
		return fmt.Errorf("%w: %s", store.ErrForgetful, strings.Join(faults, ", "))
	}
	return nil
}

// fromServer reports whether err is the server's answer, not a failure to get one.
func fromServer(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
