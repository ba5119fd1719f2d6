package policy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/policy"
)

const module = `package procura

default small := false
small if input.amount.value <= 1000

default allow := false
allow if {
	input.principal.claims.given_name == "Maria"
	input.limits[1].residual == 5750
	input.time.weekday == 7
	time.parse_rfc3339_ns(input.time.iso) == input.time.epoch * 1000000000
}

never if input.amount.value < 0
word := "true"
echo := input
huge := numbers.range(1, 20000)

blocked if to_number(input.counterparty) > 0
broken if not blocked

conflict := true if input.amount.value > 0
conflict := false if input.amount.value > 1
`

func TestOPADecides(t *testing.T) {
	call, _ := delegatedPayment(t)
	server := testserver.OPA(t, module)
	ask := func(rule string) error {
		opa := must.Get(policy.NewOPA(server.URL+"/v1/data/procura"+rule, nil))
		defer opa.Close()
		return opa.Allow(t.Context(), call)
	}
	for rule, want := range map[string]string{
		"/allow": "<nil>", "/small": "rule is false", "/never": "undefined", "/mistyped": "undefined",
		"/word": "not true or false", "/echo": "not true or false", "/huge": "too large", "/conflict": "HTTP 500",
		"/broken": "HTTP 500", "/broken?strict-builtin-errors=false": "<nil>",
	} {
		var err error
		// A busy machine can take longer than OPA is given.
		testserver.Eventually(t, func() error {
			if err = ask(rule); !strings.Contains(fmt.Sprint(err), want) {
				return fmt.Errorf("%s: got %w, want %s", rule, err, want)
			}
			return nil
		})
		if errors.Is(err, verifier.ErrDenied) != (rule == "/small") || strings.Contains(fmt.Sprint(err), "Maria") {
			t.Errorf("%s: got %v", rule, err)
		}
	}
	server.Kill()
	if ask("/allow") == nil {
		t.Error("a call was allowed without OPA")
	}
}

func TestOPAIsNeitherFollowedNorAwaited(t *testing.T) {
	t.Parallel()
	call, _ := delegatedPayment(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "/allow", http.StatusTemporaryRedirect)
		case "/twice":
			fmt.Fprint(w, `{"result":false,"result":true}`)
		case "/silent":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"result":true}`)
		}
	}))
	defer server.Close()
	for _, path := range []string{"/redirect", "/twice", "/silent"} {
		err := must.Get(policy.NewOPA(server.URL+path, nil)).Allow(t.Context(), call)
		if err == nil || path == "/silent" && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

// NewOPA only reads the URL, and connects to nothing.
func TestOPAGetsPersonalDataOnlyInPrivate(t *testing.T) {
	for url, accepted := range map[string]bool{
		"https://opa.example/v1/data/a": true, "http://localhost:8181/v1/data/a": true, "http://[::1]:8181/v1/data/a": true,
		"http://opa.example/v1/data/a": false, "https://user:secret@opa.example/v1/data/a": false, "http://127.0.0.1:8181": false, "opa:8181": false,
	} {
		if _, err := policy.NewOPA(url, nil); (err == nil) != accepted || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
