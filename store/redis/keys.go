package redis

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/procura/procura/store"
)

const (
	versionKey = "procura:format"
	version    = "1"
)

// The names of one partition's Redis keys. Its number is their hash tag, which
// keeps them in one Cluster slot.
type names struct {
	// entries is put before each of the store's keys.
	entries string
	// index is a sorted set of the listed keys, and due of those that expire.
	index, due string
	// fence never exists. Naming it makes Redis Cluster refuse a script for
	// as long as the slot is moving, when half of the keys would look absent.
	fence string
}

var partitions = func() (all [store.Partitions]names) {
	for p := range all {
		tag := fmt.Sprintf("procura:{%d}", p)
		all[p] = names{entries: tag + ":", index: tag + "index", due: tag + "due", fence: tag + "fence"}
	}
	return all
}()

func checkFormat(ctx context.Context, client redis.UniversalClient) error {
	found, err := client.Get(ctx, versionKey).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return client.SetNX(ctx, versionKey, version, 0).Err()
	case err == nil && found != version:
		return fmt.Errorf("it has format %q and this release reads format %s: upgrade Procura", found, version)
	}
	return err
}
