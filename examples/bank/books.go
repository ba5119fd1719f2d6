package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

// routes tell the guard what each request does. Any other request is refused.
var routes = []gateway.Route{{
	// For {"amount": "42.50", "payee": "water.example"}.
	Match:  "POST /accounts/{account}/payments",
	Action: "payments.transfer",
	Amount: binding.Amount{Value: "/amount", Unit: binding.Decimal, Currency: "EUR"},
	Payee:  binding.Payee{Host: "/payee"},
	Owner:  binding.Owner{Account: "path:account", Check: binding.Claim},
}}

// pidIssuer is the provider that "procura mandate test" plays.
const pidIssuer = "https://test-pid.example"

// books stand in for the bank's core system, in memory.
type books struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	// holder is a personal_administrative_number from pidIssuer.
	holder string
	cents  int64
}

func newBooks() *books {
	return &books{accounts: map[string]*account{
		"1001": {holder: "TEST-0001", cents: 200_00},
		"1002": {holder: "TEST-0002", cents: 200_00},
	}}
}

// Owns keeps a person with a valid PID from paying out of another's account.
func (b *books) Owns(_ context.Context, person *verifier.Principal, id string) (bool, error) {
	number, _ := person.Claim("personal_administrative_number")
	account := b.accounts[id]
	return account != nil && person.Issuer == pidIssuer && number == account.holder, nil
}

func (b *books) guardedAPI(guard *gateway.Guard) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /accounts/{account}/payments", b.pay)
	guard.Owners = b
	return guard.Protect(routes, mux)
}

// pay runs only once the amount is reserved. Its status settles the call: 2xx
// spends the amount, 422 gives it back, and 500 or a panic leaves it counted.
func (b *books) pay(w http.ResponseWriter, r *http.Request) {
	// The guard has checked that these are the values in the body.
	signed := gateway.Call(r.Context()).Invocation()
	from := b.accounts[binding.NormalizeAccount(r.PathValue("account"))]

	b.mu.Lock()
	defer b.mu.Unlock()
	if from.cents < signed.Amount.Value {
		http.Error(w, "insufficient funds", http.StatusUnprocessableEntity)
		return
	}
	from.cents -= signed.Amount.Value
	fmt.Fprintf(w, "paid %s to %s; %s left\n", signed.Amount, signed.Counterparty, mandate.Amount{Value: from.cents, Currency: "EUR"})
}
