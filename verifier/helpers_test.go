package verifier_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

const allow = "ALLOW"

var bill = testworld.Pay("water.example", 42_50)

// newWorld returns a world whose clock stands at the time of forge's drafts.
func newWorld(t testing.TB) *testworld.World {
	w := testworld.New(t)
	w.Set(time.Unix(forge.Now, 0))
	w.Wallet = w.NewWallet(testworld.Maria)
	return w
}

// decide returns "ALLOW", or a refusal's code and depth.
func decide(v *verifier.Verifier, request verifier.Request) string {
	call, err := v.Verify(context.Background(), request)
	refusal, refused := errors.AsType[*mandate.Refusal](err)
	switch {
	case call != nil && err == nil:
		return allow
	case call != nil || !refused || refusal.Detail == "":
		return fmt.Sprint("neither a call nor a refusal with a reason: ", err)
	case refusal.At == mandate.NoDepth:
		return string(refusal.Code)
	}
	return fmt.Sprint(refusal.Code, " at ", refusal.At)
}

func expect(t *testing.T, v *verifier.Verifier, request verifier.Request, want string) {
	t.Helper()
	if got := decide(v, request); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func trusting(t testing.TB, sources ...trust.Source) func(*verifier.Config) {
	issuers := must.Get(trust.NewIssuers(sources, trust.Options{DefaultVCT: []string{verifier.PIDType}}))
	t.Cleanup(issuers.Close)
	return func(c *verifier.Config) { c.Issuers = issuers }
}

var draftIssuer = trust.Source{Issuer: forge.Issuer, Key: forge.Key("issuer").Public(), WithoutStatus: true}

// drafted returns the request of a draft, after an edit.
func drafted(edit func(*forge.Draft)) verifier.Request {
	d := forge.New()
	edit(d)
	chain, invocation := d.Build()
	call := bill
	call.ArgsHash = mandate.Unchecked
	return verifier.Request{Chain: chain, Invocation: invocation, Audience: forge.Audience, Call: call}
}

// books are a ledger whose writes to the store and to the audit log can be seen.
type books struct {
	store.Store
	writes atomic.Int64
	down   atomic.Bool
	log    *audit.Log
	ledger *ledger.Ledger
}

func newBooks(t *testing.T, w *testworld.World) *books {
	b := &books{
		Store: must.Get(embedded.InMemory(embedded.Options{Now: w.Now})),
		log:   must.Get(audit.Open(t.TempDir(), audit.Options{Signer: forge.Key("audit"), Now: w.Now})),
	}
	b.ledger = must.Get(ledger.Open(t.Context(), b, ledger.Options{Create: true, Log: b.log, Now: w.Now}))
	b.writes.Store(0)
	t.Cleanup(func() {
		b.down.Store(false)
		_ = errors.Join(b.ledger.Close(), b.log.Close(), b.Close())
	})
	return b
}

func (b *books) use(c *verifier.Config) { c.Ledger = b.ledger }

func (b *books) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	if b.down.Load() {
		return store.Result{}, errors.New("dial tcp 192.0.2.1:6379: connection refused")
	}
	b.writes.Add(1)
	return b.Store.Apply(ctx, tx)
}

type policy func(*verifier.Verified) error

func (p policy) Allow(_ context.Context, call *verifier.Verified) error { return p(call) }
