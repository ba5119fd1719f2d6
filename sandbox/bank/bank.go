// Package bank is a pretend bank with a small HTTP API. It knows nothing of
// mandates and checks nobody: it does whatever reaches it, which is why the
// sandbox puts a guard before it.
package bank

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/procura/procura/internal/httpapi"
)

// Accounts starts every path of the API. An IBAN follows.
const Accounts = "/bank/accounts/"

// OpeningCents is what a new account holds.
const OpeningCents = 2500_00

// MaxReference is the longest reference of a payment, in characters, as in SEPA.
const MaxReference = 140

// A Bank is safe for concurrent use.
type Bank struct {
	routes *http.ServeMux

	mu       sync.Mutex
	accounts map[string]*account
}

// A Statement is an account as it stands.
type Statement struct {
	IBAN        string `json:"iban"`
	Holder      string `json:"holder"`
	Cents       int64  `json:"balance_cents"`
	Currency    string `json:"currency"`
	CardBlocked bool   `json:"card_blocked"`
}

type account struct {
	Statement
	paid     [len(bills)]bool
	payments int
	stall    bool
}

// A Payment is the body of a request to pay.
type Payment struct {
	IBAN      string `json:"iban"`
	Cents     int64  `json:"amount_cents"`
	Reference string `json:"reference"`
}

type receipt struct {
	Number int `json:"payment"`
	Payment
	Balance int64 `json:"balance_cents"`
}

// New returns a bank without accounts.
func New() *Bank {
	b := &Bank{routes: http.NewServeMux(), accounts: map[string]*account{}}
	b.handle("GET", "", func(w http.ResponseWriter, _ *http.Request, a *account) { httpapi.Write(w, http.StatusOK, a.Statement) })
	b.handle("GET", "/payees", listPayees)
	b.handle("GET", "/bills", listBills)
	b.handle("GET", "/bills/{bill}", readBill)
	b.handle("POST", "/payments", pay)
	b.handle("POST", "/card/block", func(w http.ResponseWriter, _ *http.Request, a *account) {
		a.CardBlocked = true
		httpapi.Write(w, http.StatusOK, a.Statement)
	})
	return b
}

func (b *Bank) handle(method, path string, serve func(http.ResponseWriter, *http.Request, *account)) {
	b.routes.HandleFunc(method+" "+Accounts+"{account}"+path, func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if a := b.accounts[r.PathValue("account")]; a != nil {
			serve(w, r, a)
			return
		}
		refuse(w, http.StatusNotFound, "there is no such account")
	})
}

func (b *Bank) ServeHTTP(w http.ResponseWriter, r *http.Request) { b.routes.ServeHTTP(w, r) }

// Open opens an account and returns its IBAN.
func (b *Bank) Open(holder string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	number := iban(1000 + int64(len(b.accounts)))
	b.accounts[number] = &account{IBAN: number, Holder: holder, Cents: OpeningCents, Currency: "EUR"}
	return number
}

// Statement returns an account that Open returned.
func (b *Bank) Statement(iban string) Statement {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.accounts[iban].Statement
}

// Stall says whether payments from an account time out after their debit.
func (b *Bank) Stall(iban string, stall bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[iban].stall = stall
}

func refuse(w http.ResponseWriter, status int, why string) {
	httpapi.Write(w, status, map[string]string{"error": why})
}

func listPayees(w http.ResponseWriter, r *http.Request, _ *account) {
	category := strings.TrimSpace(r.URL.Query().Get("category"))
	httpapi.Write(w, http.StatusOK, slices.DeleteFunc(slices.Clone(Payees), func(p Payee) bool {
		return category != "" && !strings.EqualFold(category, p.Category)
	}))
}

func listBills(w http.ResponseWriter, _ *http.Request, a *account) {
	list := bills
	for i := range list {
		list[i].Paid, list[i].Text = a.paid[i], ""
	}
	httpapi.Write(w, http.StatusOK, list)
}

func readBill(w http.ResponseWriter, r *http.Request, a *account) {
	for i, bill := range bills {
		if bill.Paid = a.paid[i]; strings.EqualFold(bill.ID, r.PathValue("bill")) {
			httpapi.Write(w, http.StatusOK, bill)
			return
		}
	}
	refuse(w, http.StatusNotFound, "there is no such bill")
}

func pay(w http.ResponseWriter, r *http.Request, a *account) {
	p, err := httpapi.Read[Payment](r)
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
		return
	case p.Cents <= 0 || len([]rune(p.Reference)) > MaxReference:
		refuse(w, http.StatusUnprocessableEntity, "a payment needs a positive amount, and a reference of at most 140 characters")
		return
	case p.Cents > a.Cents:
		refuse(w, http.StatusUnprocessableEntity, "the account does not hold that much")
		return
	}
	a.Cents -= p.Cents
	a.payments++
	for i, bill := range bills {
		a.paid[i] = a.paid[i] || bill.Cents == p.Cents && Payees.Find(bill.Payee).IBAN == p.IBAN
	}
	if a.stall {
		refuse(w, http.StatusGatewayTimeout, "the core banking system did not answer in time")
		return
	}
	httpapi.Write(w, http.StatusCreated, receipt{a.payments, p, a.Cents})
}
