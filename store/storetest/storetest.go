// Package storetest holds the suite that every [store.Store] must pass ([Run]),
// and a wrapper that makes transactions fail ([Faulty]).
package storetest

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/procura/procura/store"
)

// Run tests an empty store whose clock is the real one, and closes it. For a
// store that processes share, pass several clients of the same server.
func Run(t *testing.T, clients ...store.Store) {
	// Each case has partitions of its own.
	for i, c := range []struct {
		name string
		test func(*suite)
	}{
		{"expiry", testExpiry},
		{"checks", testChecks},
		{"counters", testCounters},
		{"partitions", testPartitions},
		{"ranges", testRanges},
		{"large", testLarge},
		{"ownership", testOwnership},
		{"bad arguments", testBadArguments},
		{"model", testModel},
		{"racing spends", testRacingSpends},
		{"racing claims", testRacingClaims},
		{"atomic reads", testAtomicReads},
		{"closing", testClosing},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(&suite{T: t, Store: clients[0], clients: clients, partition: 4 * i}) })
	}
	for _, client := range clients {
		if err := client.Close(); err != nil {
			t.Error(err)
		}
	}
}

type suite struct {
	*testing.T
	store.Store
	clients   []store.Store
	partition int
}

type (
	checks = []store.Check
	writes = []store.Write
)

var (
	ctx      = context.Background()
	one, two = []byte("one"), []byte("two")
)

func inAnHour() int64 { return time.Now().Add(time.Hour).Unix() }

func applied(counters ...int64) store.Result { return store.Result{Applied: true, Counters: counters} }

func failed(check int, found []byte) store.Result { return store.Result{Failed: check, Found: found} }

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) tx(c checks, w writes) store.Tx {
	return store.Tx{Partition: s.partition, Checks: c, Writes: w}
}

// expect applies a transaction and compares its result.
func (s *suite) expect(c checks, w writes, want store.Result) {
	s.Helper()
	got, err := s.Apply(ctx, s.tx(c, w))
	s.must(err)
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("checks %v, writes %v:\ngot  %+v\nwant %+v", c, w, got, want)
	}
}

func (s *suite) write(w ...store.Write) {
	s.Helper()
	_, err := s.Apply(ctx, s.tx(nil, w))
	s.must(err)
}

// holds checks a key's value; "" stands for none.
func (s *suite) holds(key, want string) {
	s.Helper()
	values, err := s.Get(ctx, s.partition, key)
	s.must(err)
	if string(values[0]) != want || want == "" && values[0] != nil {
		s.Fatalf("%s holds %q, want %q", key, values[0], want)
	}
}

func (s *suite) lists(prefix, after string, limit int, want ...string) {
	s.Helper()
	entries, err := s.Range(ctx, s.partition, prefix, after, limit)
	s.must(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Key)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("Range(%q, %q, %d) = %q, want %q", prefix, after, limit, got, want)
	}
}
