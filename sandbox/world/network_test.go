package world

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestNetworkReachesNothingElse(t *testing.T) {
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request left the sandbox") }))
	defer outside.Close()
	client := http.Client{Transport: network{platformHost: http.RedirectHandler(outside.URL, http.StatusFound)}}
	for _, url := range []string{outside.URL, "https://" + platformHost} {
		response, err := client.Get(url)
		if err == nil {
			response.Body.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "outside the sandbox") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
