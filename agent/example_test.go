package agent_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
)

// billPayer has a test wallet approve a mandate. A real one is asked through a platform.
func billPayer() *agent.Agent {
	key := identity.NewKey()
	request := must.Get(agent.Request{
		Actions:        []string{"payments.transfer"},
		Counterparties: []string{"water.example", "power.example"},
		Limits:         &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
		MaxDepth:       1,
	}.For(key.Public()))

	provider := must.Get(identity.NewProvider(identity.ProviderConfig{WithoutStatus: true}))
	wallet := must.Get(provider.NewWallet(identity.Person{GivenName: "Maria", FamilyName: "Rossi"}))
	root := must.Get(wallet.Approve(must.Get(request.Mandate(time.Now()))))
	return must.Get(agent.New(key, mandate.Chain{Root: root}))
}

func ExampleTransport() {
	payer := billPayer()
	bank := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		signed := must.Get(payer.Mandate().OpenInvocation(r.Header.Get(binding.HeaderInvocation), time.Now()))
		fmt.Println("signed:", signed.Amount, "to", signed.Counterparty)
	}))
	defer bank.Close()

	client := (&agent.Transport{Agent: payer, Audience: "https://bank.example", Origin: bank.URL}).Client()
	ctx := agent.WithCall(context.Background(), agent.Call{
		Action:       "payments.transfer",
		Counterparty: "water.example",
		Amount:       &mandate.Amount{Value: 42_50, Currency: "EUR"},
	})
	body := strings.NewReader(`{"payee":"water.example","amount":"42.50"}`)
	req := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, bank.URL+"/payments", body))
	req.Header.Set("Content-Type", "application/json")

	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	if refusal := agent.ReadRefusal(resp); refusal != nil {
		log.Fatal(refusal)
	}
	fmt.Println(resp.Status)
	// Output:
	// signed: 42.50 EUR to water.example
	// 200 OK
}

func ExampleAgent_Delegate() {
	key := identity.NewKey()
	request := must.Get(agent.Request{Counterparties: []string{"water.example"}, TTLSeconds: 3600}.For(key.Public()))
	chain := must.Get(billPayer().Delegate(request))

	sub := must.Get(agent.New(key, chain)).Mandate()
	total, _ := sub.Total()
	fmt.Println(sub.Actions, sub.Counterparties, total)
	// Output: [payments.transfer] [water.example] 300.00 EUR
}
