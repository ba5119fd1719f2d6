package statuslist

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/internal/fetch"
	"github.com/procura/procura/internal/jws"
)

const (
	fetchTimeout  = 5 * time.Second
	maxTokenBytes = 1_000_000

	// A list that failed is left alone for a pause that doubles between these.
	firstPause = 100 * time.Millisecond
	lastPause  = 2 * time.Second

	// An origin that is down gets this many requests for lists never seen, and
	// then outageRate a second, however many URIs callers name.
	outageBurst = 16
	outageRate  = 2
)

// A flight is one fetch, shared by all who need it. Its result is set before
// done is closed.
type flight struct {
	began time.Time
	done  chan struct{}
	got   *snapshot
	err   error
}

// join returns the fetch under way for e, beginning one unless the list or its
// origin has just failed. The caller holds c.mu.
func (c *Client) join(e *entry, now time.Time) (*flight, error) {
	if e.flight != nil {
		return e.flight, nil
	}
	// A longer wait than any pause means that the clock was set back.
	if wait := e.retryAt.Sub(now); wait > 0 && wait <= lastPause+2*fetchTimeout {
		return nil, e.failure
	}
	if c.life.Err() != nil {
		return nil, fmt.Errorf("%w: the client is closed", ErrUnavailable)
	}
	if outage := c.outages[e.origin]; outage != nil && e.held == nil && !outage.AllowN(now, 1) {
		return nil, fmt.Errorf("%w: %s keeps failing", ErrUnavailable, e.origin)
	}
	f, earlier := &flight{began: c.options.Now(), done: make(chan struct{})}, e.held
	e.flight = f
	c.fetches.Go(func() {
		defer close(f.done)
		body, err := c.download(e.key.uri)
		down := isOutage(err)
		if err != nil {
			f.err = fmt.Errorf("%w: from %s: %w", ErrUnavailable, e.origin, err)
		} else {
			f.got, f.err = c.accept(e, body, f.began, earlier)
		}
		if f.err != nil && c.life.Err() == nil {
			c.options.Logger.Warn("a status list could not be loaded", "error", f.err)
		}
		c.land(e, f, down)
	})
	return f, nil
}

func (c *Client) download(uri string) ([]byte, error) {
	return fetch.Request{
		URL: uri,
		// Any age that a cache on the way allowed itself would add to ours.
		Header:   http.Header{"Accept": {MediaType}, "Cache-Control": {"max-age=0"}},
		Timeout:  fetchTimeout,
		MaxBytes: maxTokenBytes,
	}.Do(c.life, c.options.Client)
}

// isOutage tells a failing origin from a bad URI, which any delegator can name
// and which must not count against other people's lists.
func isOutage(err error) bool {
	if status, ok := errors.AsType[fetch.StatusError](err); ok {
		return status >= 500 || status == http.StatusTooManyRequests
	}
	return err != nil && !errors.Is(err, fetch.ErrTooLarge)
}

func (c *Client) accept(e *entry, body []byte, began time.Time, earlier *snapshot) (*snapshot, error) {
	now := c.options.Now()
	signed, err := jws.Parse(fetch.Text(body))
	if err != nil {
		return nil, fmt.Errorf("%w: from %s: %w", ErrUntrusted, e.origin, err)
	}
	recheck, err := e.key.authority.VerifyList(e.origin, signed, now)
	if err != nil {
		return nil, err
	}
	token, err := readToken(signed, e.key.uri, now)
	if err != nil {
		return nil, fmt.Errorf("%w: from %s: %w", ErrUntrusted, e.origin, err)
	}
	if earlier != nil {
		if err := token.follow(earlier.Token); err != nil {
			return nil, fmt.Errorf("%w: from %s: %w", ErrUnavailable, e.origin, err)
		}
	}
	lifetime := min(MaxAge, cmp.Or(token.TTL, MaxAge), token.Expires.Sub(began))
	return &snapshot{Token: token, origin: e.origin, recheck: recheck, began: began, lifetime: lifetime}, nil
}

// land records how a fetch ended.
func (c *Client) land(e *entry, f *flight, originDown bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.flight = nil
	if !originDown {
		delete(c.outages, e.origin)
	} else if c.outages[e.origin] == nil {
		c.outages[e.origin] = rate.NewLimiter(outageRate, outageBurst)
	}
	if f.err != nil {
		e.pause = min(max(2*e.pause, firstPause), lastPause)
		e.failure, e.retryAt = f.err, c.options.Now().Add(e.pause)
		return
	}
	e.held, e.failure, e.retryAt, e.pause = f.got, nil, time.Time{}, 0
	c.cache.weigh(e)
}
