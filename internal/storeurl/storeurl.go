// Package storeurl opens the store that a configuration's store setting names.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9/logging"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/store/postgres"
	"github.com/procura/procura/store/redis"
)

// Shared reports whether ref is a server's URL rather than a folder. Such a
// ref may hold a password, so it is never printed.
func Shared(ref string) bool {
	scheme, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(ref)), ":")
	// A URL that lacks a slash must not become a folder, named after its
	// password and holding a private, fresh ledger.
	return strings.HasPrefix(rest, "//") && !strings.Contains(scheme, "/") || rest != "" && (isRedis(scheme) || isPostgres(scheme))
}

// fileParameter is a parameter of a Redis or Postgres URL that names a file.
var fileParameter = regexp.MustCompile(`([?&](?:ca|cert|key|sslrootcert|sslcert|sslkey|passfile)=)([^&]+)`)

// Resolve returns ref with locate applied to its folder, or to each file that
// its URL names.
func Resolve(ref string, locate func(path string) string) string {
	if !Shared(ref) {
		return locate(ref)
	}
	return fileParameter.ReplaceAllStringFunc(ref, func(parameter string) string {
		name, value, _ := strings.Cut(parameter, "=")
		path, err := url.PathUnescape(value)
		// To Postgres, "system" is the system's roots.
		if err != nil || path == "system" || locate(path) == path {
			return parameter
		}
		return name + "=" + strings.ReplaceAll(url.QueryEscape(locate(path)), "+", "%20")
	})
}

// Open opens the embedded store in the folder ref, or the Redis or Postgres
// store at the URL ref.
func Open(ctx context.Context, ref string) (store.Store, error) {
	switch scheme := schemeOf(ref); {
	case !Shared(ref):
		return opened(embedded.Open(ref, embedded.Options{}))
	case isRedis(scheme):
		// The driver would print to stderr what the store returns as errors.
		logging.Disable()
		return opened(redis.Open(ctx, ref))
	case isPostgres(scheme):
		return opened(postgres.Open(ctx, ref))
	}
	return nil, fmt.Errorf("store: %w", errScheme)
}

var errScheme = errors.New("unknown URL scheme: use a folder, redis://, rediss://, redis+cluster://, redis+sentinel:// or postgres://")

// Check finds the faults in a server's URL, without connecting.
func Check(ref string) error {
	switch scheme := schemeOf(ref); {
	case !Shared(ref):
		return nil
	case isRedis(scheme):
		return redis.CheckURL(ref)
	case isPostgres(scheme):
		return postgres.CheckURL(ref)
	}
	return errScheme
}

func schemeOf(ref string) string {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(ref)), ":")
	return scheme
}

func isRedis(scheme string) bool {
	transport, _, _ := strings.Cut(scheme, "+")
	return transport == "redis" || transport == "rediss"
}

func isPostgres(scheme string) bool { return scheme == "postgres" || scheme == "postgresql" }

// opened keeps a nil pointer out of the interface.
func opened(s store.Store, err error) (store.Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}
