package gateway_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/directory"
	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/internal/yamlfile"
	"github.com/procura/procura/mandate/binding"
)

func numberedIBAN(i int) string { return fmt.Sprintf("DE00%018d", i) }

func numberedHost(i int) string { return fmt.Sprintf("payee-%07d.example", i) }

func payeeFile(b *testing.B, n int) string {
	text := bytes.NewBufferString("counterparty,account\n")
	for i := range n {
		fmt.Fprintf(text, "%s,%s\n", numberedHost(i), numberedIBAN(i))
	}
	path := filepath.Join(b.TempDir(), "payees.csv")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

func routesYAML(n int) []byte {
	var text bytes.Buffer
	for i := range n {
		fmt.Fprintf(&text, "- {match: POST /r%04d/payments, action: payments.transfer, owner: none,\n"+
			"   amount: {value: /cents, unit: minor, currency: EUR}, payee: {account: /iban}}\n", i)
	}
	return text.Bytes()
}

func protect(guard *gateway.Guard, text []byte) http.Handler {
	var routes []gateway.Route
	must.Get(yamlfile.Parse("routes", text, &routes))
	return must.Get(guard.Protect(routes, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
}

// BenchmarkLargeConfiguration makes whole payments, to any route and payee, under a
// small and a large configuration in turn, so that noise hits both alike. It leaves
// out the sockets and the disk, which would only bring the ratio nearer to 1.
func BenchmarkLargeConfiguration(b *testing.B) {
	world := testworld.New(b)
	agent, shared := world.Approve(testworld.Limits(testworld.NoLimit, 1<<50)), world.Verifier()
	sides := []struct {
		routes, payees int
		handler        http.Handler
		took           []time.Duration
	}{{routes: 1, payees: 1}, {routes: 1000, payees: 1_000_000}}
	for i, side := range sides {
		guard := &gateway.Guard{Verifier: shared, Audience: testworld.Audience, Payees: must.Get(directory.ReadPayees(payeeFile(b, side.payees)))}
		sides[i].handler = protect(guard, routesYAML(side.routes))
	}
	for b.Loop() {
		for _, i := range rand.Perm(2) {
			side := &sides[i]
			to := rand.N(side.payees)
			c := sign(agent, http.MethodPost, fmt.Sprintf("/r%04d/payments", rand.N(side.routes)),
				fmt.Sprintf(`{"iban":%q,"cents":1}`, numberedIBAN(to)), testworld.Pay(numberedHost(to), 1))
			request, answer := httptest.NewRequest(c.method, c.target, strings.NewReader(c.body)), httptest.NewRecorder()
			request.Header = c.header
			started := time.Now()
			side.handler.ServeHTTP(answer, request)
			if side.took = append(side.took, time.Since(started)); answer.Code != http.StatusOK {
				b.Fatal(answer.Body)
			}
		}
	}
	small, large := median(sides[0].took), median(sides[1].took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(small, "ns/small")
	b.ReportMetric(large, "ns/large")
	b.ReportMetric(large/small, "large/small")
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

// BenchmarkGrowth reports the time for each item at a size, and its ratio to that
// at a tenth of the size. Time in proportion to size gives 1, and quadratic time 10.
func BenchmarkGrowth(b *testing.B) {
	grow := func(name string, size int, prepare func(b *testing.B, n int) func()) {
		b.Run(name, func(b *testing.B) {
			tenth, whole := prepare(b, size/10), prepare(b, size)
			var tenths, wholes []time.Duration
			for b.Loop() {
				started := time.Now()
				for range 10 {
					tenth()
				}
				between := time.Now()
				whole()
				tenths, wholes = append(tenths, between.Sub(started)), append(wholes, time.Since(between))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(wholes)/float64(size), "ns/item")
			b.ReportMetric(median(wholes)/median(tenths), "growth")
		})
	}
	grow("payees", 1_000_000, func(b *testing.B, n int) func() {
		path := payeeFile(b, n)
		return func() { must.Get(directory.ReadPayees(path)) }
	})
	grow("routes", 1000, func(_ *testing.B, n int) func() {
		text := routesYAML(n)
		return func() { protect(&gateway.Guard{Audience: testworld.Audience, Payees: new(directory.Payees)}, text) }
	})
	grow("body bytes", binding.MaxBodyBytes, func(_ *testing.B, n int) func() {
		route := must.Get(preset.Routes("berlin-group", "", gateway.Route{Owner: binding.Owner{Upstream: true}}))[1]
		route.Amount.MaxItems = n
		reader, header := must.Get(route.Compile([]string{"product"})), http.Header{"Content-Type": {"application/json"}}
		item := `{"instructedAmount":{"currency":"EUR","amount":"1.50"},"creditorAccount":{"iban":"` + numberedIBAN(0) + `"}}`
		body := []byte(`{"payments":[` + strings.Repeat(item+",", n/(len(item)+1)-2) + item + `]}`)
		return func() {
			must.Get(reader.Read(must.Get(binding.ReadHTTP(http.MethodPost, "/", header, body, binding.JSON)), []string{"sepa-credit-transfers"}))
		}
	})
}

// BenchmarkPayeeMemory reports what a million payees hold on to, and how much of
// that the garbage collector has to scan.
func BenchmarkPayeeMemory(b *testing.B) {
	const n = 1_000_000
	heap := func() (live, scanned float64) {
		runtime.GC()
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		return float64(samples[0].Value.Uint64()), float64(samples[1].Value.Uint64())
	}
	path := payeeFile(b, n)
	for b.Loop() {
		liveBefore, scannedBefore := heap()
		payees := must.Get(directory.ReadPayees(path))
		live, scanned := heap()
		runtime.KeepAlive(payees)
		b.ReportMetric((live-liveBefore)/n, "B/payee")
		b.ReportMetric(max(scanned-scannedBefore, 0)/n, "scanned-B/payee")
	}
}
