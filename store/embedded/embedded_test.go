package embedded

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/storetest"
)

var ctx = context.Background()

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func write(s *Store, writes ...store.Write) error {
	_, err := s.Apply(ctx, store.Tx{Writes: writes})
	return err
}

func count(t *testing.T, s *Store) int {
	t.Helper()
	values, err := s.Get(ctx, 0, "n")
	must.Succeed(t, err)
	n, _ := strconv.Atoi(string(values[0]))
	return n
}

func TestInMemory(t *testing.T) {
	t.Parallel()
	s, err := InMemory(Options{})
	must.Succeed(t, err)
	storetest.Run(t, s)
}

func TestSecondProcessAndKill(t *testing.T) {
	if dir := os.Getenv("COUNT_IN"); dir != "" {
		s, err := Open(dir, Options{})
		for must.Succeed(t, err); ; fmt.Println("acknowledged") {
			must.Succeed(t, write(s, store.Add("n", 1, store.Never)))
		}
	}
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	var stderr strings.Builder
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(os.Environ(), "COUNT_IN="+dir), &stderr
	out, err := child.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, child.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged++; acknowledged == 100 {
			_, err := Open(dir, Options{})
			refused(t, err, "in use by another process")
			must.Succeed(t, child.Process.Kill())
		}
	}
	_ = child.Wait()

	s, err := Open(dir, Options{})
	must.Succeed(t, err)
	defer s.Close()
	if n := count(t, s); n < max(acknowledged, 100) || stderr.Len() > 0 {
		t.Errorf("%d of %d writes survived; stderr: %s", n, acknowledged, &stderr)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder: %v, %v", info, err)
	}
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	if info, err := os.Stat(logs[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the log: %v, %v", info, err)
	}
	_, err = Open(dir+"/../data", Options{})
	refused(t, err, "in use")
}

func TestNewerFormat(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, Options{})
	must.Succeed(t, err)
	must.Succeed(t, s.db.Set([]byte(versionKey), []byte(version+"0"), pebble.Sync))
	must.Succeed(t, s.Close())
	_, err = Open(dir, Options{})
	refused(t, err, "upgrade Procura")
}

func TestSweep(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1000)
	s, err := InMemory(Options{Now: func() time.Time { return time.Unix(clock.Load(), 0) }})
	must.Succeed(t, err)
	defer s.Close()
	for i := range 4 * sweepKeys {
		must.Succeed(t, write(s, store.Put(strconv.Itoa(i), []byte("x"), 1001+int64(i%50)), store.Add("n", 1, 1001+int64(i))))
	}
	must.Succeed(t, write(s, store.Put("7", []byte("x"), store.Never), store.Put("8", []byte("x"), 3000)))
	for _, step := range []struct{ now, keys int64 }{{1100, 3}, {2100, 2}, {3100, 1}} {
		clock.Store(step.now)
		must.Succeed(t, s.sweep())
		if n := records(t, s, plainPrefix); n != step.keys {
			t.Fatalf("at %d there are %d keys, want %d", step.now, n, step.keys)
		}
	}
	if n := records(t, s, expiryPrefix); n != 0 {
		t.Errorf("%d index records are left", n)
	}
}

func records(t *testing.T, s *Store, kind byte) (n int64) {
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{kind}, UpperBound: []byte{kind + 1}})
	must.Succeed(t, err)
	defer iter.Close()
	for iter.First(); iter.Valid(); iter.Next() {
		n++
	}
	return n
}

func TestCacheIsBounded(t *testing.T) {
	s, err := InMemory(Options{})
	must.Succeed(t, err)
	defer s.Close()
	value := make([]byte, 1<<20)
	for i := range 2 * cacheBytes / len(value) {
		key := strconv.Itoa(i)
		_, err := s.Apply(ctx, store.Tx{
			Checks: []store.Check{store.Absent(key), store.Absent("absent" + key)},
			Writes: []store.Write{store.Put(key, value, store.Never), store.Add("n", 1, store.Never), store.Delete(strconv.Itoa(i / 8 * 7))},
		})
		must.Succeed(t, err)
	}
	s.mu.Lock()
	size := 0
	for _, rows := range s.cache.rows {
		for key, row := range rows {
			size += rowOverhead + len(key) + len(row.Value)
		}
	}
	if size != s.cache.size || size > cacheBytes {
		t.Errorf("the cache holds %d bytes and counts %d", size, s.cache.size)
	}
	s.mu.Unlock()
	if n := count(t, s); n != 2*cacheBytes/len(value) {
		t.Errorf("the counter is %d", n)
	}
}
