//go:build linux

package bench

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

// BenchmarkFlood has honest agents pay once in each lap of a flood of chains that
// are each new: forged ones, and then authentic ones, about a cache full a lap.
func BenchmarkFlood(b *testing.B) {
	w, call := testworld.New(b), payment()
	s := scenario{store: "embedded", depth: 2, mandates: 1000}
	token := filepath.Join(b.TempDir(), "admin.token")
	must.Succeed(b, os.WriteFile(token, []byte(rand.Text()+rand.Text()), 0o600))
	g := startGateway(b, w, s.store, fmt.Sprintf("admin: {listen: 127.0.0.1:0, token_file: %q}\n", token)+paymentRoute(startBank(b).URL))
	honest, flooder := g.subject(s.payments(w)), s.agents(w)[0]
	authentic := g.subject(func(int) net.Buffers {
		agent := flooder.Delegate()
		return net.Buffers{chainHead(agent), s.sign(agent, call), paymentTail}
	})
	// Only the last signature is wrong, so each costs all the checks.
	stranger := s.agents(w)[0]
	forged := g.subject(func(int) net.Buffers {
		return net.Buffers{chainHead(flooder.Delegate()), s.sign(stranger, call), paymentTail}
	})
	forged.status, forged.answer = http.StatusUnauthorized, []byte("invocation_signature_invalid")

	honest.round(b, connections, requests)
	for _, flood := range []struct {
		name string
		*subject
	}{{"forged", forged}, {"authentic", authentic}} {
		const laps, perLap = 10, 10_000
		var grown int64
		var missed []int
		for range laps {
			stored := diskBytes(g.dir, "audit")
			flood.round(b, connections, perLap)
			grown += diskBytes(g.dir, "audit") - stored
			before := g.cacheMisses(b)
			honest.round(b, connections, s.mandates)
			missed = append(missed, g.cacheMisses(b)-before)
		}
		fmt.Printf("%d %s chains: %d MB resident at most, audit log +%d kB; of %d honest chains, each lap pushed out %v\n",
			laps*perLap, flood.name, memoryMB(honest.pid, "VmHWM"), grown/1000, s.mandates, missed)
	}
	b.ReportMetric(0, "ns/op")
}

var adminURL = regexp.MustCompile(`admin API on (\S+)`)

func (g *gateway) cacheMisses(tb testing.TB) (n int) {
	response, err := http.Get(adminURL.FindStringSubmatch(g.Output())[1] + "/metrics")
	must.Succeed(tb, err)
	defer response.Body.Close()
	_, value, _ := bytes.Cut(must.Get(io.ReadAll(response.Body)), []byte("\nprocura_chain_cache_misses_total "))
	must.Get(fmt.Sscan(string(value), &n))
	return n
}
