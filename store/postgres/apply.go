package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

const (
	// Row locks would miss the keys that are absent. Everyone locks partitions
	// in ascending order, so there is no deadlock.
	lockPartitions = `SELECT count(pg_advisory_xact_lock(` + lockClass + `, p)) FROM unnest($1::int[]) p`

	// Any other setting is kept: it waits for the local disk at least.
	commitDurably = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

	readRows = `SELECT key, value, expires FROM procura_entries WHERE key = ANY ($1::bytea[])`

	writeRows = `
		WITH deleted AS (DELETE FROM procura_entries WHERE key = ANY ($1::bytea[]))
		INSERT INTO procura_entries (key, value, expires)
		SELECT * FROM unnest($2::bytea[], $3::bytea[], $4::bigint[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires = excluded.expires`
)

// Apply implements [store.Store].
func (s *Store) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	return s.queue.Apply(ctx, tx)
}

// commit takes two round trips: one locks and reads, the other writes and commits.
func (s *Store) commit(calls []*batch.Call) error {
	return s.use(context.Background(), s.writers, func(ctx context.Context, conn *pgx.Conn) error {
		partitions, keys := s.rows.reset(calls)
		var server server
		var read pgx.Batch
		read.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
		read.Queue(commitDurably)
		read.Queue(lockPartitions, partitions)
		read.Queue(readRows, keys).Query(s.rows.fill)
		// The clock is read last, so that any row swept before the read has expired by it.
		read.Queue(readServer).QueryRow(server.scan)
		if err := conn.SendBatch(ctx, &read).Close(); err != nil {
			return err
		}

		s.evaluator.Run(calls, &s.rows, server.now, server.incarnation)

		var write pgx.Batch
		if changes := s.evaluator.Changes; len(changes) > 0 {
			write.Queue(writeRows, s.rows.columns(changes)...)
		}
		write.Queue("COMMIT")
		return conn.SendBatch(ctx, &write).Close()
	})
}
