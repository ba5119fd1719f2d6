//go:build linux

package e2e

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A bank is the upstream. What it executed is the truth that tests judge by.
type bank struct {
	*httptest.Server

	mu       sync.Mutex
	executed []execution
	// fate, if set, decides what happens to each order.
	fate func() fate
}

type execution struct {
	order
	argsHash string
}

type fate int

const (
	paid fate = iota
	declined
	paidThenDropped
	droppedUnpaid
)

func newBank(t *testing.T) *bank {
	b := new(bank)
	b.Server = httptest.NewServer(b)
	t.Cleanup(b.Close)
	return b
}

func (b *bank) setFate(decide func() fate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fate = decide
}

func (b *bank) executions() []execution {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.executed)
}

func (b *bank) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.executed)
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var o order
	if json.Unmarshal(body, &o) != nil {
		http.Error(w, "unreadable", http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	decide := b.fate
	b.mu.Unlock()
	outcome := paid
	if decide != nil {
		outcome = decide()
	}
	if outcome == paid || outcome == paidThenDropped {
		b.mu.Lock()
		b.executed = append(b.executed, execution{o, argsHash(r.URL.Path, body)})
		b.mu.Unlock()
	}
	switch outcome {
	case paid:
		_, _ = io.WriteString(w, `{"status":"paid"}`)
	case declined:
		http.Error(w, "declined", http.StatusUnprocessableEntity)
	default:
		panic(http.ErrAbortHandler)
	}
}
