//go:build linux

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/procura/procura/internal/testworld"
)

const (
	connections = 64
	requests    = 20_000
	rounds      = 5
)

var table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

var rows []string

func TestMain(m *testing.M) {
	code := m.Run()
	if len(rows) > 0 {
		fmt.Fprintln(table, "\nCASE\tPROXY\tCPU/REQUEST\tREQUESTS/S\tP50\tP99\tRATIO")
		for _, row := range rows {
			fmt.Fprintln(table, row)
		}
		_ = table.Flush()
	}
	os.Exit(code)
}

// report adds a figure to the table, with its CPU as a multiple of the reference's.
func report(b *testing.B, name, proxy string, f, reference figure) {
	micros, ratio := float64(f.cpu)/float64(time.Microsecond), float64(f.cpu)/float64(reference.cpu)
	rows = append(rows, fmt.Sprintf("%s\t%s\t%.0f µs\t%.0f\t%.2f ms\t%.2f ms\t%.2f", name, proxy, micros, f.rate, f.p50.Seconds()*1000, f.p99.Seconds()*1000, ratio))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(micros, "cpu-µs/request")
	b.ReportMetric(ratio, "ratio")
}

func BenchmarkPayment(b *testing.B) {
	for _, s := range []scenario{
		{store: "embedded", depth: 2, mandates: 1},
		{store: "embedded", depth: 0, mandates: 1},
		{store: "embedded", depth: 5, mandates: 1},
		{store: "embedded", depth: 2, mandates: 1, idem: true},
		{store: "embedded", depth: 2, mandates: 10_000},
		{store: "redis", depth: 2, mandates: 1},
		{store: "redis", depth: 2, mandates: 10_000},
		{store: "postgres", depth: 2, mandates: 1},
		{store: "postgres", depth: 2, mandates: 10_000},
	} {
		b.Run(s.String(), func(b *testing.B) {
			w, bank := testworld.New(b), startBank(b)
			f := compare(b, connections, requests, rounds, startHAProxy(b, w, bank.URL), s.startPayments(b, w, bank.URL))
			report(b, s.String(), "haproxy", f[0], f[0])
			report(b, s.String(), "procura", f[1], f[0])
		})
	}
}

// TestBothProxiesCarryTheLoad keeps the benchmark working. It times nothing.
func TestBothProxiesCarryTheLoad(t *testing.T) {
	w, bank := testworld.New(t), startBank(t)
	s := scenario{store: "embedded", depth: 2, mandates: 3, idem: true}
	for _, proxy := range []*subject{startHAProxy(t, w, bank.URL), s.startPayments(t, w, bank.URL)} {
		if f := proxy.round(t, 8, 200); f.cpu <= 0 {
			t.Errorf("no CPU time was measured: %+v", f)
		}
		// A proxy that checked nothing would make any ratio meaningless.
		forged := proxy.request(0)
		forged[1][len(forged[1])-20] ^= 'a' ^ 'b'
		if err := proxy.send(forged); err == nil || !strings.HasPrefix(err.Error(), "40") {
			t.Errorf("a forged signature got %v", err)
		}
	}
}
