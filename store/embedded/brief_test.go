package embedded

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/store"
)

// The three kinds of key are kept in three ways, and must answer alike while time
// passes, keys are reclaimed and the store restarts.
func TestKindsOfKeyAgree(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1000)
	disk := vfs.NewMem()
	start := func() *Store {
		s, err := open("", Options{Now: func() time.Time { return time.Unix(clock.Load(), 0) }}, &pebble.Options{FS: disk})
		must.Succeed(t, err)
		return s
	}
	s := start()
	defer func() { must.Succeed(t, s.Close()) }()

	random := rand.New(rand.NewPCG(1, 2))
	for step := range 3000 {
		name, partition, kind := fmt.Sprint(random.IntN(6)), random.IntN(2), random.IntN(5)
		expires := []int64{store.Never, clock.Load() - 1, clock.Load() + 1 + random.Int64N(5*generationSeconds)}[min(random.IntN(12), 2)]
		var answers []string
		for _, key := range []string{name, store.Listed + name, store.Brief + name} {
			put := store.Put(key, fmt.Append(nil, step), expires)
			result, err := s.Apply(ctx, []store.Tx{
				{Partition: partition, Checks: []store.Check{store.Absent(key)}, Writes: []store.Write{put}},
				{Partition: partition, Writes: []store.Write{put}},
				{Partition: partition, Writes: []store.Write{store.Delete(key)}},
				{Partition: partition, Writes: []store.Write{store.Add(key, 1, expires)}},
				{Partition: partition, Checks: []store.Check{store.Absent(key)}},
			}[kind])
			must.Succeed(t, err)
			values, err := s.Get(ctx, partition, key)
			must.Succeed(t, err)
			answers = append(answers, fmt.Sprintf("%v %q", result, values))
		}
		if !reflect.DeepEqual(answers[:2], answers[1:]) {
			t.Fatalf("step %d: plain, listed and brief keys gave %q", step, answers)
		}
		switch clock.Add(random.Int64N(12)); random.IntN(100) {
		case 0:
			must.Succeed(t, s.Close())
			s = start()
		case 1, 2, 3, 4, 5:
			must.Succeed(t, s.sweep())
		}
	}
}

func TestBriefKeysAreReclaimed(t *testing.T) {
	var clock atomic.Int64
	clock.Store(1000)
	s, err := InMemory(Options{Now: func() time.Time { return time.Unix(clock.Load(), 0) }})
	must.Succeed(t, err)
	defer s.Close()
	const life = 240
	for second := range 1000 {
		must.Succeed(t, write(s, store.Put(fmt.Sprint(store.Brief, second), []byte("x"), clock.Add(1)+life)))
		must.Succeed(t, s.sweep())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var inMemory int64
	for _, hashes := range s.cache.brief.generations {
		inMemory += int64(len(hashes))
	}
	if onDisk := records(t, s, briefPrefix); onDisk < life || onDisk > life+generationSeconds || inMemory > onDisk {
		t.Errorf("%d keys are live, and %d are on disk and %d in memory", life, onDisk, inMemory)
	}
}
