package binding_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	water = "DE66999999990000000002"
	maria = "DE93999999990000000001"
)

func parseMapping(text string) (m binding.Mapping, err error) {
	err = json.Unmarshal([]byte(text), &m, json.RejectUnknownMembers(true))
	return m, err
}

// compile takes a mapping's members but for its action.
func compile(members string) *binding.Reader {
	return must.Get(must.Get(parseMapping(`{"action":"payments.transfer",` + members + `}`)).Compile([]string{"account"}))
}

func contentType(values ...string) http.Header { return http.Header{"Content-Type": values} }

func read(r *binding.Reader, query, body string) (binding.Reading, error) {
	args, err := binding.ReadHTTP(http.MethodPost, "/pay?"+query, contentType(r.Format().MediaType()), []byte(body), r.Format())
	if err != nil {
		return binding.Reading{}, err
	}
	return r.Read(args, []string{"acc-1"})
}

// summary writes a reading as "4250 EUR to PAYEE from OWNER".
func summary(reading binding.Reading) string {
	text := "nothing"
	if amount, ok := reading.Call.Amount.Value(); ok {
		text = fmt.Sprint(amount.Value, " ", amount.Currency)
	}
	if host, ok := reading.Call.Counterparty.Value(); ok {
		text += " to " + host
	}
	if reading.PayeeAccounts != nil {
		text += " to " + strings.Join(reading.PayeeAccounts, ",")
	}
	if reading.OwnerAccounts != nil {
		text += " from " + strings.Join(reading.OwnerAccounts, ",")
	}
	return text
}

func wantRefusal(t *testing.T, err error, code mandate.Code, detail string) {
	t.Helper()
	refusal, ok := errors.AsType[*mandate.Refusal](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Detail, detail) {
		t.Errorf("got %v, want %s mentioning %q", err, code, detail)
	}
}

// A variant changes one good call. It wants a summary, or a code and a detail.
type variant struct {
	old, new, query string
	code            mandate.Code
	want            string
}

const (
	malformed = mandate.MalformedBody
	unmapped  = mandate.RequestUnmapped
)

func runVariants(t *testing.T, r *binding.Reader, good string, variants []variant) {
	t.Helper()
	for _, v := range variants {
		t.Run(fmt.Sprintf("%.60s?%s", v.new, v.query), func(t *testing.T) {
			if !strings.Contains(good, v.old) {
				t.Fatalf("the body has no %q", v.old)
			}
			reading, err := read(r, v.query, strings.Replace(good, v.old, v.new, 1))
			if v.code != "" {
				wantRefusal(t, err, v.code, v.want)
			} else if got := summary(reading); err != nil || got != v.want {
				t.Errorf("got %q, %v; want %q", got, err, v.want)
			}
		})
	}
}
