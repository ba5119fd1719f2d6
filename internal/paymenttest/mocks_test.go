package paymenttest

import (
	"cmp"
	"encoding/json/v2"
	"encoding/xml"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A protocol is what a provider's specification says of one endpoint. It reads
// requests with its own code, so that the gateway's reading can be held against it.
type protocol struct {
	// read returns the order in a request, and whether the request is valid.
	read      func(received) (order, bool)
	keyHeader string
	keySyntax *regexp.Regexp
	// An answer is made of status, and of body with a state for its %q.
	status        int
	body, settled string
}

// An order is a payment as the provider understands it. amount is in major units.
type order struct{ amount, currency, to string }

func major(text string, decimals int) string {
	value, ok := new(big.Rat).SetString(text + "e-" + strconv.Itoa(decimals))
	if !ok {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(value.FloatString(8), "0"), ".")
}

func has(values ...string) bool { return !slices.Contains(values, "") }

var (
	uuidSyntax   = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	berlinAmount = regexp.MustCompile(`^-?[0-9]{1,14}(\.[0-9]{1,3})?$`)
	ukAmount     = regexp.MustCompile(`^\d{1,13}$|^\d{1,13}\.\d{1,5}$`)
)

func upTo(n int) *regexp.Regexp { return regexp.MustCompile(fmt.Sprintf(`^\S{1,%d}$`, n)) }

var lenient = json.MatchCaseInsensitiveNames(true)

func berlinWith(read func(received) (order, bool)) protocol {
	return protocol{
		keyHeader: "X-Request-ID", keySyntax: uuidSyntax,
		status: http.StatusCreated, body: `{"transactionStatus":%q,"paymentId":"p-1","_links":{}}`, settled: "ACSC",
		read: func(r received) (order, bool) {
			o, valid := read(r)
			return o, valid && has(r.Header.Get("PSU-IP-Address"))
		},
	}
}

var berlin = berlinWith(func(r received) (o order, valid bool) {
	type transfer struct {
		InstructedAmount struct{ Amount, Currency string }
		CreditorAccount  struct{ IBAN string }
		CreditorName     string
	}
	var body struct {
		transfer
		DebtorAccount struct{ IBAN string }
		Payments      []transfer
	}
	valid = json.Unmarshal([]byte(r.body), &body, lenient) == nil && has(body.DebtorAccount.IBAN)
	if !strings.Contains(r.URL.Path, "/bulk-payments/") {
		body.Payments = []transfer{body.transfer}
	}
	sum := new(big.Rat)
	for _, p := range body.Payments {
		if !berlinAmount.MatchString(p.InstructedAmount.Amount) || !has(p.CreditorName) {
			return o, false
		}
		item, _ := new(big.Rat).SetString(p.InstructedAmount.Amount)
		o = order{major(sum.Add(sum, item).FloatString(3), 0), p.InstructedAmount.Currency, p.CreditorAccount.IBAN}
	}
	return o, valid
})

var pain001 = berlinWith(func(r received) (order, bool) {
	var document struct {
		Amount struct {
			Text     string `xml:",chardata"`
			Currency string `xml:"Ccy,attr"`
		} `xml:"CstmrCdtTrfInitn>PmtInf>CdtTrfTxInf>Amt>InstdAmt"`
		To string `xml:"CstmrCdtTrfInitn>PmtInf>CdtTrfTxInf>CdtrAcct>Id>IBAN"`
	}
	err := xml.Unmarshal([]byte(r.body), &document)
	return order{major(document.Amount.Text, 0), document.Amount.Currency, document.To}, err == nil
})

func uk(member, id string) protocol {
	type instruction struct {
		InstructionIdentification, EndToEndIdentification string

		InstructedAmount struct{ Amount, Currency string }
		CreditorAccount  struct{ SchemeName, Identification, Name string }
	}
	return protocol{
		keyHeader: "x-idempotency-key", keySyntax: upTo(40),
		status: http.StatusCreated, body: `{"Data":{"Status":%q,"` + id + `":"p-1"}}`, settled: "ACSC",
		read: func(r received) (order, bool) {
			var body struct {
				Data struct {
					ConsentID               string
					Initiation, Instruction instruction
				}
				Risk *struct{}
			}
			err := json.Unmarshal([]byte(r.body), &body, lenient)
			i := map[string]instruction{"Initiation": body.Data.Initiation, "Instruction": body.Data.Instruction}[member]
			to := i.CreditorAccount
			return order{major(i.InstructedAmount.Amount, 0), i.InstructedAmount.Currency, to.Identification},
				err == nil && body.Risk != nil && ukAmount.MatchString(i.InstructedAmount.Amount) &&
					has(body.Data.ConsentID, i.InstructionIdentification, i.EndToEndIdentification, to.SchemeName, to.Name) &&
					has(r.Header.Get("x-jws-signature")) && r.Header.Get("Authorization") == "Bearer secret"
		},
	}
}

// decimalsIn takes the currencies that have none and those that have three.
func decimalsIn(currency, zero, three string) int {
	switch {
	case strings.Contains(zero, currency):
		return 0
	case strings.Contains(three, currency):
		return 3
	}
	return 2
}

func stripeAt(destination, body string) protocol {
	return protocol{
		keyHeader: "Idempotency-Key", keySyntax: upTo(255), status: http.StatusOK, body: body, settled: "succeeded",
		read: func(r received) (order, bool) {
			form, err := url.ParseQuery(r.body)
			currency := strings.ToUpper(form.Get("currency"))
			decimals := decimalsIn(currency, "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF", "BHD JOD KWD OMR TND")
			return order{major(form.Get("amount"), decimals), currency, cmp.Or(r.Header.Get("Stripe-Account"), form.Get(destination))},
				err == nil && r.Header.Get("Authorization") == "Bearer secret"
		},
	}
}

var (
	stripeIntents   = stripeAt("transfer_data[destination]", `{"id":"p-1","object":"payment_intent","status":%q}`)
	stripeTransfers = stripeAt("destination", `{"id":"p-1","object":"transfer","description":%q}`)
)

var adyen = protocol{
	keyHeader: "Idempotency-Key", keySyntax: upTo(64),
	status: http.StatusOK, body: `{"resultCode":%q,"pspReference":"p-1"}`, settled: "Authorised",
	read: func(r received) (order, bool) {
		var body struct {
			Amount struct {
				Value    int64
				Currency string
			}
			MerchantAccount, Reference, ReturnURL string
			PaymentMethod                         *struct{}
		}
		err := json.Unmarshal([]byte(r.body), &body, lenient)
		decimals := decimalsIn(body.Amount.Currency, "CVE DJF GNF IDR JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF", "BHD JOD KWD LYD OMR TND")
		return order{major(strconv.FormatInt(body.Amount.Value, 10), decimals), body.Amount.Currency, body.MerchantAccount},
			err == nil && body.PaymentMethod != nil && has(body.Reference, body.ReturnURL) && r.Header.Get("X-API-Key") == "secret"
	},
}

// A mock pays what is valid, and gives a key that it has seen the same answer
// again, errors included.
type mock struct {
	*api
	protocol
	next    *answer
	replays map[string]answer
	paid    []order
}

type answer struct {
	status int
	body   string
}

func startMock(t *testing.T, p protocol) *mock {
	m := &mock{protocol: p, replays: map[string]answer{}}
	m.api = startAPI(t, func(r received) (int, string) {
		o, valid := p.read(r)
		key := r.Header.Get(p.keyHeader)
		if !valid || !p.keySyntax.MatchString(key) {
			t.Errorf("the specification forbids this request: %v %s", r.Header, r.body)
			return http.StatusBadRequest, ""
		}
		if _, seen := m.replays[key]; !seen && m.next != nil {
			m.replays[key], m.next = *m.next, nil
		} else if !seen {
			m.replays[key], m.paid = p.state(p.settled), append(m.paid, o)
		}
		return m.replays[key].status, m.replays[key].body
	})
	return m
}

func (p protocol) state(state string) answer { return answer{p.status, fmt.Sprintf(p.body, state)} }

// answerOnce makes the next new request get this answer, and pay nothing.
func (m *mock) answerOnce(a answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.next = &a
}

func (m *mock) wantPaid(want ...order) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.paid, want) {
		m.t.Fatalf("the provider paid %v, want %v", m.paid, want)
	}
	m.paid = nil
}
