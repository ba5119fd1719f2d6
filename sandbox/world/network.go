package world

import (
	"fmt"
	"net/http"
	"net/http/httptest"
)

// A network carries requests to handlers in this process, by host. It has no way
// to open a connection, so no link in a mandate can make the sandbox fetch anything.
type network map[string]http.Handler

func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	handler := n[r.URL.Host]
	if handler == nil {
		return nil, fmt.Errorf("%.80q is outside the sandbox", r.URL.Host)
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	response := answer.Result()
	response.Request = r
	return response, nil
}
