//go:build linux

package bench

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/testworld"
)

// BenchmarkSoak pays for ten minutes, each time under a mandate that the gateway
// has never seen and that stays live. That is the worst case for its caches, and
// long enough for nonces to be pruned. The gateway rests while a round is signed.
func BenchmarkSoak(b *testing.B) {
	w, call, s := testworld.New(b), payment(), scenario{store: "embedded", mandates: 1}
	server := startGateway(b, w, s.store, paymentRoute(startBank(b).URL))
	proxy := &subject{strings.TrimPrefix(server.URL, "http://"), server.PID(), func(int) net.Buffers {
		agent := s.agents(w)[0]
		return net.Buffers{chainHead(agent), s.sign(agent, call), paymentTail}
	}, []byte(paidBody)}

	const perRound = 5000
	mandates, started := 0, time.Now()
	for minute := 1; minute <= 10; minute++ {
		var busy, n float64
		for time.Since(started) < time.Duration(minute)*time.Minute {
			busy += perRound / proxy.round(b, connections, perRound).rate
			n, mandates = n+perRound, mandates+perRound
		}
		fmt.Printf("minute %2d: %7d mandates, %4.0f payments/s, %d MB resident\n", minute, mandates, n/busy, residentMB(server.PID()))
	}
	b.ReportMetric(0, "ns/op")
}

func residentMB(pid int) int {
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)))), &size, &resident))
	return resident * os.Getpagesize() / 1e6
}
