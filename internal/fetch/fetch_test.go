package fetch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestAQuestionOutlivesAConnectionThatTheServerClosed(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 || r.Header["Idempotency-Key"] != nil {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	for range 2 {
		answer, err := Request{URL: server.URL, Body: []byte("question"), Timeout: time.Minute, MaxBytes: 100}.Do(t.Context(), server.Client())
		if string(answer) != "question" {
			t.Fatalf("got %q, %v", answer, err)
		}
	}
}
