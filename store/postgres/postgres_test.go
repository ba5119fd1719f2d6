package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
)

// The contract suite runs against this store in internal/storeurl.

var ctx = context.Background()

func open(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(ctx, url)
	must.Succeed(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func increment(s *Store) (int64, error) {
	result, err := s.Apply(ctx, store.Tx{Writes: []store.Write{store.Add("/n", 1, store.Never)}})
	if err != nil {
		return 0, err
	}
	return result.Counters[0], nil
}

// reaches waits for the store to serve, and checks the counter's next value.
func reaches(t *testing.T, s *Store, want int64) (incarnation string) {
	t.Helper()
	testserver.Eventually(t, func() (err error) {
		if _, err = s.Apply(ctx, store.Tx{}); err == nil {
			incarnation, err = s.Incarnation(ctx, 0)
		}
		return err
	})
	if n, err := increment(s); n != want || err != nil {
		t.Fatalf("the counter reached %d, %v; want %d", n, err, want)
	}
	return incarnation
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testserver.Password) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestSchema(t *testing.T) {
	t.Parallel()
	server := testserver.Postgres(t, "-c", "default_transaction_isolation=serializable")
	var opening sync.WaitGroup
	for range 6 {
		opening.Go(func() {
			if s, err := Open(ctx, server.URL); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	opening.Wait()

	server.SQL(`CREATE USER gateway PASSWORD '` + testserver.Password + `';
		GRANT SELECT ON procura_format TO gateway; GRANT SELECT, INSERT, UPDATE, DELETE ON procura_entries TO gateway`)
	s := open(t, strings.Replace(server.URL, "procura", "gateway", 1))
	seen := map[string]bool{reaches(t, s, 1): true}
	must.Succeed(t, s.sweep(ctx))

	server.SQL("TRUNCATE procura_entries")
	seen[reaches(t, s, 1)] = true

	server.SQL("DROP TABLE procura_entries")
	_, err := increment(s)
	refused(t, err, "its table is gone")
	_, err = s.Get(ctx, 0, "/n")
	refused(t, err, "its table is gone")
	open(t, server.URL)
	server.SQL("GRANT ALL ON procura_entries TO gateway")
	if seen[reaches(t, s, 1)] = true; len(seen) != 3 {
		t.Errorf("three lives of the table had the incarnations %v", seen)
	}

	_, err = Open(ctx, strings.Replace(server.URL, "procura", "stranger", 1))
	refused(t, err, "authentication failed")
	server.SQL("UPDATE procura_format SET version = 2")
	_, err = Open(ctx, server.URL)
	refused(t, err, "upgrade Procura")
}

func TestDurability(t *testing.T) {
	t.Parallel()
	// With these settings, a commit that did not wait for the disk would be lost.
	server := testserver.Postgres(t, "-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s")
	s := open(t, server.URL)
	before := reaches(t, s, 1)
	server.Kill()
	server.Start()
	if reaches(t, s, 2) == before {
		t.Error("the incarnation survived a restart")
	}

	server.SQL("ALTER TABLE procura_entries SET UNLOGGED")
	_, err := increment(s)
	if refused(t, err, "SET LOGGED"); !errors.Is(err, store.ErrForgetful) {
		t.Error(err)
	}
	server.SQL("ALTER TABLE procura_entries SET LOGGED")
	reaches(t, s, 3)

	server.Kill()
	server.Start("-c", "fsync=off")
	_, err = Open(ctx, server.URL)
	if refused(t, err, "fsync is off"); !errors.Is(err, store.ErrForgetful) {
		t.Error(err)
	}

	server.Kill()
	must.Succeed(t, os.WriteFile(filepath.Join(server.Dir, "standby.signal"), nil, 0o600))
	must.Succeed(t, os.Chmod(filepath.Join(server.Dir, "standby.signal"), 0o666))
	server.Start()
	_, err = Open(ctx, server.URL)
	refused(t, err, "standby")
	server.SQL("SELECT pg_promote()")
	if after := reaches(t, s, 4); !strings.HasPrefix(after, "00000002/") {
		t.Errorf("the incarnation after a promotion is %s", after)
	}
}

func TestNetworkFaults(t *testing.T) {
	t.Parallel()
	server := testserver.Postgres(t)
	proxy := testserver.NewProxy(t, server)
	s, other := open(t, proxy.URL), open(t, server.URL)
	reaches(t, s, 1)
	put := func(value string) error {
		_, err := s.Apply(ctx, store.Tx{Writes: []store.Write{store.Add("/n", 1, store.Never), store.Put("k", []byte(value), store.Never)}})
		return err
	}

	proxy.Once("lose the reply", testserver.CutReplies)
	refused(t, put("lose the reply"), "postgres store")
	reaches(t, s, 3)

	// The client falls silent while it holds the partition's lock.
	proxy.Once("stall", testserver.BlackHole)
	refused(t, put("stall"), "timeout")
	reaches(t, other, 4)
	reaches(t, s, 5)

	proxy.Set(testserver.BlackHole)
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			if _, err := increment(s); err == nil {
				t.Error("wrote through a black hole")
			}
		})
		calls.Go(func() {
			if _, err := s.Get(ctx, 0, "/n"); err == nil {
				t.Error("read through a black hole")
			}
		})
	}
	calls.Wait()
	proxy.Set(testserver.None)
	reaches(t, s, 6)
}

func TestSweep(t *testing.T) {
	t.Parallel()
	s := open(t, testserver.Postgres(t).URL)
	writes := []store.Write{store.Put("kept", []byte("x"), store.Never), store.Put("later", []byte("x"), 1<<40)}
	for i := range 2*sweepRows + 1 {
		writes = append(writes, store.Put(strconv.Itoa(i), []byte("x"), time.Now().Unix()+2))
	}
	_, err := s.Apply(ctx, store.Tx{Writes: writes})
	must.Succeed(t, err)
	testserver.Eventually(t, func() error {
		must.Succeed(t, s.sweep(ctx))
		return s.use(ctx, s.readers, func(ctx context.Context, conn *pgx.Conn) error {
			var left int
			if must.Succeed(t, conn.QueryRow(ctx, "SELECT count(*) FROM procura_entries").Scan(&left)); left != 2 {
				return fmt.Errorf("%d rows are left", left)
			}
			return nil
		})
	})
}
