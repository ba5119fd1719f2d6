package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/procura/procura/store"
)

const version = 1

// lockClass is the first half of every advisory lock's key: "Proc" in ASCII.
// The second half is a partition, or -1 for the schema.
const lockClass = "1349676899"

// In procura_entries, a key is the partition as one byte and then the store's key.
const createEntries = `
	CREATE TABLE procura_entries (
		expires bigint NOT NULL,
		key     bytea  PRIMARY KEY,
		value   bytea  NOT NULL
	) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.05);
	CREATE INDEX ON procura_entries (expires) WHERE expires > 0`

// createSchema creates only what is missing, so that a role without the right
// to create tables can open an existing store.
func createSchema(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(`+lockClass+`, -1)`); err != nil {
			return err
		}
		if err := createMissing(ctx, tx, "procura_format", `CREATE TABLE procura_format (version integer NOT NULL)`); err != nil {
			return err
		}
		var found *int
		err := tx.QueryRow(ctx, `SELECT max(version) FROM procura_format`).Scan(&found)
		if err == nil && found == nil {
			_, err = tx.Exec(ctx, `INSERT INTO procura_format VALUES ($1)`, version)
		} else if err == nil && *found != version {
			err = fmt.Errorf("it has format %d and this release reads format %d: upgrade Procura", *found, version)
		}
		if err != nil {
			return err
		}
		return createMissing(ctx, tx, "procura_entries", createEntries)
	})
}

func createMissing(ctx context.Context, tx pgx.Tx, table, create string) error {
	// A query on pg_class sees a table that was created while this session
	// waited for the lock, which the session's cache of names may not.
	var exists bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (
		SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname = $1 AND n.nspname = ANY (current_schemas(false)))`, table).Scan(&exists)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, create)
	}
	return err
}

// A server is what each transaction learns of the server that runs it.
type server struct {
	now         time.Time
	incarnation string
}

// The incarnation is the timeline, which a promotion or a point-in-time
// recovery changes; the start time; and the table's file, which changes when
// the table is truncated, or dropped and restored.
const readServer = `
	SELECT clock_timestamp(),
		left(pg_walfile_name(pg_current_wal_lsn()), 8)
			|| '/' || extract(epoch FROM pg_postmaster_start_time())::text || '/' || relfilenode::text,
		current_setting('fsync') = 'on', relpersistence = 'p'
	FROM pg_class WHERE oid = 'procura_entries'::regclass`

// scan reads the answer to readServer, and refuses a server that can forget.
func (s *server) scan(row pgx.Row) error {
	var synced, logged bool
	switch err := row.Scan(&s.now, &s.incarnation, &synced, &logged); {
	case err != nil:
		return err
	case !synced:
		return fmt.Errorf(`%w: fsync is off (set "fsync = on" in postgresql.conf)`, store.ErrForgetful)
	case !logged:
		return fmt.Errorf("%w: its table is unlogged (run ALTER TABLE procura_entries SET LOGGED)", store.ErrForgetful)
	}
	return nil
}

func appendKey(b []byte, partition int, key string) []byte {
	return append(append(b, byte(partition)), key...)
}
