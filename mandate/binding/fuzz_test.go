package binding_test

import (
	jsonv1 "encoding/json"
	"encoding/xml"
	"errors"
	"math/big"
	"math/rand/v2"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// A payment is what a service built on the standard library would act on.
type payment struct{ amounts, currencies, payees []string }

type service struct {
	reader *binding.Reader
	good   string
	minor  bool
	// splices are what a mutation may insert.
	splices []string
	parse   func(body string) (payment, error)
}

var services = map[binding.Format]service{
	binding.JSON: {jsonReader, jsonBody, false,
		[]string{`"Amount":900,`, `"amount":9,`, `"CURRENCY":"KWD",`, `"Iban":"x",`, `"creditoraccount":{"iban":"x"},`, `"x":1,`, " ", "0", `\u0030`},
		func(body string) (payment, error) {
			var p struct {
				Amount          jsonv1.RawMessage
				Currency        string
				CreditorAccount struct{ IBAN jsonv1.RawMessage }
			}
			err := jsonv1.Unmarshal([]byte(body), &p)
			return payment{[]string{unquote(p.Amount)}, []string{p.Currency}, []string{unquote(p.CreditorAccount.IBAN)}}, err
		}},
	binding.Form: {formReader, formBody, true,
		[]string{"&amount=900&", "&%61mount=9&", ";", "&", "%", "%30", "+", "[]", "=", "0"},
		func(body string) (payment, error) {
			form, err := url.ParseQuery(body)
			return payment{form["amount"], form["currency"], form["transfer_data[destination]"]}, err
		}},
	binding.XML: {xmlReader, xmlBody, false,
		[]string{xmlAmount, xmlTransfer, `<InstdAmt xmlns="urn:x">900</InstdAmt>`, `<IBAN>x</IBAN>`, ` x:Ccy="KWD"`, "<!---->", "<![CDATA[9]]>", "<a/>", "&#48;", "x:", " ", "0"},
		func(body string) (p payment, err error) {
			var document struct {
				Transfers []struct {
					Amount struct {
						Value string `xml:",chardata"`
						Ccy   string `xml:",attr"`
					} `xml:"Amt>InstdAmt"`
					IBAN string
				} `xml:"PmtInf>Tx"`
			}
			err = xml.Unmarshal([]byte(body), &document)
			for _, t := range document.Transfers {
				p = payment{append(p.amounts, strings.TrimSpace(t.Amount.Value)), append(p.currencies, t.Amount.Ccy), append(p.payees, t.IBAN)}
			}
			return p, err
		}},
}

func unquote(raw jsonv1.RawMessage) string {
	text := string(raw)
	_ = jsonv1.Unmarshal(raw, &text) // A number stays as it is written.
	return text
}

// agree fails if the reader accepts a body in which the standard library finds
// another amount or payee.
func (s service) agree(t *testing.T, body string) (accepted bool) {
	reading, err := read(s.reader, "", body)
	if err != nil {
		if _, ok := errors.AsType[*mandate.Refusal](err); !ok {
			t.Fatalf("%q: %v is no refusal", body, err)
		}
		return false
	}
	p, err := s.parse(body)
	if err != nil {
		t.Fatalf("%q was accepted, but: %v", body, err)
	}
	amount, _ := reading.Call.Amount.Value()
	ours, theirs := new(big.Rat), new(big.Rat)
	if ours.SetString(amount.Decimal()); s.minor {
		ours.SetInt64(amount.Value)
	}
	for i, text := range p.amounts {
		value, ok := new(big.Rat).SetString(text)
		if !ok || strings.ToUpper(p.currencies[i]) != amount.Currency {
			t.Fatalf("%q: we read %v, they read %v", body, amount, p)
		}
		theirs.Add(theirs, value)
	}
	for i := range p.payees {
		p.payees[i] = binding.NormalizeAccount(p.payees[i])
	}
	slices.Sort(p.payees)
	if ours.Cmp(theirs) != 0 || !slices.Equal(slices.Compact(p.payees), reading.PayeeAccounts) {
		t.Fatalf("%q: we read %s, they read %v", body, summary(reading), p)
	}
	return true
}

func TestOtherParsersAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, format := range []binding.Format{binding.JSON, binding.Form, binding.XML} {
		s, accepted := services[format], 0
		for range 5000 {
			body := s.good
			for range 1 + random.IntN(2) {
				at := random.IntN(len(body) + 1)
				body = body[:at] + s.splices[random.IntN(len(s.splices))] + body[at:]
			}
			if s.agree(t, body) {
				accepted++
			}
		}
		if accepted < 200 {
			t.Errorf("%s: only %d bodies were accepted, which proves little", format, accepted)
		}
	}
}

func fuzzService(f *testing.F, format binding.Format) {
	s := services[format]
	f.Add(s.good)
	f.Add(s.good + strings.Join(s.splices, ""))
	f.Fuzz(func(t *testing.T, body string) { s.agree(t, body) })
}

func FuzzJSON(f *testing.F) { fuzzService(f, binding.JSON) }
func FuzzForm(f *testing.F) { fuzzService(f, binding.Form) }
func FuzzXML(f *testing.F)  { fuzzService(f, binding.XML) }

// FuzzHash compares the hash with that of another implementation of RFC 8785.
func FuzzHash(f *testing.F) {
	f.Add(jsonBody)
	f.Add(`{"\ue000":-0,"\ud83d\ude00":[1e21,1e-7,0.10],"a":"\u2028\u001f<","":{"b":null,"aa":true}}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		args, err := binding.ReadTool([]byte(arguments))
		if err != nil || arguments == "" || arguments == "null" {
			return
		}
		if want, err := jcs.Transform([]byte(arguments)); err != nil || args.Hash() != b64.Hash(want) {
			t.Fatalf("hashed %s, want %s (%v)", must.Get(args.Lookup("")), want, err)
		}
	})
}

// FuzzTarget checks that decoding an accepted path adds no segment and takes none away.
func FuzzTarget(f *testing.F) {
	f.Add("/a/%41b/.c?x=a+b&t=1&t=%ff")
	f.Add("/a/%2e%2E/b%2f")
	f.Fuzz(func(t *testing.T, target string) {
		if binding.CheckTarget(target) != nil {
			return
		}
		must.Get(binding.ReadHTTP("GET", target, nil, nil, ""))
		raw, _, _ := strings.Cut(target, "?")
		count := func(p string) int { return len(strings.FieldsFunc(p, func(r rune) bool { return r == '/' })) }
		if decoded, err := url.PathUnescape(raw); err == nil && count(path.Clean(decoded)) != count(raw) {
			t.Fatalf("%s resolves to %s", raw, path.Clean(decoded))
		}
	})
}
