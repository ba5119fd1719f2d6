package statuslist_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/store/storetest"
)

func newStore(t testing.TB) store.Store {
	s := must.Get(embedded.InMemory(embedded.Options{}))
	t.Cleanup(func() { s.Close() })
	return s
}

func publisherOptions(t testing.TB) statuslist.PublisherOptions {
	return statuslist.PublisherOptions{Store: newStore(t), BaseURL: origin + "/status/", Key: newKey()}
}

func get(handler http.Handler, method, uri string, header ...string) *httptest.ResponseRecorder {
	request, recorder := httptest.NewRequest(method, uri, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	handler.ServeHTTP(recorder, request)
	return recorder
}

func authorityOf(options statuslist.PublisherOptions) *keyAuthority {
	return &keyAuthority{origin, options.Key.Public().(*ecdsa.PublicKey)}
}

func TestChangesShowAtOnceAtAnotherInstance(t *testing.T) {
	ctx, options := t.Context(), publisherOptions(t)
	// Every token has the same iat, so only the revision can order them.
	now := time.Now()
	options.Now = func() time.Time { return now }
	writer, server := must.Get(statuslist.NewPublisher(options)), must.Get(statuslist.NewPublisher(options))
	client, authority := newClient(t, server, statuslist.ClientOptions{}), authorityOf(options)
	ref, neighbour := must.Get(writer.Allocate(ctx)), must.Get(writer.Allocate(ctx))
	expect(t, client.Check(ctx, authority, ref, 0), nil)

	for _, step := range []struct {
		change func(context.Context, statuslist.Ref) error
		err    error
		status statuslist.Status
	}{
		{writer.Reinstate, nil, statuslist.Valid},
		{writer.Suspend, nil, statuslist.Suspended},
		{writer.Suspend, nil, statuslist.Suspended},
		{writer.Reinstate, nil, statuslist.Valid},
		{writer.Suspend, nil, statuslist.Suspended},
		{writer.Revoke, nil, statuslist.Revoked},
		{writer.Revoke, nil, statuslist.Revoked},
		{writer.Suspend, statuslist.ErrFinal, statuslist.Revoked},
		{writer.Reinstate, statuslist.ErrFinal, statuslist.Revoked},
	} {
		expect(t, step.change(ctx, ref), step.err)
		if got := must.Get(server.Status(ctx, ref)); got != step.status {
			t.Fatalf("the entry is %v, want %v", got, step.status)
		}
		var want error
		if step.status != statuslist.Valid {
			want = statuslist.ErrRevoked
		}
		expect(t, client.Check(ctx, authority, ref, 0), want)
		expect(t, client.Check(ctx, authority, neighbour, 0), nil)
	}
}

func TestRacingAllocationsAreUniqueAndFillEachList(t *testing.T) {
	const size, lists, workers = 300, 4, 20
	options := publisherOptions(t)
	options.Size = size
	refs := make(chan statuslist.Ref, size*lists)
	var group sync.WaitGroup
	for range workers {
		publisher := must.Get(statuslist.NewPublisher(options))
		group.Go(func() {
			for range size * lists / workers {
				refs <- must.Get(publisher.Allocate(t.Context()))
			}
		})
	}
	group.Wait()
	close(refs)
	indexes := map[string][]int64{}
	for ref := range refs {
		indexes[ref.URI] = append(indexes[ref.URI], ref.Index)
	}
	if len(indexes) != lists {
		t.Fatalf("%d lists, want %d", len(indexes), lists)
	}
	for _, given := range indexes {
		slices.Sort(given)
		if len(slices.Compact(given)) != size || given[0] != 0 || given[size-1] != size-1 {
			t.Errorf("a list gave out %v", given)
		}
	}
}

func TestIndexesAreSpreadOverTheList(t *testing.T) {
	publisher := must.Get(statuslist.NewPublisher(publisherOptions(t)))
	var indexes []int64
	for range 64 {
		indexes = append(indexes, must.Get(publisher.Allocate(t.Context())).Index)
	}
	if slices.IsSorted(indexes) || slices.Max(indexes)-slices.Min(indexes) < 8192 {
		t.Errorf("indexes are not random: %v", indexes)
	}
}

func TestRacingChangesInOneChunkAreAllKept(t *testing.T) {
	ctx, options := t.Context(), publisherOptions(t)
	options.Size = 32
	publisher := must.Get(statuslist.NewPublisher(options))
	var refs []statuslist.Ref
	var group sync.WaitGroup
	for range options.Size {
		ref := must.Get(publisher.Allocate(ctx))
		refs = append(refs, ref)
		client := newClient(t, publisher, statuslist.ClientOptions{})
		group.Go(func() { _ = publisher.Suspend(ctx, ref); _ = publisher.Reinstate(ctx, ref) })
		group.Go(func() {
			if err := publisher.Revoke(ctx, ref); err != nil {
				t.Error(err)
			}
			if err := client.Check(ctx, authorityOf(options), ref, 0); !errors.Is(err, statuslist.ErrRevoked) {
				t.Errorf("just after revoking: %v", err)
			}
		})
	}
	group.Wait()
	for _, ref := range refs {
		if status := must.Get(publisher.Status(ctx, ref)); status != statuslist.Revoked {
			t.Errorf("a revoked entry is %v", status)
		}
	}
}

func TestUnknownEntries(t *testing.T) {
	publisher := must.Get(statuslist.NewPublisher(publisherOptions(t)))
	ref := must.Get(publisher.Allocate(t.Context()))
	for _, unknown := range []statuslist.Ref{
		{},
		{URI: ref.URI, Index: ref.Index ^ 1},
		{URI: ref.URI, Index: -1},
		{URI: ref.URI, Index: 16384},
		{URI: "https://other.example/" + path.Base(ref.URI), Index: ref.Index},
		{URI: origin + "/status/current", Index: ref.Index},
	} {
		expect(t, publisher.Revoke(t.Context(), unknown), statuslist.ErrUnknownEntry)
		expect(t, publisher.Reinstate(t.Context(), unknown), statuslist.ErrUnknownEntry)
	}
}

func TestBrokenAuditDelaysOnlyReinstating(t *testing.T) {
	ctx, options := t.Context(), publisherOptions(t)
	var recorded []statuslist.Status
	broken := errors.New("disk full")
	options.Audit = func(_ context.Context, _ statuslist.Ref, status statuslist.Status) error {
		if broken == nil {
			recorded = append(recorded, status)
		}
		return broken
	}
	publisher := must.Get(statuslist.NewPublisher(options))
	ref := must.Get(publisher.Allocate(ctx))
	expect(t, publisher.Suspend(ctx, ref), statuslist.ErrNotAudited)
	expect(t, publisher.Reinstate(ctx, ref), statuslist.ErrNotAudited)
	if status := must.Get(publisher.Status(ctx, ref)); status != statuslist.Suspended {
		t.Fatalf("the entry is %v", status)
	}
	expect(t, publisher.Revoke(ctx, ref), statuslist.ErrNotAudited)
	broken = nil
	expect(t, publisher.Reinstate(ctx, ref), statuslist.ErrFinal)
	expect(t, publisher.Revoke(ctx, ref), nil)
	if !slices.Equal(recorded, []statuslist.Status{statuslist.Revoked}) {
		t.Errorf("recorded %v, want only the repeated revocation", recorded)
	}
}

func TestWriteInDoubtIsNeitherAcknowledgedNorPublished(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Lost, storetest.Unacknowledged} {
		ctx, options := t.Context(), publisherOptions(t)
		s := &storetest.Faulty{Store: options.Store}
		options.Store = s
		publisher := must.Get(statuslist.NewPublisher(options))
		ref := must.Get(publisher.Allocate(ctx))
		s.FailWhen(func(store.Tx) storetest.Fault { return fault })
		_, err := publisher.Allocate(ctx)
		expect(t, err, storetest.ErrInjected)
		// The second attempt may read its own write, which is still not known to be durable.
		expect(t, publisher.Revoke(ctx, ref), storetest.ErrInjected)
		expect(t, publisher.Revoke(ctx, ref), storetest.ErrInjected)
		if code := get(publisher, http.MethodGet, ref.URI).Code; code != http.StatusServiceUnavailable {
			t.Errorf("served with %d", code)
		}
		s.FailWhen(nil)
		expect(t, publisher.Revoke(ctx, ref), nil)
		expect(t, newClient(t, publisher, statuslist.ClientOptions{}).Check(ctx, authorityOf(options), ref, 0), statuslist.ErrRevoked)
	}
}

func TestRevocationOutlivesTheProcess(t *testing.T) {
	ctx, dir, options := t.Context(), t.TempDir(), publisherOptions(t)
	options.Store = must.Get(embedded.Open(dir, embedded.Options{}))
	publisher := must.Get(statuslist.NewPublisher(options))
	ref := must.Get(publisher.Allocate(ctx))
	expect(t, publisher.Revoke(ctx, ref), nil)
	expect(t, options.Store.Close(), nil)

	options.Store = must.Get(embedded.Open(dir, embedded.Options{}))
	defer options.Store.Close()
	client := newClient(t, must.Get(statuslist.NewPublisher(options)), statuslist.ClientOptions{})
	expect(t, client.Check(ctx, authorityOf(options), ref, 0), statuslist.ErrRevoked)
}

func TestWipedStoreNeverServesAnOldURI(t *testing.T) {
	ctx, options := t.Context(), publisherOptions(t)
	old := must.Get(must.Get(statuslist.NewPublisher(options)).Allocate(ctx))
	options.Store = newStore(t)
	publisher := must.Get(statuslist.NewPublisher(options))
	if must.Get(publisher.Allocate(ctx)).URI == old.URI {
		t.Fatal("the URI was used again")
	}
	expect(t, newClient(t, publisher, statuslist.ClientOptions{}).Check(ctx, authorityOf(options), old, 0), statuslist.ErrUnavailable)
}

func TestNewBaseURLKeepsOldLists(t *testing.T) {
	ctx, options := t.Context(), publisherOptions(t)
	old := must.Get(must.Get(statuslist.NewPublisher(options)).Allocate(ctx))
	options.BaseURL = "https://new.example/status"
	publisher := must.Get(statuslist.NewPublisher(options))
	if ref := must.Get(publisher.Allocate(ctx)); !strings.HasPrefix(ref.URI, "https://new.example/status/") {
		t.Errorf("a new entry is at %s", ref.URI)
	}
	expect(t, publisher.Revoke(ctx, old), nil)
	expect(t, newClient(t, publisher, statuslist.ClientOptions{}).Check(ctx, authorityOf(options), old, 0), statuslist.ErrRevoked)
}

func TestDamagedOrNewerListIsNotServed(t *testing.T) {
	for name, c := range map[string]struct{ suffix, value, want string }{
		"newer":    {"", `{"version":2}`, "newer release"},
		"header":   {"", `{`, "damaged"},
		"revision": {"/rev", "x", "damaged"},
		"chunk":    {"/0", "short", "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			options := publisherOptions(t)
			options.Size = 8
			publisher := must.Get(statuslist.NewPublisher(options))
			ref := must.Get(publisher.Allocate(t.Context()))
			id := path.Base(ref.URI)
			must.Get(options.Store.Apply(t.Context(), store.Tx{Partition: store.PartitionOf(id), Writes: []store.Write{
				store.Put("status/"+id+c.suffix, []byte(c.value), store.Never),
			}}))
			if err := publisher.Revoke(t.Context(), ref); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
			if code := get(publisher, http.MethodGet, ref.URI).Code; code != http.StatusServiceUnavailable {
				t.Errorf("served with %d", code)
			}
		})
	}
}

type countingKey struct {
	crypto.Signer
	signatures atomic.Int64
}

func (k *countingKey) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	k.signatures.Add(1)
	return k.Signer.Sign(random, digest, options)
}

func TestServing(t *testing.T) {
	options, key, now := publisherOptions(t), &countingKey{Signer: newKey()}, time.Now()
	options.Key, options.Now = key, func() time.Time { return now }
	publisher := must.Get(statuslist.NewPublisher(options))
	ref := must.Get(publisher.Allocate(t.Context()))
	signaturesAfterCrowd := func(want int64) {
		t.Helper()
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() { get(publisher, http.MethodGet, ref.URI, "Cache-Control", "max-age=0") })
		}
		group.Wait()
		if got := key.signatures.Load(); got != want {
			t.Errorf("%d signatures, want %d", got, want)
		}
	}
	signaturesAfterCrowd(1)
	header := get(publisher, http.MethodGet, ref.URI).Header()
	if header.Get("Content-Type") != "application/statuslist+jwt" || header.Get("Cache-Control") != "public, max-age=0, must-revalidate" {
		t.Errorf("headers: %v", header)
	}
	for want, response := range map[int]*httptest.ResponseRecorder{
		http.StatusOK:               get(publisher, http.MethodHead, ref.URI),
		http.StatusNotModified:      get(publisher, http.MethodGet, ref.URI, "If-None-Match", header.Get("ETag")),
		http.StatusNotFound:         get(publisher, http.MethodGet, origin+"/status/%00"),
		http.StatusMethodNotAllowed: get(publisher, http.MethodPost, ref.URI),
	} {
		if response.Code != want {
			t.Errorf("got %d, want %d", response.Code, want)
		}
	}
	must.Get(publisher.Allocate(t.Context()))
	signaturesAfterCrowd(1)
	expect(t, publisher.Revoke(t.Context(), ref), nil)
	signaturesAfterCrowd(2)
	if code := get(publisher, http.MethodGet, ref.URI, "If-None-Match", header.Get("ETag")).Code; code != http.StatusOK {
		t.Errorf("the old ETag still gives %d", code)
	}
	now = now.Add(time.Minute)
	signaturesAfterCrowd(3)
}

func TestBadPublisherOptions(t *testing.T) {
	good := publisherOptions(t)
	for want, change := range map[string]func(*statuslist.PublisherOptions){
		"a store": func(o *statuslist.PublisherOptions) { o.Store = nil },
		"P-256": func(o *statuslist.PublisherOptions) {
			o.Key = must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
		},
		"https":   func(o *statuslist.PublisherOptions) { o.BaseURL = "http://status.example" },
		"query":   func(o *statuslist.PublisherOptions) { o.BaseURL = origin + "?list=" },
		"entries": func(o *statuslist.PublisherOptions) { o.Size = 1<<20 + 1 },
	} {
		options := good
		change(&options)
		if _, err := statuslist.NewPublisher(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a complaint about %s", err, want)
		}
	}
}
