package testworld

import (
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// StatusLapse is long enough to advance the clock by for every cached status
// list to be fetched again.
const StatusLapse = 61 * time.Second

// Verifier returns a verifier that trusts the world and follows its clock. Unless
// an edit brings a ledger, it has a new one in memory, without an audit log.
func (w *World) Verifier(edits ...func(*verifier.Config)) *verifier.Verifier {
	w.t.Helper()
	options := trust.Options{Client: w.Server.Client(), Now: w.Now, DefaultVCT: []string{verifier.PIDType}}
	issuers, err := trust.NewIssuers([]trust.Source{{Issuer: w.Provider.Issuer(), Key: w.Provider.PublicKey()}}, options)
	w.check(err)
	w.t.Cleanup(issuers.Close)
	publishers, err := trust.NewPublishers([]trust.StatusSource{{Origin: w.Server.URL, Key: w.StatusKey}}, options)
	w.check(err)
	w.t.Cleanup(publishers.Close)

	config := verifier.Config{Issuers: issuers, Publishers: publishers, Now: w.Now}
	for _, edit := range edits {
		edit(&config)
	}
	if config.Ledger == nil {
		config.Ledger = w.newLedger()
	}
	v := verifier.New(config)
	w.t.Cleanup(v.Close)
	return v
}

func (w *World) newLedger() *ledger.Ledger {
	s, err := embedded.InMemory(embedded.Options{Now: w.Now})
	w.check(err)
	w.t.Cleanup(func() { w.check(s.Close()) })
	l, err := ledger.Open(w.t.Context(), s, ledger.Options{Create: true, Now: w.Now})
	w.check(err)
	w.t.Cleanup(func() { w.check(l.Close()) })
	return l
}

// Request returns call, newly signed, as a service would put it to a verifier.
func (a *Agent) Request(call mandate.Call, edits ...func(*mandate.Invocation)) verifier.Request {
	return verifier.Request{Chain: a.JSON(), Invocation: a.Sign(call, edits...), Audience: Audience, Call: call}
}
