//go:build unix

package lull

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestWorkInSocketsIsGathered(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	var gathered atomic.Int64
	go func() {
		defer reader.Close()
		for {
			n, err := reader.Read(make([]byte, 1))
			if err != nil {
				return
			}
			gathered.Add(int64(n))
		}
	}()
	const rounds = 200
	missed := 0
	for sent := range int64(rounds) {
		runtime.Gosched()
		if _, err := writer.WriteString("x"); err != nil {
			t.Fatal(err)
		}
		if Await(func() int { return int(gathered.Load()) }, true); gathered.Load() <= sent {
			missed++
		}
	}
	// The scheduler promises no order, and without the poll nearly all are missed.
	if missed > rounds/4 {
		t.Errorf("%d of %d were left for a later batch", missed, rounds)
	}
}

func TestEndlessWorkEndsTheWait(t *testing.T) {
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			n := 0
			if Await(func() int { n++; return n }, true); n < 2 {
				t.Error("it never gave way")
			}
		})
	}
	writers.Wait()
}
