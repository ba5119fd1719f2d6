package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

func testChecks(s *suite) {
	name, err := s.Incarnation(ctx, s.partition)
	s.must(err)
	s.write(store.Put("k", one, store.Never), store.Add("n", 5, store.Never))
	holding := checks{
		store.Absent("none"), store.Equal("k", one), store.Equal("none", nil),
		store.Different("k", two), store.Different("none", two), store.Different("none", nil),
		store.Within("n", 5, 10), store.Within("none", 10, 10), store.Within("n", -5, 0), store.Within("n", 1, math.MaxInt64),
		store.AtLeast("n", 5), store.AtLeast("none", 0), store.AtLeast("n", math.MinInt64),
		store.Before(time.Now().Add(time.Hour)), store.Incarnation([]byte(name)),
	}
	s.expect(holding, nil, applied())
	for _, c := range []struct {
		check store.Check
		found []byte
	}{
		{store.Absent("k"), one},
		{store.Equal("k", two), one},
		{store.Equal("none", two), nil},
		{store.Equal("none", []byte{}), nil},
		{store.Different("k", one), one},
		{store.Within("n", 6, 10), []byte("5")},
		{store.Within("none", 11, 10), nil},
		{store.Within("none", 1, math.MinInt64), nil},
		{store.AtLeast("n", 6), []byte("5")},
		{store.AtLeast("none", 1), nil},
		{store.Before(time.Now().Add(-time.Second)), nil},
		{store.Incarnation([]byte("another")), []byte(name)},
		{store.Incarnation(nil), []byte(name)},
	} {
		all := append(slices.Clip(holding), c.check, store.Absent("k"))
		s.expect(all, writes{store.Delete("k")}, failed(len(holding), c.found))
	}
	s.holds("k", "one")
}

func testCounters(s *suite) {
	add := func(n int64) store.Write { return store.Add("n", n, store.Never) }
	s.expect(nil, writes{add(3), add(-10), add(store.MaxCounter - 1)}, applied(3, 0, store.MaxCounter-1))
	s.holds("n", "9007199254740990")
	s.expect(checks{store.Within("n", 2, store.MaxCounter)}, nil, failed(0, []byte("9007199254740990")))
	s.expect(checks{store.Within("n", 1, store.MaxCounter)}, writes{add(store.MaxCounter)}, applied(store.MaxCounter))
	s.expect(nil, writes{store.Put("n", []byte("40"), store.Never), add(2), store.Delete("n"), add(0)}, applied(42, 0))
	s.holds("n", "0")

	for _, text := range []string{"one", "-1", "1.5", "1e3", " 1", "0x10", "9007199254740992", strings.Repeat("9", 400)} {
		s.write(store.Put("n", []byte(text), store.Never))
		first := store.Add("/first", 1, store.Never)
		for _, tx := range []store.Tx{
			s.tx(checks{store.Within("n", 0, store.MaxCounter)}, writes{first}),
			s.tx(checks{store.AtLeast("n", 0)}, writes{first}),
			s.tx(nil, writes{first, add(1)}),
			s.tx(nil, writes{first, store.Put("m", []byte(text), store.Never), store.Add("m", 1, store.Never)}),
		} {
			if _, err := s.Apply(ctx, tx); !errors.Is(err, batch.ErrNotCounter) {
				s.Fatalf("counting on %q: %v", text, err)
			}
		}
		s.expect(checks{store.Absent("/first"), store.Absent("m")}, nil, applied())
		s.lists("/", "", 10)
	}
}

func testExpiry(s *suite) {
	s.write(store.Put("/past", one, store.Never))
	s.expect(nil, writes{store.Put("/past", two, 1), store.Add("n", 1, 1), store.Add("n", 1, 1)}, applied(1, 1))
	s.holds("/past", "")

	soon := time.Now().Unix() + 2
	s.write(
		store.Put("/gone", one, soon), store.Add("count", 7, soon),
		store.Put("/kept", one, soon), store.Put("/later", one, soon), store.Put("/sooner", one, store.Never),
	)
	s.write(store.Put("/kept", two, store.Never), store.Put("/later", two, inAnHour()), store.Put("/sooner", two, soon))
	// Whatever the load, the store cannot find the key gone before its time.
	for {
		result, err := s.Apply(ctx, s.tx(checks{store.Absent("/gone"), store.Before(time.Unix(soon, 0))}, nil))
		s.must(err)
		if result.Applied || time.Now().Unix() > soon+30 {
			s.Fatalf("the key did not expire on time: %+v", result)
		}
		if result.Failed == 1 {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	s.holds("/gone", "")
	s.lists("/", "", 2, "/kept", "/later")
	s.lists("/", "/later", 10)
	s.expect(checks{store.Absent("/sooner")}, writes{store.Add("count", 1, store.Never), store.Put("/gone", two, store.Never)}, applied(1))
	s.lists("/", "", 10, "/gone", "/kept", "/later")
}

func testPartitions(s *suite) {
	for p := range store.Partitions {
		_, err := s.Apply(ctx, store.Tx{Partition: p, Writes: writes{store.Add("{0}own", int64(p), store.Never)}})
		s.must(err)
	}
	for p := range store.Partitions {
		values, err := s.Get(ctx, p, "none", "{0}own", "{0}own")
		s.must(err)
		if want := fmt.Sprintf("[ %d %[1]d]", p); fmt.Sprintf("%s", values) != want {
			s.Fatalf("partition %d holds %s", p, values)
		}
	}
	if values, err := s.Get(ctx, 0); len(values) != 0 || err != nil {
		s.Fatalf("getting no keys: %v, %v", values, err)
	}
}

func testRanges(s *suite) {
	sorted := []string{"/a", "/a/", "/a/ ", "/a/%", "/a/B", "/a/[", "/a/a", "/a/~~", "/a0", "/b"}
	for i := range sorted {
		s.write(store.Put(sorted[i*7%len(sorted)], one, store.Never), store.Put("unlisted", one, store.Never))
	}
	s.lists("/", "", math.MaxInt, sorted...)
	s.lists("/a/", "", 100, sorted[1:8]...)
	s.lists("/a/", "/a/", 2, "/a/ ", "/a/%")
	s.lists("/a/", "/a/C", 2, "/a/[", "/a/a")
	s.lists("/a/%", "", 100, "/a/%")
	s.lists("/b", "/a", 100, "/b")
	s.lists("/a/", "/b", 100)
	s.lists("/c", "", 100)
	s.lists("/", "", 0)
	s.write(store.Delete("/a/"), store.Delete("/a/none"))
	s.lists("/a/", "", 1, "/a/ ")
}

func testLarge(s *suite) {
	const many = 9000 // more than Lua passes in one call
	var c checks
	var put, remove writes
	var keys []string
	for i := range many {
		key := fmt.Sprintf("/%05d", i)
		keys, c = append(keys, key), append(c, store.Absent(key))
		put, remove = append(put, store.Put(key, []byte(key), inAnHour())), append(remove, store.Delete(key))
	}
	s.expect(c, put, applied())
	s.lists("/", "", many+1, keys...)
	s.lists("/", keys[9], 1234, keys[10:1244]...)
	values, err := s.Get(ctx, s.partition, keys...)
	s.must(err)
	for i, value := range values {
		if string(value) != keys[i] {
			s.Fatalf("%s holds %q", keys[i], value)
		}
	}
	s.write(remove...)
	s.lists("/", "", 1)

	key, value := "/"+strings.Repeat("k", batch.MaxKey-1), make([]byte, 2<<20)
	for i := range value {
		value[i] = byte(i)
	}
	s.write(store.Put(key, value, store.Never))
	entries, err := s.Range(ctx, s.partition, "/", "", 1)
	s.must(err)
	if len(entries) != 1 || entries[0].Key != key || !bytes.Equal(entries[0].Value, value) {
		s.Fatal("the longest key or a large value came back changed")
	}
}

// Callers may reuse their slices once Apply succeeds, and change what they get.
func testOwnership(s *suite) {
	value := []byte("one")
	s.write(store.Put("k", value, store.Never))
	clear(value)
	result, err := s.Apply(ctx, s.tx(checks{store.Absent("k")}, nil))
	s.must(err)
	clear(result.Found)
	values, err := s.Get(ctx, s.partition, "k")
	s.must(err)
	clear(values[0])
	s.expect(checks{store.Equal("k", one)}, nil, applied())
	s.holds("k", "one")
}

func testBadArguments(s *suite) {
	good := store.Put("k", one, store.Never)
	for name, tx := range map[string]store.Tx{
		"negative partition": {Partition: -1},
		"partition too high": {Partition: store.Partitions},
		"unknown condition":  s.tx(checks{{}}, writes{good}),
		"unknown operation":  s.tx(nil, writes{good, {Key: "x"}}),
		"empty key":          s.tx(nil, writes{good, store.Delete("")}),
		"long key":           s.tx(nil, writes{good, store.Delete(strings.Repeat("k", batch.MaxKey+1))}),
		"control character":  s.tx(nil, writes{good, store.Delete("a\nb")}),
		"not ASCII":          s.tx(nil, writes{good, store.Delete("è")}),
		"empty value":        s.tx(nil, writes{good, store.Put("x", nil, store.Never)}),
		"huge value":         s.tx(nil, writes{good, store.Put("x", make([]byte, batch.MaxValue+1), store.Never)}),
		"negative expiry":    s.tx(nil, writes{good, store.Put("x", one, -1)}),
		"endless expiry":     s.tx(nil, writes{good, store.Put("x", one, math.MaxInt64)}),
		"huge addend":        s.tx(nil, writes{good, store.Add("x", math.MaxInt64, store.Never)}),
		"huge amount":        s.tx(checks{store.Within("x", math.MaxInt64, 1)}, writes{good}),
	} {
		if _, err := s.Apply(ctx, tx); err == nil {
			s.Errorf("%s: no error", name)
		}
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := s.Apply(cancelled, s.tx(nil, writes{good})); !errors.Is(err, context.Canceled) {
		s.Errorf("a cancelled context: %v", err)
	}
	s.holds("k", "")

	_, getErr := s.Get(ctx, store.Partitions, "k")
	_, rangeErr := s.Range(ctx, -1, "/", "", 1)
	_, prefixErr := s.Range(ctx, 0, "k", "", 1)
	_, nameErr := s.Incarnation(ctx, store.Partitions)
	if getErr == nil || rangeErr == nil || prefixErr == nil || nameErr == nil {
		s.Errorf("bad reads gave %v, %v, %v, %v", getErr, rangeErr, prefixErr, nameErr)
	}
}
