package directory_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/gateway/directory"
	"github.com/procura/procura/internal/must"
)

const isWater = `{"counterparty":"Water.example","name":"Water Company"}`

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func payeesAt(url string) *directory.PayeeService {
	return must.Get(directory.NewPayeeService(directory.Service{URL: url, Timeout: 20 * time.Second, Cache: time.Hour}))
}

func TestAnAccountStaysTextInTheURL(t *testing.T) {
	var last atomic.Pointer[http.Request]
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		fmt.Fprint(w, isWater)
	})
	inQuery, inPath := payeesAt(url+"/payees?account={account}"), payeesAt(url+"/payees/{account}")
	for account, fitsAPath := range map[string]bool{"a&account=b": true, "a?b#c": true, "a b+c": true, "UK:1@é": true, "../x": false, "..": false, "a%2Fb": false, "a;b": false} {
		must.Get(inQuery.Counterparty(t.Context(), account))
		if query := last.Swap(nil).URL.Query(); len(query) != 1 || len(query["account"]) != 1 || query.Get("account") != account {
			t.Errorf("%q arrived as %v", account, query)
		}
		host := must.Get(inPath.Counterparty(t.Context(), account))
		if r := last.Load(); (r != nil) != fitsAPath || (host == "water.example") != fitsAPath || r != nil && r.URL.Path != "/payees/"+account {
			t.Errorf("%q arrived as %v and gave %q", account, r, host)
		}
	}
}

func TestAnswersAreCachedBrieflyAndFailuresNever(t *testing.T) {
	var asked atomic.Int64
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, isWater)
	}) + "/{account}"
	payees := payeesAt(url)
	_, err := payees.Counterparty(t.Context(), waterIBAN)
	wantError(t, err, "503")
	for range 3 {
		must.Get(payees.Counterparty(t.Context(), waterIBAN))
	}
	if asked.Load() != 2 {
		t.Fatalf("asked %d times, want 2", asked.Load())
	}
	brief := must.Get(directory.NewPayeeService(directory.Service{URL: url, Timeout: 20 * time.Second, Cache: time.Millisecond}))
	for deadline := time.Now().Add(20 * time.Second); asked.Load() < 4; must.Get(brief.Counterparty(t.Context(), waterIBAN)) {
		if time.Now().After(deadline) {
			t.Fatal("the answer is kept for good")
		}
	}
}

func TestABadAnswerIsAnOutage(t *testing.T) {
	good := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for name, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, good+r.URL.Path, http.StatusFound) },
		"page":     func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "<p>", r.URL.Path) },
		"no host": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"counterparty":%q,"owns":"yes"}`, waterIBAN)
		},
		"empty":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"too large": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", 1<<20), isWater) },
		"hang-up":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		url := serve(t, handler)
		_, payeeErr := payeesAt(url+"/{account}").Counterparty(t.Context(), waterIBAN)
		owners := must.Get(directory.NewOwnerService(directory.Service{URL: url}, directory.Claim{}))
		_, ownerErr := owners.Owns(t.Context(), person("i", `{"personal_administrative_number":"7"}`), waterIBAN)
		for _, err := range []error{payeeErr, ownerErr} {
			if err == nil || strings.Contains(err.Error(), waterIBAN) {
				t.Errorf("%s: got %v, want an error without the account", name, err)
			}
		}
	}
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := must.Get(directory.NewPayeeService(directory.Service{URL: silent + "/{account}", Timeout: 20 * time.Millisecond})).Counterparty(t.Context(), "7")
	wantError(t, err, "deadline")
}

func TestUnfitURLs(t *testing.T) {
	for url := range strings.FieldsSeq("https://d.example/payees http://d.example/{account} https://{account}.example/ https://u:p@d.example/{account} https://d.example/#{account}") {
		_, err := directory.NewPayeeService(directory.Service{URL: url})
		wantError(t, err, "must")
	}
}
