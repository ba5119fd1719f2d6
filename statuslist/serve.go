package statuslist

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/store"
)

const (
	tokenLifetime = time.Hour
	resignAfter   = time.Minute
)

// A signedList is a token as it is served.
type signedList struct {
	token, etag string
	revision    int64
	issuedAt    time.Time
	// ticket was drawn before the store was read.
	ticket uint64
}

type tokenSlot struct {
	latest atomic.Pointer[signedList]
	// signing is a lock that a request can give up waiting for.
	signing chan struct{}
}

// ServeHTTP serves the list that the last segment of the path names. Each
// request reads the list's revision from the store, so it sees every change
// that any publisher has acknowledged.
func (p *Publisher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "a status list can only be read", http.StatusMethodNotAllowed)
		return
	}
	signed, err := p.signedList(r.Context(), path.Base(r.URL.Path))
	switch {
	case err != nil:
		if r.Context().Err() == nil {
			p.options.Logger.Error("a status list could not be served", "error", err)
		}
		http.Error(w, "the status list is unavailable", http.StatusServiceUnavailable)
	case signed == nil:
		http.Error(w, "no such status list", http.StatusNotFound)
	default:
		// A cache may keep the token, but must ask before each use: any time it
		// took for itself would be added to the verifier's.
		header.Set("Cache-Control", "public, max-age=0, must-revalidate")
		header.Set("Content-Type", MediaType)
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("ETag", signed.etag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(signed.token))
	}
}

// signedList returns nil if there is no such list.
func (p *Publisher) signedList(ctx context.Context, id string) (*signedList, error) {
	arrived := p.ticket.Add(1)
	list, err := readList(ctx, p.options.Store, id)
	if list == nil {
		return nil, err
	}
	revision, _, err := list.read(ctx, 0, 0)
	if err != nil {
		return nil, err
	}
	found, ok := p.tokens.Load(list.id)
	if !ok {
		found, _ = p.tokens.LoadOrStore(list.id, &tokenSlot{signing: make(chan struct{}, 1)})
	}
	slot := found.(*tokenSlot)
	serves := func(s *signedList) bool {
		return s != nil && (s.ticket > arrived || s.revision == revision && p.options.Now().Sub(s.issuedAt).Abs() < resignAfter)
	}
	if latest := slot.latest.Load(); serves(latest) {
		return latest, nil
	}
	select {
	case slot.signing <- struct{}{}:
		defer func() { <-slot.signing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if latest := slot.latest.Load(); serves(latest) {
		return latest, nil
	}
	signed, err := p.sign(ctx, list)
	if err == nil {
		slot.latest.Store(signed)
	}
	return signed, err
}

func (p *Publisher) sign(ctx context.Context, list *storedList) (*signedList, error) {
	ticket, now := p.ticket.Add(1), p.options.Now()
	revision, chunks, err := list.read(ctx, 0, list.chunks())
	if err != nil {
		return nil, err
	}
	// A revision that a crash could take back must not be published: verifiers
	// that saw it would refuse the list from then on.
	durable := store.Tx{Partition: list.partition(), Checks: []store.Check{store.AtLeast(list.revisionKey(), revision)}}
	if result, err := list.store.Apply(ctx, durable); err != nil {
		return nil, err
	} else if !result.Applied {
		return nil, errDamaged
	}
	statuses, err := New(2, list.Size)
	if err != nil {
		return nil, err
	}
	for _, c := range chunks {
		for index := c.start; index < c.end && c.value != nil; index++ {
			if status := c.status(index); status != Valid {
				_ = statuses.Set(index, status)
			}
		}
	}
	token, err := Token{URI: list.URI, IssuedAt: now, Expires: now.Add(tokenLifetime), TTL: MaxAge, Revision: revision, List: statuses}.
		Sign(p.options.Key, p.options.Certificates...)
	if err != nil {
		return nil, err
	}
	return &signedList{token: token, etag: `"` + b64.Hash(token) + `"`, revision: revision, issuedAt: now, ticket: ticket}, nil
}
