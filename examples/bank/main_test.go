package main

import (
	"context"
	"crypto"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/audit"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBank(t *testing.T) {
	state, pidFile := filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "pid.pem")
	provider := must(identity.NewProvider(identity.ProviderConfig{Issuer: pidIssuer, Key: must(keys.Create(pidFile)), WithoutStatus: true}))
	key := identity.NewKey()
	request := must(agent.Request{
		Actions: []string{"payments.transfer"}, Limits: &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
	}.For(key.Public()))
	root := must(must(provider.NewWallet(identity.Person{Number: "TEST-0001"})).Approve(must(request.Mandate(time.Now()))))
	payer := must(agent.New(key, mandate.Chain{Root: root}))

	var origin string
	start := func() (stop func() error) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		origin = "http://" + listener.Addr().String()
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() {
			defer listener.Close()
			ended <- serve(ctx, listener, state, pidFile)
		}()
		return func() error { cancel(); return <-ended }
	}
	pay := func(account string, euros int64, want string) {
		t.Helper()
		ctx := agent.WithCall(t.Context(), agent.Call{
			Action: "payments.transfer", Counterparty: "water.example", Amount: &mandate.Amount{Value: euros * 100, Currency: "EUR"},
		})
		body := strings.NewReader(fmt.Sprintf(`{"amount":"%d","payee":"water.example"}`, euros))
		req := must(http.NewRequestWithContext(ctx, http.MethodPost, origin+"/accounts/"+account+"/payments", body))
		req.Header.Set("Content-Type", "application/json")
		resp, err := (&agent.Transport{Agent: payer, Audience: "https://bank.example", Origin: origin}).Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got := string(must(io.ReadAll(resp.Body))); !strings.Contains(got, want) {
			t.Errorf("%d EUR from %s: got %s, want %s", euros, account, got, want)
		}
	}

	stop := start()
	pay("1001", 120, "paid 120.00 EUR to water.example; 80.00 EUR left")
	pay("1002", 1, "account_not_owned")
	pay("9999", 1, "account_not_owned")
	pay("1001", 180, "insufficient funds")
	must(0, stop())

	// The books start afresh, and the ledger does not. It gave the 180 back.
	stop = start()
	pay("1001", 181, "limit_total")
	pay("1001", 180, "paid 180.00 EUR")
	must(0, stop())

	auditKey := must(keys.LoadPublic(filepath.Join(state, "audit.pem")))
	if summary := must(audit.Verify(filepath.Join(state, "audit"), audit.VerifyOptions{Keys: []crypto.PublicKey{auditKey}})); summary.Unsigned != 0 {
		t.Errorf("%d records were left unsigned", summary.Unsigned)
	}

	must(0, os.RemoveAll(filepath.Join(state, "data")))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if serve(ctx, listener, state, pidFile) == nil {
		t.Error("a lost store became a fresh budget")
	}
}
