package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/internal/batch"
)

// race runs n workers at once, spread over the clients.
func (s *suite) race(n int, work func(worker int, client store.Store) error) {
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() {
			if err := work(i, s.clients[i%len(s.clients)]); err != nil {
				s.Error(err)
			}
		})
	}
	workers.Wait()
}

func testRacingSpends(s *suite) {
	var sums sync.Map
	var spent atomic.Int64
	s.race(200, func(_ int, client store.Store) error {
		for range 5 {
			result, err := client.Apply(ctx, s.tx(checks{store.Within("total", 7, 5000)}, writes{store.Add("total", 7, inAnHour())}))
			if err != nil || !result.Applied {
				return err
			}
			spent.Add(7)
			if _, seen := sums.LoadOrStore(result.Counters[0], true); seen {
				return fmt.Errorf("two spends both reached %d", result.Counters[0])
			}
		}
		return nil
	})
	if spent.Load() != 4998 {
		s.Errorf("spent %d of 5000 in sevens", spent.Load())
	}
	s.holds("total", "4998")
}

// Claims on absent keys are what a lock on existing rows would miss. The
// workers cross partitions in different orders, to provoke a deadlock.
func testRacingClaims(s *suite) {
	const keys = 40
	var won atomic.Int64
	s.race(32, func(worker int, client store.Store) error {
		for i := range keys {
			i = (i + worker/2%4) % keys
			key := strconv.Itoa(i)
			result, err := client.Apply(ctx, store.Tx{
				Partition: s.partition + i%4, Checks: checks{store.Absent(key)}, Writes: writes{store.Put(key, one, inAnHour())},
			})
			if err != nil {
				return err
			}
			if result.Applied {
				won.Add(1)
			}
		}
		return nil
	})
	if won.Load() != keys {
		s.Errorf("%d claims on %d keys succeeded", won.Load(), keys)
	}
}

func testAtomicReads(s *suite) {
	s.race(12, func(worker int, client store.Store) error {
		for range 40 {
			if worker < 6 {
				if _, err := client.Apply(ctx, s.tx(nil, writes{store.Add("a", 1, store.Never), store.Add("b", 1, store.Never)})); err != nil {
					return err
				}
			} else if values, err := client.Get(ctx, s.partition, "a", "b"); err != nil {
				return err
			} else if string(values[0]) != string(values[1]) {
				return fmt.Errorf("read half a transaction: %s", values)
			}
		}
		return nil
	})
	s.holds("a", "240")
}

// testClosing closes the first client while it is busy.
func testClosing(s *suite) {
	var done atomic.Int64
	s.race(16, func(int, store.Store) error {
		for {
			if _, err := s.Apply(ctx, s.tx(nil, writes{store.Add("n", 1, store.Never)})); err != nil {
				if !errors.Is(err, batch.ErrClosed) {
					return err
				}
				return nil
			}
			if done.Add(1) == 100 {
				return s.Close()
			}
		}
	})
	_, getErr := s.Get(ctx, 0, "k")
	_, rangeErr := s.Range(ctx, 0, "/", "", 1)
	_, nameErr := s.Incarnation(ctx, 0)
	if getErr == nil || rangeErr == nil || nameErr == nil {
		s.Errorf("reads of a closed store gave %v, %v, %v", getErr, rangeErr, nameErr)
	}
	if len(s.clients) > 1 {
		s.Store = s.clients[1]
		s.holds("n", strconv.FormatInt(done.Load(), 10))
	}
}
