package verifier_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// A bank is asked three times for 120.00 EUR, under a total of 300.00.
func Example() {
	ctx := context.Background()
	provider := must.Get(identity.NewProvider(identity.ProviderConfig{WithoutStatus: true}))

	// The bank sets up once. A real one keeps its ledger with embedded.Open.
	issuers := must.Get(trust.NewIssuers(
		[]trust.Source{{Issuer: provider.Issuer(), Key: provider.PublicKey(), WithoutStatus: true}},
		trust.Options{DefaultVCT: []string{verifier.PIDType}}))
	defer issuers.Close()
	memory := must.Get(embedded.InMemory(embedded.Options{}))
	defer memory.Close()
	spent := must.Get(ledger.Open(ctx, memory, ledger.Options{Create: true}))
	defer spent.Close()
	bank := verifier.New(verifier.Config{Issuers: issuers, Ledger: spent})
	defer bank.Close()

	// Maria approves a mandate for her agent's key.
	key := identity.NewKey()
	bills := mandate.Mandate{
		Version:   mandate.Version,
		ID:        rand.Text(),
		Agent:     must.Get(mandate.NewAgent(key.Public())),
		Actions:   []string{"payments.transfer"},
		Limits:    &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
		NotBefore: time.Now().Unix(),
		Expires:   time.Now().AddDate(0, 0, 7).Unix(),
	}
	wallet := must.Get(provider.NewWallet(identity.Person{GivenName: "Maria"}))
	chain := mandate.Chain{Root: must.Get(wallet.Approve(bills))}

	amount := mandate.Amount{Value: 120_00, Currency: "EUR"}
	for range 3 {
		invocation := mandate.Invocation{
			MandateID: bills.ID, ChainHash: must.Get(chain.Hash()),
			Action: "payments.transfer", Counterparty: "water.example", Amount: &amount,
			Audience: "https://bank.example", Nonce: rand.Text(), IssuedAt: time.Now().Unix(),
		}
		call, err := bank.Verify(ctx, verifier.Request{
			Chain:      must.Get(chain.JSON()),
			Invocation: must.Get(invocation.Sign(key)),
			Audience:   "https://bank.example",
			// What the bank itself reads in the request that it would execute.
			Call: mandate.Call{
				Action:       "payments.transfer",
				Counterparty: mandate.Stated("water.example"),
				Amount:       mandate.Stated(amount),
				ArgsHash:     mandate.Unchecked, // This call has no other arguments.
			},
		})
		if err != nil {
			fmt.Println("refused:", mandate.AsRefusal(err).Code)
			continue
		}
		name, _ := call.Grant().Principal().Claim("given_name")
		fmt.Println("paid", amount, "for", name)
		if err := call.Settle(ctx, ledger.Result{Outcome: ledger.Executed}); err != nil {
			log.Print(err)
		}
	}
	// Output:
	// paid 120.00 EUR for Maria
	// paid 120.00 EUR for Maria
	// refused: LIMIT_TOTAL
}
