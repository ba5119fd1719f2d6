//go:build linux

package bench

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

// BenchmarkLatency takes turns at paying the bank directly, paying it through the
// gateway, and syncing the disk, each one at a time. A payment needs two syncs
// before it is forwarded: the store's and the audit log's. In memory they take
// no time, which leaves all the rest.
func BenchmarkLatency(b *testing.B) {
	b.Run("disk", benchmarkLatency)
	b.Run("memory", func(b *testing.B) {
		b.Setenv("TMPDIR", "/dev/shm")
		benchmarkLatency(b)
	})
}

func benchmarkLatency(b *testing.B) {
	w, bank := testworld.New(b), startBank(b)
	guarded := scenario{store: "embedded", depth: 2, mandates: 1}.startPayments(b, w, bank.URL)
	direct := *guarded
	direct.address = strings.TrimPrefix(bank.URL, "http://")

	const n = 1000
	var added, syncs []time.Duration
	for range 9 {
		added = append(added, guarded.round(b, 1, n).p50-direct.round(b, 1, n).p50)
		syncs = append(syncs, twoSyncs(b, n))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(added).Seconds()*1000, "ms-added")
	b.ReportMetric(median(syncs).Seconds()*1000, "ms-of-syncs")
}

// twoSyncs is the median time to append a kilobyte to each of two files, durably.
func twoSyncs(tb testing.TB, n int) time.Duration {
	dir := tb.TempDir()
	files := []*os.File{must.Get(os.Create(filepath.Join(dir, "store"))), must.Get(os.Create(filepath.Join(dir, "log")))}
	defer files[0].Close()
	defer files[1].Close()
	times, record := make([]time.Duration, n), make([]byte, 1024)
	for i := range times {
		started := time.Now()
		for _, file := range files {
			must.Get(file.Write(record))
			must.Succeed(tb, fsync.Data(file))
		}
		times[i] = time.Since(started)
	}
	return median(times)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
