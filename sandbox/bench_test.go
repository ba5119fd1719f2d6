package sandbox

import (
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
)

// BenchmarkStart times the built binary from its launch to its first visitor's
// playground, for which it has to start a world.
func BenchmarkStart(b *testing.B) {
	start := func() *process.Server { return must.Get(process.StartProcura("sandbox", "--listen", "127.0.0.1:0")) }
	must.Get(0, start().Stop()) // The first one builds it.
	for b.Loop() {
		server := start()
		response := must.Get(http.PostForm(server.URL+"/play", household())) //nolint:bodyclose // The next line does.
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			b.Fatal(response.Status)
		}
		b.StopTimer()
		must.Get(0, server.Stop())
		b.StartTimer()
	}
}

// BenchmarkVisitors reports the memory that the process holds with 1,000 visitors
// who have each approved, paid and been refused before an open live page, once they
// have left, and once their visits have lapsed. It includes the visitors' own ends
// of the connections.
func BenchmarkVisitors(b *testing.B) {
	const visitors, arriving, settling = 1000, 8, 3 * time.Second
	s := newSite(b, Options{})
	for b.Loop() {
		debug.FreeOSMemory()
		b.ReportMetric(megabytesHeld(), "MB-before")
		streams := make([]stream, visitors)
		var crowd sync.WaitGroup
		for first := range arriving {
			crowd.Go(func() {
				for i := first; i < visitors; i += arriving {
					page := s.approved()
					streams[i] = s.watch(page.code())
					s.post(page.path+"/pay", paying("84.30"))
					s.post(page.path+"/pay", paying("200"))
					if !streams[i].await("LIMIT_PER_OPERATION") {
						b.Error("a live page missed a refusal")
					}
				}
			})
		}
		crowd.Wait()
		b.ReportMetric(megabytesHeld(), "MB-crowded")
		b.ReportMetric(float64(memoryInUse())/1e6, "MB-in-use")

		for _, live := range streams {
			live.Close()
		}
		s.server.Client().CloseIdleConnections()
		eventually(b, "the streams have ended", func() bool { return s.rations.streams.count() == 0 })
		time.Sleep(settling)
		b.ReportMetric(megabytesHeld(), "MB-left")
		s.skip(idleLife)
		time.Sleep(settling)
		b.ReportMetric(megabytesHeld(), "MB-after")
	}
}

func megabytesHeld() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Sys-stats.HeapReleased) / 1e6
}
