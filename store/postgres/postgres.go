// Package postgres is a store that many processes share, in a PostgreSQL
// database. Start with [Open].
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
	"github.com/procura/procura/store/internal/remote"
)

// A Store implements [store.Store].
type Store struct {
	name string
	// Commits have a pool of their own, so that reads cannot starve them.
	readers, writers *pgxpool.Pool
	queue            *batch.Queue
	stopSweep        func()
	closed           atomic.Bool

	// Only the queue's goroutine uses these.
	rows      rows
	evaluator batch.Evaluator
}

var _ store.Store = (*Store)(nil)

// Open connects to the database that a postgres:// URL names, as libpq would,
// and creates the store's tables if they are missing. A server whose settings
// let it lose writes is refused, now and on every later transaction, with
// [store.ErrForgetful].
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres store: %w", err)
	}
	s := &Store{name: "postgres store " + net.JoinHostPort(config.ConnConfig.Host, strconv.Itoa(int(config.ConnConfig.Port)))}
	if s.readers, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, s.describe(err)
	}
	// One writer works at a time. The others' places are for connections that
	// the driver is still trying to close.
	config = config.Copy()
	config.MinConns, config.MaxConns = 0, 8
	if s.writers, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		s.readers.Close()
		return nil, s.describe(err)
	}
	s.queue = batch.NewQueue(s.commit, batch.AtServer)
	s.stopSweep = remote.Sweep(s.sweep)
	if err = s.use(ctx, s.writers, createSchema); err == nil {
		_, err = s.Incarnation(ctx, 0)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// sessionSettings keep a stalled or vanished client from holding its locks,
// and keep plans that were made for an empty table right for a full one.
const sessionSettings = `
	SET idle_in_transaction_session_timeout = '2s';
	SET statement_timeout = '4s';
	SET tcp_keepalives_idle = 2;
	SET tcp_keepalives_interval = 1;
	SET tcp_keepalives_count = 2;
	SET tcp_user_timeout = 4000;
	SET default_transaction_isolation = 'read committed';
	SET plan_cache_mode = force_generic_plan;
	SET enable_seqscan = off;
	SET enable_bitmapscan = off;
	SET jit = off`

// CheckURL finds the faults that [Open] would find in url before it connects.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgxpool.Config, error) {
	scheme, authority, rest, err := remote.SplitURL(url)
	if err != nil {
		return nil, err
	}
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the scheme must be postgres or postgresql")
	}
	config, err := pgxpool.ParseConfig(scheme + "://" + authority + rest)
	if err != nil {
		// The driver's error quotes the URL, and finds the password in it only by guessing.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, cause
		}
		return nil, errors.New("the URL is malformed: check its port and parameters, percent-encode special characters in the password, " +
			"and save any file that it names as PEM without a byte order mark")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = remote.Timeout * 3 / 4
	}
	config.PingTimeout = time.Second
	// A primary cannot become a standby without closing its connections.
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
		defer cancel()
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return config, nil
}

// use lends a connection to f, for a bounded time. The pool discards one that
// is broken or left inside a transaction.
func (s *Store) use(ctx context.Context, pool *pgxpool.Pool, f func(context.Context, *pgx.Conn) error) error {
	if pool == s.readers && s.closed.Load() {
		return batch.ErrClosed
	}
	bounded, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	conn, err := pool.Acquire(bounded)
	if err != nil {
		return s.describe(err)
	}
	defer conn.Release()
	if err = f(bounded, conn.Conn()); err != nil && conn.Conn().IsClosed() && ctx.Err() == nil {
		// The idle connections have most likely met the same end.
		pool.Reset()
	}
	return s.describe(err)
}

func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	const undefinedTable = "42P01"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == undefinedTable {
		return fmt.Errorf("%s: its table is gone: restore it, or run procura ledger recover: %w", s.name, err)
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// Close implements [store.Store].
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.stopSweep()
	s.queue.Close()
	// The driver spends up to 15 s on taking leave of a server that is silent.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		var pools sync.WaitGroup
		pools.Go(s.readers.Close)
		pools.Go(s.writers.Close)
		pools.Wait()
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
	return nil
}
