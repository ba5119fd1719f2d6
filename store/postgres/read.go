package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

const (
	second = `floor(extract(epoch FROM statement_timestamp()))::bigint`
	live   = `(expires = 0 OR expires > (SELECT ` + second + `))`

	getValues = `
		SELECT (SELECT value FROM procura_entries WHERE key = wanted AND ` + live + `)
		FROM unnest($1::bytea[]) WITH ORDINALITY AS list (wanted, place) ORDER BY place`

	getRange = `SELECT key, value FROM procura_entries WHERE key >= $1 AND key < $2 AND ` + live + ` ORDER BY key LIMIT $3`

	// The row lock rereads an expiry that a commit has just extended, and the
	// sweep never waits for one, so it cannot take part in a deadlock.
	deleteExpired = `
		DELETE FROM procura_entries WHERE key = ANY (ARRAY(
			SELECT key FROM procura_entries WHERE expires > 0 AND expires <= (SELECT ` + second + `)
			ORDER BY expires LIMIT $1 FOR UPDATE SKIP LOCKED))`

	sweepRows = 1000
)

// Incarnation implements [store.Store].
func (s *Store) Incarnation(ctx context.Context, partition int) (string, error) {
	if err := batch.CheckPartition(partition); err != nil {
		return "", err
	}
	var server server
	err := s.use(ctx, s.readers, func(ctx context.Context, conn *pgx.Conn) error {
		return server.scan(conn.QueryRow(ctx, readServer))
	})
	return server.incarnation, err
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, partition int, keys ...string) (values [][]byte, err error) {
	if err := batch.CheckPartition(partition); err != nil {
		return nil, err
	}
	wanted := make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i] = appendKey(nil, partition, key)
	}
	err = s.use(ctx, s.readers, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, getValues, wanted)
		values, err = pgx.CollectRows(rows, pgx.RowTo[[]byte])
		return err
	})
	return values, err
}

// Range implements [store.Store].
func (s *Store) Range(ctx context.Context, partition int, prefix, after string, limit int) (entries []store.Entry, err error) {
	low, high, err := batch.Bounds(partition, prefix, after, limit)
	if err != nil || low >= high {
		return nil, err
	}
	err = s.use(ctx, s.readers, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, getRange, appendKey(nil, partition, low), appendKey(nil, partition, high), limit)
		entries, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (store.Entry, error) {
			var key, value []byte
			if err := row.Scan(&key, &value); err != nil {
				return store.Entry{}, err
			}
			return store.Entry{Key: string(key[1:]), Value: value}, nil
		})
		return err
	})
	return entries, err
}

// sweep deletes the rows that have expired.
func (s *Store) sweep(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = s.use(ctx, s.readers, func(ctx context.Context, conn *pgx.Conn) error {
			tag, err := conn.Exec(ctx, deleteExpired, sweepRows)
			more = tag.RowsAffected() == sweepRows
			return err
		})
	}
	return err
}
