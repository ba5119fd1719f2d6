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

// address has a ":" or "=" before any slash, other than that of a drive letter.
var address = regexp.MustCompile(`^([^/\\]{2,})?[:=]`)

// Shared reports whether ref is meant as a server rather than a folder. A URL
// that lacks a slash, a bare HOST:PORT or libpq's "host=..." must not become a
// folder, named after its password and holding a private, fresh ledger. Such a
// ref is never printed.
func Shared(ref string) bool { return address.MatchString(ref) }

// fileParameter is a parameter of a Redis or Postgres URL that names a file.
var fileParameter = regexp.MustCompile(`([?&](?:ca|cert|key|sslrootcert|sslcert|sslkey|passfile)=)([^&]+)`)

// Resolve returns ref with locate applied to its folder, or to each file that
// its URL names.
func Resolve(ref string, locate func(path string) string) string {
	if !Shared(ref) {
		if ref = locate(ref); Shared(ref) {
			return "./" + ref
		}
		return ref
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

var errScheme = errors.New("unknown URL scheme: use redis://, rediss://, redis+cluster://, redis+sentinel://, postgres:// or a folder, " +
	`which starts with "./" if its name has ":" or "="`)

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
