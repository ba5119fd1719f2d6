package main

import (
	"crypto"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/audit"
	"github.com/procura/procura/examples/internal/trial"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
)

func TestMain(m *testing.M) { trial.Main(m, main) }

func TestRoutesInTheFileAreRefused(t *testing.T) {
	folder := trial.New(t, "1")
	path := filepath.Join(folder.Dir, "procura.yaml")
	must.Get(0, os.WriteFile(path, append(must.Get(os.ReadFile(path)), "routes: [{match: GET /, public: true}]"...), 0o600))
	if _, err := folder.Start(t); err == nil || !strings.Contains(err.Error(), "states its own routes") {
		t.Errorf("got %v", err)
	}
}

func TestBank(t *testing.T) {
	folder := trial.New(t, "300")
	bank, state := must.Get(folder.Start(t)), filepath.Join(folder.Dir, "bank-state")
	pay := func(account string, euros int64, want string) {
		t.Helper()
		ctx := agent.WithCall(t.Context(), agent.Call{
			Action: "payments.transfer", Counterparty: "water.example", Amount: &mandate.Amount{Value: euros * 100, Currency: "EUR"},
		})
		body := strings.NewReader(fmt.Sprintf(`{"amount":"%d","payee":"water.example"}`, euros))
		req := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, bank.URL+"/accounts/"+account+"/payments", body))
		req.Header.Set("Content-Type", "application/json")
		resp, err := (&agent.Transport{Agent: folder.Payer, Audience: "https://bank.example", Origin: bank.URL}).Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got := string(must.Get(io.ReadAll(resp.Body))); !strings.Contains(got, want) {
			t.Errorf("%d EUR from %s: got %s, want %s", euros, account, got, want)
		}
	}

	pay("1001", 120, "paid 120.00 EUR to water.example; 80.00 EUR left")
	pay("1002", 1, "account_not_owned")
	pay("9999", 1, "account_not_owned")
	pay("1001", 180, "insufficient funds")
	must.Get(0, bank.Stop())

	// The books start afresh, and the ledger does not. It gave the 180 back.
	bank = must.Get(folder.Start(t))
	pay("1001", 181, "limit_total")
	pay("1001", 180, "paid 180.00 EUR")
	must.Get(0, bank.Stop())

	auditKey := must.Get(keys.LoadPublic(filepath.Join(state, "audit.pem")))
	if summary := must.Get(audit.Verify(filepath.Join(state, "audit"), audit.VerifyOptions{Keys: []crypto.PublicKey{auditKey}})); summary.Unsigned != 0 {
		t.Errorf("%d records were left unsigned", summary.Unsigned)
	}

	must.Get(0, os.RemoveAll(filepath.Join(state, "data")))
	if _, err := folder.Start(t); err == nil || !strings.Contains(err.Error(), "ledger recover") {
		t.Errorf("a lost store must not become a fresh budget; got %v", err)
	}
}
