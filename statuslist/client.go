package statuslist

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/internal/jws"
)

// MaxAge is the longest that a list is used, whatever the caller or the list allows.
const MaxAge = time.Minute

// An Authority says where lists may come from and who may sign them. Package
// verifier/trust has the implementations. It is part of the cache key, so it
// must be comparable, and a list accepted by one is never used for another.
type Authority interface {
	// AllowsOrigin is asked before any request, and always answers the same.
	AllowsOrigin(origin string) bool
	// VerifyList checks the signature of a list from origin. Its errors, and
	// those of the Recheck, match [ErrUntrusted] or [ErrUnavailable].
	VerifyList(origin string, token *jws.Token, now time.Time) (Recheck, error)
}

// A Recheck is run at each use of a list, to confirm that its signer is still
// trusted. It is nil if that cannot change.
type Recheck func(ctx context.Context, now time.Time) error

// ClientOptions are all optional.
type ClientOptions struct {
	// Client lends its transport. Redirects are never followed.
	Client *http.Client
	Now    func() time.Time
	// Logger hears of each failed fetch.
	Logger *slog.Logger
	// CacheBytes bounds the memory that lists take. The default is 64 MiB.
	CacheBytes int
}

// A Client fetches and caches status lists. It is safe for concurrent use.
type Client struct {
	options ClientOptions
	// life bounds every fetch, so that none depends on the caller who began it.
	life    context.Context
	end     context.CancelFunc
	fetches sync.WaitGroup

	mu      sync.Mutex
	cache   cache
	outages map[string]*rate.Limiter // by origin
}

// NewClient returns a client with an empty cache.
func NewClient(options ClientOptions) *Client {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	c := &Client{options: options, outages: map[string]*rate.Limiter{}}
	c.cache.limit = cmp.Or(options.CacheBytes, 64<<20)
	c.cache.entries = map[cacheKey]*entry{}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Close ends the fetches under way. Later ones fail.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.fetches.Wait()
}

// Check returns nil if ref's entry is valid in a list whose fetch began less
// than maxAge before this call. With a maxAge of 0 it always fetches.
func (c *Client) Check(ctx context.Context, authority Authority, ref Ref, maxAge time.Duration) error {
	now := c.options.Now()
	held, err := c.obtain(ctx, cacheKey{authority, ref.URI}, now, maxAge)
	if err != nil {
		// Revocation is final, so a list of any age proves it.
		if held != nil {
			if status, _ := held.List.Get(ref.Index); status == Revoked {
				return held.refusal(status)
			}
		}
		return err
	}
	if held.recheck != nil {
		if err := held.recheck(ctx, now); err != nil {
			return err
		}
	}
	status, err := held.List.Get(ref.Index)
	if err != nil {
		return fmt.Errorf("%w: from %s: %w", ErrUntrusted, held.origin, err)
	}
	if status != Valid {
		return held.refusal(status)
	}
	return nil
}

// obtain returns a list that is fresh enough for a call that arrived at now.
// With an error it returns the last list it had, if any.
func (c *Client) obtain(ctx context.Context, key cacheKey, now time.Time, maxAge time.Duration) (*snapshot, error) {
	for waited := false; ; waited = true {
		c.mu.Lock()
		e, err := c.entry(key)
		if err != nil {
			c.mu.Unlock()
			return nil, err
		}
		e.used = now
		held := e.held
		if held != nil {
			if age, limit := now.Sub(held.began), min(maxAge, held.lifetime); limit > 0 && age < limit && age > -clockSkew {
				if age > limit/2 {
					// Refresh while the list still serves, so that steady traffic never waits.
					_, _ = c.join(e, now)
				}
				c.mu.Unlock()
				return held, nil
			}
		}
		earlier := e.flight
		f, err := c.join(e, now)
		c.mu.Unlock()
		if err != nil {
			return held, err
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return held, fmt.Errorf("%w: from %s: %w", ErrUnavailable, e.origin, ctx.Err())
		}
		if f.err != nil {
			return held, f.err
		}
		// A fetch that was already under way may have begun too long ago. The
		// next one cannot have.
		if waited || f != earlier || (maxAge > 0 && now.Sub(f.began) < min(maxAge, f.got.lifetime)) {
			return f.got, nil
		}
	}
}

// entry finds or adds the cache's entry for key. The caller holds c.mu.
func (c *Client) entry(key cacheKey) (*entry, error) {
	if e := c.cache.get(key); e != nil {
		return e, nil
	}
	origin, err := Origin(key.uri)
	if err != nil {
		return nil, fmt.Errorf("%w: its URI: %w", ErrUntrusted, err)
	}
	if !key.authority.AllowsOrigin(origin) {
		return nil, ErrOrigin
	}
	return c.cache.add(key, origin), nil
}

// OldestAge returns the age of the oldest list that was asked for in the last
// minute, or 0 if there is none.
func (c *Client) OldestAge() time.Duration {
	now := c.options.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	var oldest time.Duration
	for e := range c.cache.usedSince(now.Add(-time.Minute)) {
		if e.held != nil {
			oldest = max(oldest, now.Sub(e.held.began))
		}
	}
	return oldest
}
