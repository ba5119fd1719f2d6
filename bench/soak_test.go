//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

// BenchmarkSoak pays for ten minutes, each time under a mandate that the gateway
// has never seen and that stays live. That is the worst case for its caches, and
// long enough for nonces to be pruned. The gateway rests while a round is signed.
func BenchmarkSoak(b *testing.B) {
	w, call, s := testworld.New(b), payment(), scenario{store: "embedded", mandates: 1}
	g := startGateway(b, w, s.store, paymentRoute(startBank(b).URL))
	proxy := g.subject(func(int) net.Buffers {
		agent := s.agents(w)[0]
		return net.Buffers{chainHead(agent), s.sign(agent, call), paymentTail}
	})

	const perRound = 5000
	mandates, started := 0, time.Now()
	for minute := 1; minute <= 10 || mandates < 1_000_000; minute++ {
		var busy, n float64
		for time.Since(started) < time.Duration(minute)*time.Minute {
			busy += perRound / proxy.round(b, connections, perRound).rate
			n, mandates = n+perRound, mandates+perRound
		}
		fmt.Printf("minute %2d: %7d mandates, %4.0f payments/s, %d MB resident, %d at most, store %d MB\n",
			minute, mandates, n/busy, memoryMB(proxy.pid, "VmRSS"), memoryMB(proxy.pid, "VmHWM"), diskBytes(g.dir, "data")/1e6)
	}
	must.Succeed(b, g.Stop())
	fmt.Printf("%d of %d nonces are still stored\n", storedNonces(b, g.dir), mandates)
	g.start(b)
	b.ReportMetric(0, "ns/op")
}

// memoryMB reads a line of /proc/PID/status, and is 0 for a process that has ended.
func memoryMB(pid int, name string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := bytes.Cut(status, []byte(name+":"))
	var kiB int
	_, _ = fmt.Sscan(string(line), &kiB)
	return kiB * 1024 / 1e6
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// storedNonces counts the embedded store's records of brief keys.
func storedNonces(tb testing.TB, dir string) (n int) {
	db := must.Get(pebble.Open(filepath.Join(dir, "data"), &pebble.Options{ReadOnly: true, Logger: quiet{pebble.DefaultLogger}}))
	iter := must.Get(db.NewIter(&pebble.IterOptions{LowerBound: []byte("b"), UpperBound: []byte("c")}))
	for iter.First(); iter.Valid(); iter.Next() {
		n++
	}
	must.Succeed(tb, cmp.Or(iter.Close(), db.Close()))
	return n
}

func diskBytes(dir, folder string) (size int64) {
	// A compaction may delete files meanwhile.
	_ = filepath.Walk(filepath.Join(dir, folder), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
