//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/procura/procura/internal/must"
)

// A subject is a proxy under load.
type subject struct {
	address string
	pid     int
	// request returns a newly signed request, as it goes on the wire.
	request func(i int) net.Buffers
	// Each response must have this status, and answer in its body.
	status int
	answer []byte
}

// A figure is the outcome of one round.
type figure struct {
	cpu      time.Duration // per request
	rate     float64
	p50, p99 time.Duration
}

// cpuTime is all that a process has used, in its threads and in the kernel.
func cpuTime(pid int) time.Duration {
	var used unix.Timespec
	// The id that clock_getcpuclockid(3) gives.
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil {
		panic(err)
	}
	return time.Duration(used.Nano())
}

// round sends n requests, signed beforehand, and fails unless all succeed.
func (s *subject) round(tb testing.TB, connections, n int) figure {
	requests := make([]net.Buffers, n)
	for i := range requests {
		requests[i] = s.request(i)
	}
	conns := make([]net.Conn, connections)
	for i := range conns {
		conns[i] = must.Get(net.Dial("tcp", s.address))
		defer conns[i].Close()
		_ = conns[i].SetDeadline(time.Now().Add(2 * time.Minute))
	}

	latencies, errs := make([]time.Duration, n), make([]error, connections)
	var next atomic.Int64
	var wg sync.WaitGroup
	cpuBefore, started := cpuTime(s.pid), time.Now()
	for c, conn := range conns {
		wg.Go(func() {
			reader, body := bufio.NewReader(conn), new(bytes.Buffer)
			for i := next.Add(1) - 1; i < int64(n) && errs[c] == nil; i = next.Add(1) - 1 {
				sent := time.Now()
				errs[c] = s.exchange(conn, reader, &requests[i], body)
				latencies[i] = time.Since(sent)
			}
		})
	}
	wg.Wait()
	elapsed := time.Since(started)
	// Commits that trail their answers are part of the cost.
	time.Sleep(50 * time.Millisecond)
	cpu := cpuTime(s.pid) - cpuBefore
	must.Succeed(tb, cmp.Or(errs...))
	slices.Sort(latencies)
	return figure{cpu / time.Duration(n), float64(n) / elapsed.Seconds(), latencies[n/2], latencies[n*99/100]}
}

func (s *subject) exchange(conn net.Conn, reader *bufio.Reader, request *net.Buffers, body *bytes.Buffer) error {
	if _, err := request.WriteTo(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body.Reset()
	if _, err := io.Copy(body, response.Body); err != nil {
		return err
	}
	if response.StatusCode != s.status || !bytes.Contains(body.Bytes(), s.answer) {
		return fmt.Errorf("%s: %.500s", response.Status, body)
	}
	return nil
}

// compare loads the subjects in turns, so that a change in the machine's speed
// meets them all, and returns each one's median round by CPU.
func compare(tb testing.TB, connections, n, rounds int, subjects ...*subject) []figure {
	figures := make([][]figure, len(subjects))
	for round := range 1 + rounds {
		for i, s := range subjects {
			// The first round only warms up.
			if f := s.round(tb, connections, n); round > 0 {
				figures[i] = append(figures[i], f)
			}
		}
	}
	medians := make([]figure, len(subjects))
	for i, all := range figures {
		slices.SortFunc(all, func(a, b figure) int { return cmp.Compare(a.cpu, b.cpu) })
		medians[i] = all[len(all)/2]
	}
	return medians
}

// send makes one request on a connection of its own.
func (s *subject) send(request net.Buffers) error {
	conn := must.Get(net.Dial("tcp", s.address))
	defer conn.Close()
	return s.exchange(conn, bufio.NewReader(conn), &request, new(bytes.Buffer))
}
