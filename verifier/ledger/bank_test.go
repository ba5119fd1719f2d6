package ledger

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

const day = 24 * time.Hour

var (
	auditKey, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	auditKeys   = []crypto.PublicKey{auditKey.Public()}
	quiet       = slog.New(slog.DiscardHandler)
)

// A bank is a store with an initialised ledger, to which gateways connect.
type bank struct {
	*server
	t testing.TB
}

func newBank(t testing.TB, remote store.Store) *bank {
	b := &bank{newServer(t, remote), t}
	must.Succeed(t, Init(t.Context(), b.server, t.TempDir()))
	return b
}

// A gateway is a ledger with its audit folder, across restarts.
type gateway struct {
	*Ledger
	t     testing.TB
	store store.Store
	clock func() time.Time
	dir   string
	conn  *connection
	// create is the option of an embedded store's gateway.
	create bool
}

func (b *bank) newGateway() *gateway {
	return &gateway{t: b.t, store: b.server, clock: b.clock.Now, dir: b.t.TempDir()}
}

func (b *bank) gateway() *gateway { return b.newGateway().start() }

func (g *gateway) start() *gateway {
	g.t.Helper()
	must.Succeed(g.t, g.tryStart())
	return g
}

func (g *gateway) tryStart() error {
	log, err := audit.Open(g.dir, audit.Options{Signer: auditKey, Now: g.clock})
	must.Succeed(g.t, err)
	conn := new(connection)
	conn.Store = g.store
	l, err := Open(g.t.Context(), conn, Options{Log: log, Create: g.create, Now: g.clock, Logger: quiet})
	if err != nil {
		must.Succeed(g.t, log.Close())
		return err
	}
	l.retryDelay, l.trailing.delay = time.Millisecond, 0
	g.Ledger, g.conn = l, conn
	g.t.Cleanup(func() { crash(l, conn) })
	return nil
}

func (g *gateway) stop() {
	g.t.Helper()
	must.Succeed(g.t, errors.Join(g.Close(), g.log.Close()))
}

// crash stops a gateway without another word to the store or the log.
func (g *gateway) crash() { crash(g.Ledger, g.conn) }

func crash(l *Ledger, conn *connection) {
	conn.cut.Store(true)
	_ = l.log.Close()
	_ = l.Close()
}

// look is what a gateway does each second.
func (g *gateway) look() error { return g.probe(context.Background()) }

// rest waits for the writes that trail or are being retried.
func (g *gateway) rest() { g.background.Wait() }

func (b *bank) recover(without []string, gateways ...*gateway) (Recovery, error) {
	opts := RecoverOptions{Keys: auditKeys, Without: without, Now: b.clock.Now}
	for _, g := range gateways {
		opts.Dirs = append(opts.Dirs, g.dir)
	}
	return Recover(b.t.Context(), b.server, opts)
}

func (b *bank) mustRecover(gateways ...*gateway) Recovery {
	b.t.Helper()
	report, err := b.recover(nil, gateways...)
	must.Succeed(b.t, err)
	return report
}

func hash(name string) string { return b64.Hash(name) }

func eur(value int64) *mandate.Amount { return &mandate.Amount{Value: value, Currency: "EUR"} }

const uncapped = -1

// link is a mandate that lasts 30 days, for an agent named after it.
func link(name string, total int64) Link {
	l := Link{Hash: hash(name), Agent: hash("agent of " + name), Expires: epoch.Add(30 * day).Unix()}
	if total != uncapped {
		l.Total = eur(total)
	}
	return l
}

func grant(links ...Link) *Grant { return NewGrant(hash("erika"), hash("erika's key"), links) }

// payment is a newly signed call. An empty idem is none.
func (g *gateway) payment(under *Grant, value int64, idem string) Admission {
	return Admission{
		Grant: under, Call: Call{Route: "POST /payments", Action: "payments.transfer", Payee: "water.example", Amount: eur(value)},
		Audience: "https://bank.example", Nonce: rand.Text(), Idem: idem, ArgsHash: hash("arguments"),
		Deadline: g.clock().Add(mandate.MaxInvocationAge),
	}
}

// try admits and records a call, as the verifier does.
func (g *gateway) try(a Admission) (*Hold, error) {
	h, err := g.Admit(context.Background(), a)
	if err == nil {
		_, err = h.Record(context.Background())
	}
	return h, err
}

func (g *gateway) admit(a Admission) *Hold {
	g.t.Helper()
	h, err := g.try(a)
	must.Succeed(g.t, err)
	return h
}

func (g *gateway) settle(h *Hold, result Result) {
	g.t.Helper()
	must.Succeed(g.t, h.Settle(context.Background(), result))
	g.rest()
}

// pay runs a whole call and returns its reservation's id.
func (g *gateway) pay(under *Grant, value int64, idem string, outcome Outcome) string {
	g.t.Helper()
	h := g.admit(g.payment(under, value, idem))
	g.settle(h, Result{Outcome: outcome})
	return h.ID()
}

func (g *gateway) refuses(a Admission, want ...error) {
	g.t.Helper()
	_ = g.refusal(a, want...)
}

func (g *gateway) refusal(a Admission, want ...error) error {
	g.t.Helper()
	_, err := g.try(a)
	for _, want := range want {
		wantError(g.t, err, want)
	}
	return err
}

func (g *gateway) reconcile(id string, outcome Outcome) {
	g.t.Helper()
	_, err := g.Reconcile(context.Background(), id, outcome, Note{Actor: "operator", Reason: "the statement"})
	must.Succeed(g.t, err)
}

// wantSpent checks the root's total.
func (g *gateway) wantSpent(under *Grant, want int64) {
	g.t.Helper()
	balances, err := g.Balances(context.Background(), under.root().Hash)
	must.Succeed(g.t, err)
	var spent int64
	if len(balances) > 0 {
		spent = balances[0].Spent
	}
	if spent != want {
		g.t.Fatalf("%d is spent, want %d", spent, want)
	}
}

func (g *gateway) wantState(id string, want State) {
	g.t.Helper()
	r, err := g.Reservation(context.Background(), id)
	if err != nil || r.State != want {
		g.t.Fatalf("reservation %s is %q (%v), want %q", id, r.State, err, want)
	}
}

func (g *gateway) unsettled(after string) (ids []string) {
	g.t.Helper()
	for r, err := range g.Unsettled(context.Background(), after) {
		must.Succeed(g.t, err)
		ids = append(ids, r.ID)
	}
	return ids
}

func withCause(err error) string { return fmt.Sprintf("%v (cause: %v)", err, errors.Unwrap(err)) }

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %s, want %v", withCause(err), want)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

// copyOf returns a copy of a folder. That of a running gateway's log is what
// kill -9 would leave.
func copyOf(t testing.TB, dir string) string {
	t.Helper()
	to := t.TempDir()
	must.Succeed(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}
