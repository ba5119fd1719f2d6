package trust

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/internal/fetch"
)

const (
	listTimeout  = 10 * time.Second
	maxListBytes = 5_000_000
	listRefresh  = 15 * time.Minute
	// Failed loads are retried after a pause that doubles between these.
	firstListRetry = time.Second
	lastListRetry  = time.Minute
)

// A listFollower keeps the latest good version of a trusted list.
type listFollower struct {
	TrustedList
	options Options
	latest  atomic.Pointer[lote]
}

// followLists returns once each trusted list has been tried.
func (s *set) followLists(life context.Context) {
	var first sync.WaitGroup
	for _, source := range s.sources {
		if source.TrustedList != nil {
			source.list = &listFollower{TrustedList: *source.TrustedList, options: s.options}
			first.Add(1)
			s.followers.Go(func() { source.list.follow(life, sync.OnceFunc(first.Done)) })
		}
	}
	first.Wait()
}

func (f *listFollower) anchors(signs role, now time.Time) (*anchorSet, error) {
	switch latest := f.latest.Load(); {
	case latest == nil:
		return nil, fmt.Errorf("%w: the trusted list %s has never loaded", ErrUnavailable, f.URL)
	case !now.Before(latest.until):
		return nil, fmt.Errorf("%w: the trusted list %s lapsed at %s", ErrUnavailable, f.URL, latest.until.Format(time.RFC3339))
	default:
		return latest.anchors[signs], nil
	}
}

func (f *listFollower) follow(life context.Context, tried func()) {
	var retry time.Duration
	for {
		wait := listRefresh
		if err := f.load(life); err == nil {
			retry = 0
		} else if life.Err() == nil {
			f.options.Logger.Error("a trusted list could not be loaded", "url", f.URL, "error", err)
			retry = min(max(2*retry, firstListRetry), lastListRetry)
			wait = retry
		}
		tried()
		// Look ever more often as the list nears its end, to find its successor in time.
		if latest := f.latest.Load(); latest != nil {
			if left := latest.until.Sub(f.options.Now()); left > 0 {
				wait = min(wait, max(left/2, firstListRetry))
			}
		}
		select {
		case <-time.After(wait):
		case <-life.Done():
			return
		}
	}
}

func (f *listFollower) load(ctx context.Context) error {
	body, err := fetch.Request{URL: f.URL, Timeout: listTimeout, MaxBytes: maxListBytes}.Do(ctx, f.options.Client)
	if err != nil {
		return err
	}
	now := f.options.Now()
	payload, signer, err := verifyJAdES(fetch.Text(body), f.Signers, now)
	if err != nil {
		return err
	}
	loaded, err := parseLoTE(payload, now)
	if err != nil {
		return err
	}
	earlier := f.latest.Load()
	if loaded.sequence < f.MinSequence || earlier != nil && !loaded.follows(earlier) {
		return errors.New("it is no newer than the list in use, or below the minimum sequence number")
	}
	if signer.NotAfter.Before(loaded.until) {
		loaded.until = signer.NotAfter
	}
	f.latest.Store(loaded)
	if earlier == nil || earlier.digest != loaded.digest {
		f.options.Logger.Info("loaded a trusted list", "url", f.URL, "sequence", loaded.sequence, "until", loaded.until,
			"anchors", len(loaded.anchors[statusLists].members), "unreadable", loaded.unreadable)
	}
	return nil
}
