package paymenttest

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stripe/stripe-go/v87"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
)

func TestStripesOwnClientPays(t *testing.T) {
	b := providers()["stripe intents"].start(newRig(t), "owner: {check: enrolment}")
	holder := b.agent()
	transport := &agent.Transport{Agent: must.Get(agent.New(holder.Key, holder.Chain)), Audience: testworld.Audience, Origin: b.url}
	// The secret key is the gateway's; the agent never has it.
	client := stripe.NewClient("sk_placeholder", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &b.url, HTTPClient: transport.Client(), EnableTelemetry: new(false), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))
	ctx := agent.WithCall(t.Context(), agent.Call{Action: "payments.transfer", Counterparty: water, Amount: &mandate.Amount{Value: 42_50, Currency: "EUR"}})
	pay := func(destination, key string) (*stripe.PaymentIntent, error) {
		params := &stripe.PaymentIntentCreateParams{
			Amount: new(int64(42_50)), Currency: new("eur"), Customer: new("cus_A"), PaymentMethod: new("pm_1"), Confirm: new(true),
			AllowedPaymentMethodTypes: []*string{new("card")}, Metadata: map[string]string{"bill": "march"},
			TransferData: &stripe.PaymentIntentCreateTransferDataParams{Destination: &destination},
		}
		params.SetIdempotencyKey(key)
		return client.V1PaymentIntents.Create(ctx, params)
	}

	b.mock.answerOnce(answer{http.StatusPaymentRequired, `{"error":{"type":"card_error","code":"card_declined"}}`})
	if _, err := pay("acct_W", "march"); !isDecline(err) {
		t.Fatalf("a decline came back as %v", err)
	}
	for range 2 {
		if intent, err := pay("acct_W", "march"); err != nil || intent.Status != stripe.PaymentIntentStatusSucceeded {
			t.Fatalf("got %v, %v", intent, err)
		}
	}
	if _, err := pay("acct_P", "april"); err == nil {
		t.Fatal("another payee's account was paid")
	}
	b.mock.wantCalls(2)
	b.mock.last().wantHeader(t, "Stripe-Version", stripe.APIVersion)
	b.mock.wantPaid(order{"42.5", "EUR", "acct_W"})
	b.wantSpent(holder, 42_50)
}

func isDecline(err error) bool {
	failure, ok := errors.AsType[*stripe.Error](err)
	return ok && failure.Code == stripe.ErrorCodeCardDeclined
}
