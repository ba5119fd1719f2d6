package storetest

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/procura/procura/store"
)

// testModel compares seeded transactions with a map. The workers have keys of
// their own, and run together so that their transactions share batches.
func testModel(s *suite) {
	var workers sync.WaitGroup
	for seed := range 16 {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			client, prefix := s.clients[seed%len(s.clients)], "/"+strconv.Itoa(seed)+"/"
			m := model{}
			for step := range 60 {
				tx := randomTx(random, prefix)
				tx.Partition = s.partition + seed%4
				want, valid := m.apply(tx)
				got, err := client.Apply(ctx, tx)
				if valid != (err == nil) || !reflect.DeepEqual(got, want) {
					s.Errorf("seed %d, step %d: %+v\ngot  %+v, %v\nwant %+v, valid %v", seed, step, tx, got, err, want, valid)
					return
				}
				entries, err := client.Range(ctx, tx.Partition, prefix, "", 100)
				if err != nil || !slices.EqualFunc(entries, slices.Sorted(maps.Keys(m)), func(e store.Entry, key string) bool {
					return e.Key == key && string(e.Value) == m[key]
				}) {
					s.Errorf("seed %d, step %d: the store holds %s, %v; want %v", seed, step, entries, err, m)
					return
				}
			}
		})
	}
	workers.Wait()
}

func randomTx(random *rand.Rand, prefix string) (tx store.Tx) {
	key := func() string { return prefix + strconv.Itoa(random.IntN(4)) }
	value := func() []byte { return []byte([]string{"1", "2", "3", "text"}[random.IntN(4)]) }
	n := func() int64 { return random.Int64N(7) - 2 }
	for range random.IntN(3) {
		tx.Checks = append(tx.Checks, checks{
			store.Absent(key()), store.Equal(key(), value()), store.Different(key(), value()),
			store.Within(key(), n(), 5), store.AtLeast(key(), n()),
		}[random.IntN(5)])
	}
	for range random.IntN(5) {
		expires := []int64{store.Never, store.Never, inAnHour(), inAnHour(), 1}[random.IntN(5)]
		tx.Writes = append(tx.Writes, writes{
			store.Put(key(), value(), expires), store.Delete(key()), store.Add(key(), n(), expires),
		}[random.IntN(3)])
	}
	return tx
}

// A model is a store without time: the expiry 1 is past, and all others are far off.
type model map[string]string

func (m *model) apply(tx store.Tx) (result store.Result, valid bool) {
	for i, check := range tx.Checks {
		value, present := (*m)[check.Key]
		n, err := strconv.ParseInt(value, 10, 64)
		if present && err != nil && (check.Condition == store.IsWithin || check.Condition == store.IsAtLeast) {
			return store.Result{}, false
		}
		holds := map[store.Condition]bool{
			store.IsAbsent: !present, store.IsEqual: value == string(check.Value), store.IsDifferent: value != string(check.Value),
			store.IsWithin: n+check.N <= check.Cap, store.IsAtLeast: n >= check.N,
		}[check.Condition]
		if !holds {
			return failed(i, append([]byte(nil), value...)), true
		}
	}
	next := maps.Clone(*m)
	for _, write := range tx.Writes {
		value := string(write.Value)
		if write.Operation == store.OpAdd {
			n, err := strconv.ParseInt(next[write.Key], 10, 64)
			if next[write.Key] != "" && err != nil {
				return store.Result{}, false
			}
			n = max(n+write.N, 0)
			value, result.Counters = strconv.FormatInt(n, 10), append(result.Counters, n)
		}
		if next[write.Key] = value; write.Operation == store.OpDelete || write.Expires == 1 {
			delete(next, write.Key)
		}
	}
	*m, result.Applied = next, true
	return result, true
}
