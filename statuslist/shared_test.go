package statuslist_test

import (
	"sync"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/postgres"
	"github.com/procura/procura/store/redis"
)

// Signing the largest list reads its 4,096 chunks at once, which each server must allow.
func TestLargestListOnSharedStores(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (store.Store, error){
		"redis":    func(t *testing.T) (store.Store, error) { return redis.Open(t.Context(), testserver.Redis(t).URL) },
		"postgres": func(t *testing.T) (store.Store, error) { return postgres.Open(t.Context(), testserver.Postgres(t).URL) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			options := statuslist.PublisherOptions{Store: must.Get(open(t)), BaseURL: origin, Key: newKey(), Size: 1 << 20}
			defer options.Store.Close()
			writer, server := must.Get(statuslist.NewPublisher(options)), must.Get(statuslist.NewPublisher(options))
			refs := make([]statuslist.Ref, 8)
			var group sync.WaitGroup
			for i := range refs {
				group.Go(func() { refs[i] = must.Get(writer.Allocate(ctx)) })
			}
			group.Wait()
			client, authority := newClient(t, server, statuslist.ClientOptions{}), authorityOf(options)
			for _, ref := range refs {
				if ref.URI != refs[0].URI {
					t.Error("racing first allocations ended on different lists")
				}
				expect(t, client.Check(ctx, authority, ref, 0), nil)
				expect(t, writer.Revoke(ctx, ref), nil)
				expect(t, client.Check(ctx, authority, ref, 0), statuslist.ErrRevoked)
			}
		})
	}
}
