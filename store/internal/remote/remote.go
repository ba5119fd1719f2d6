// Package remote holds what the stores that talk to a server share.
package remote

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	// Timeout bounds one exchange with the server, connecting included.
	Timeout = 4 * time.Second

	sweepEvery = 10 * time.Second
)

// SplitURL cuts a URL into its scheme, its authority and the rest. It refuses
// one whose password ends the authority early: the pieces of that password
// would be taken for a host or a path, and be quoted in errors.
func SplitURL(url string) (scheme, authority, rest string, err error) {
	scheme, authority, ok := strings.Cut(strings.TrimSpace(url), "://")
	if !ok {
		return "", "", "", errors.New("the URL does not start with a scheme")
	}
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority, rest = authority[:end], authority[end:]
	}
	if strings.Contains(rest, "@") || strings.Count(authority, "@") > 1 {
		return "", "", "", errors.New("the URL is ambiguous: in a password or parameter, write / ? # @ as %2F %3F %23 %40")
	}
	return strings.ToLower(scheme), authority, rest, nil
}

// Sweep calls sweep every few seconds until stop is called. A sweep that fails
// loses nothing, and the store's callers hear of the same fault themselves.
func Sweep(sweep func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sweepEvery):
				_ = sweep(ctx)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
