package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
)

// The contract suite runs against every form of this store in internal/storeurl.

var ctx = context.Background()

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(m.Run())
}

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
		incarnation, err = s.Incarnation(ctx, 0)
		return err
	})
	if n, err := increment(s); n != want || err != nil {
		t.Fatalf("the counter reached %d, %v; want %d", n, err, want)
	}
	return incarnation
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestForgetfulSettings(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{
		"appendonly": "no", "appendfsync": "everysec", "no-appendfsync-on-rewrite": "yes", "maxmemory-policy": "volatile-lru",
	} {
		// Vouching is no answer to a setting that can be seen.
		_, err := Open(ctx, testserver.Redis(t, "--"+name, value).URL+"?durable=vouched")
		if refused(t, err, name+" is "+value); !errors.Is(err, store.ErrForgetful) {
			t.Error(err)
		}
	}
}

func TestHiddenSettings(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t, "--rename-command", "CONFIG", "")
	_, err := Open(ctx, server.URL)
	refused(t, err, "durable=vouched")
	s := open(t, server.URL+"?durable=vouched")
	reaches(t, s, 1)

	server.Kill()
	server.Start("--maxmemory-policy", "allkeys-lru")
	_, err = Open(ctx, server.URL+"?durable=vouched")
	refused(t, err, "maxmemory-policy is allkeys-lru")
}

func TestSettingsChangedWhileRunning(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	s := open(t, server.URL)
	must.Succeed(t, server.Do("CONFIG", "SET", "appendfsync", "no").Err())
	testserver.Eventually(t, func() error {
		if _, err := increment(s); !errors.Is(err, store.ErrForgetful) {
			return errors.New("still served")
		}
		return nil
	})
	must.Succeed(t, server.Do("CONFIG", "SET", "appendfsync", "always").Err())
	_, err := increment(s)
	must.Succeed(t, err)
}

func TestRestart(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	s := open(t, server.URL)
	before := reaches(t, s, 1)
	must.Succeed(t, server.Do("SCRIPT", "FLUSH").Err())
	reaches(t, s, 2)

	server.Kill()
	_, err := increment(s)
	refused(t, err, server.Addr)
	server.Start("--appendfsync", "everysec")
	testserver.Eventually(t, func() error {
		_, err := increment(s)
		if errors.Is(err, store.ErrForgetful) {
			return nil
		}
		return fmt.Errorf("on a forgetful server: %w", err)
	})
	server.Kill()
	server.Start()
	if reaches(t, s, 3) == before {
		t.Error("the incarnation survived a restart")
	}
}

func TestUnfitServers(t *testing.T) {
	t.Parallel()
	master := testserver.Redis(t)
	_, err := Open(ctx, testserver.Redis(t, "--replicaof", "127.0.0.1", master.Port()).URL)
	refused(t, err, "replica")
	_, err = Open(ctx, testserver.Redis(t, "--cluster-enabled", "yes").URL)
	refused(t, err, "redis+cluster://")
	untrusted, _, _ := strings.Cut(testserver.RedisTLS(t).URL, "?")
	_, err = Open(ctx, untrusted)
	refused(t, err, "certificate")
	must.Succeed(t, master.Do("SET", versionKey, "2").Err())
	_, err = Open(ctx, master.URL)
	refused(t, err, "upgrade Procura")
}

func TestClientCertificateAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	server := testserver.RedisTLS(t)
	dir := filepath.Dir(server.Dir)
	server.Kill()
	server.Start("--tls-auth-clients", "yes", "--tls-ca-cert-file", filepath.Join(dir, "certificate.pem"))
	if _, err := Open(ctx, server.URL); err == nil {
		t.Fatal("the server asks for no certificate")
	}
	for name, saved := range map[string]encoding.Encoding{"certificate.pem": unicode.UTF8BOM, "key.pem": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		pem, err := os.ReadFile(filepath.Join(dir, name))
		must.Succeed(t, err)
		text, err := saved.NewEncoder().String(strings.ReplaceAll(string(pem), "\n", "\r\n"))
		must.Succeed(t, err)
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	reaches(t, open(t, server.URL+"&cert="+dir+"/certificate.pem&key="+dir+"/key.pem"), 1)
}

func TestNoHalfTransaction(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	must.Succeed(t, server.Do("ACL", "SETUSER", "procura", "on", ">pw", "~procura:*",
		"+evalsha", "+script|load", "+info", "+config|get", "+time", "+select", "+get", "+setnx", "+mget", "+set", "+mset", "+del",
		"+exists", "+zadd", "+zrem", "+zrangebylex", "+zrangebyscore").Err())
	s := open(t, "redis://procura:pw@"+server.Addr)
	reaches(t, s, 1)
	must.Succeed(t, s.sweep(ctx))
	tx := store.Tx{Writes: []store.Write{store.Put("a", []byte("1"), 1<<40), store.Delete("/n"), store.Put("/z", []byte("1"), 1<<40)}}
	for _, fault := range [][2][]any{
		{{"ACL", "SETUSER", "procura", "-del"}, {"ACL", "SETUSER", "procura", "+del"}},
		{{"CONFIG", "SET", "maxmemory", "1"}, {"CONFIG", "SET", "maxmemory", "0"}},
		{{"SET", partitions[0].due, "text"}, {"DEL", partitions[0].due}},
	} {
		must.Succeed(t, server.Do(fault[0]...).Err())
		if _, err := s.Apply(ctx, tx); err == nil {
			t.Errorf("%v: no error", fault[0])
		}
		must.Succeed(t, server.Do(fault[1]...).Err())
		if values, err := s.Get(ctx, 0, "a", "/n", "/z"); fmt.Sprintf("%s", values) != "[ 1 ]" {
			t.Fatalf("%v left %s, %v", fault[0], values, err)
		}
	}
}

func TestLostReplyIsNotRepeated(t *testing.T) {
	t.Parallel()
	proxy := testserver.NewProxy(t, testserver.Redis(t))
	s := open(t, proxy.URL)
	proxy.Once("apply", testserver.CutReplies)
	_, err := increment(s)
	refused(t, err, "EOF")
	reaches(t, s, 2)
}

func TestBlackHole(t *testing.T) {
	t.Parallel()
	proxy := testserver.NewProxy(t, testserver.Redis(t))
	s := open(t, proxy.URL)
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
	reaches(t, s, 1)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := testserver.RedisSentinel(t)
	s := open(t, sentinel.URL)
	before := reaches(t, s, 1)
	master, replica := sentinel.Master()
	testserver.Eventually(t, func() error { return replica.Do("GET", partitions[0].entries+"/n").Err() })
	master.Kill()
	if reaches(t, s, 2) == before {
		t.Error("the incarnation survived a failover")
	}
}

func TestSilentSentinel(t *testing.T) {
	t.Parallel()
	sentinel := testserver.RedisSentinel(t)
	first, second := testserver.NewProxy(t, sentinel.Sentinel), testserver.NewProxy(t, sentinel.Sentinel)
	second.Set(testserver.CutReplies)
	hosts := strings.ReplaceAll(first.URL+","+second.URL, "redis://", "")
	s := open(t, strings.Replace(sentinel.URL, sentinel.Sentinel.Addr, hosts, 1))
	// The sentinel in use goes down with its master, as on one machine.
	first.Set(testserver.BlackHole)
	second.Set(testserver.None)
	sentinel.Servers[0].Kill()
	reaches(t, s, 1)
}

func TestSlotMoveUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisCluster(t)
	s := open(t, cluster.URL)
	before := reaches(t, s, 1)
	var keys []string
	for i := range 20 {
		keys = append(keys, strconv.Itoa(i))
		_, err := s.Apply(ctx, store.Tx{Writes: []store.Write{store.Put(keys[i], []byte("x"), store.Never)}})
		must.Succeed(t, err)
	}
	var stop atomic.Bool
	var added atomic.Int64
	var load sync.WaitGroup
	for range 4 {
		load.Go(func() {
			for !stop.Load() {
				if _, err := increment(s); err == nil {
					added.Add(1)
				}
			}
		})
	}
	cluster.MovePartition(0, func() {
		for _, key := range keys {
			load.Go(func() {
				if result, _ := s.Apply(ctx, store.Tx{Checks: []store.Check{store.Absent(key)}}); result.Applied {
					t.Errorf("key %s looked absent while its slot moved", key)
				}
			})
		}
		_, err := s.Get(ctx, 0, keys[0])
		refused(t, err, "moving")
	})
	stop.Store(true)
	load.Wait()
	if reaches(t, s, added.Load()+2) == before {
		t.Error("the incarnation survived a move")
	}

	// A master that is down takes only its own partitions with it.
	cluster.Servers[0].Kill()
	served := 0
	for partition := range store.Partitions {
		if _, err := s.Apply(ctx, store.Tx{Partition: partition}); err == nil {
			served++
		}
	}
	if served == 0 || served == store.Partitions {
		t.Errorf("%d partitions are served", served)
	}
	cluster.Servers[0].Start()
	for partition := range store.Partitions {
		testserver.Eventually(t, func() error {
			_, err := s.Apply(ctx, store.Tx{Partition: partition})
			return err
		})
	}
}

func TestSweepEmptiesTheIndex(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	s := open(t, server.URL)
	var writes []store.Write
	for i := range 2*page + 1 {
		writes = append(writes, store.Put("/"+strconv.Itoa(i), []byte("x"), time.Now().Unix()+2))
	}
	for _, writes := range [][]store.Write{writes, {store.Put("/7", []byte("kept"), store.Never)}} {
		_, err := s.Apply(ctx, store.Tx{Writes: writes})
		must.Succeed(t, err)
	}
	testserver.Eventually(t, func() error {
		must.Succeed(t, s.sweep(ctx))
		if listed, due := server.Do("ZCARD", partitions[0].index), server.Do("ZCARD", partitions[0].due); listed.Val() != int64(1) || due.Val() != int64(0) {
			return fmt.Errorf("%v, %v", listed, due)
		}
		return nil
	})
	if entries, err := s.Range(ctx, 0, "/", "", 10); fmt.Sprintf("%s", entries) != "[{/7 kept}]" {
		t.Fatal(entries, err)
	}
}
