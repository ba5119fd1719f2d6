package gateway

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// A slowRegister knows every account, after a second.
type slowRegister struct{}

func (slowRegister) Counterparty(context.Context, string) (string, error) {
	time.Sleep(time.Second)
	return "water.example", nil
}

func (slowRegister) Owns(context.Context, *verifier.Principal, string) (bool, error) {
	time.Sleep(time.Second)
	return true, nil
}

func TestLookUpsEndTogether(t *testing.T) {
	g := &Guard{Payees: slowRegister{}, Owners: slowRegister{}}
	for name, lookUp := range map[string]func(context.Context, []string) error{
		"payees": func(ctx context.Context, accounts []string) error {
			_, err := g.payee(ctx, accounts)
			return err
		},
		"owners": func(ctx context.Context, accounts []string) error { return g.checkClaim(ctx, nil, accounts) },
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := lookUp(t.Context(), make([]string, 10)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			started := time.Now()
			if err := lookUp(t.Context(), make([]string, 5000)); !errors.Is(err, mandate.Internal) || time.Since(started) > lookUpPatience+time.Second {
				t.Errorf("%s: got %v after %v", name, err, time.Since(started))
			}
		})
	}
}
