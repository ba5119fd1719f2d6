// Package world puts the real platform, gateway, ledger and audit log around a
// pretend bank, inside one process and by default without a socket.
//
// Start with [New] and [World.NewVisit]. A [Visit] is one invented person, their
// wallet and account, an agent, and the record of all that happens between them.
package world

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/platform"
)

// The actions of the bank's routes.
const (
	Pay       = "payments.transfer"
	Read      = "account.read"
	BlockCard = "card.block"
)

var actionWords = map[string]string{Pay: "make payments", Read: "read the account and its bills", BlockCard: "block the card"}

// inWords says what the bank's actions mean. Any other stays as it is signed.
func inWords(terms []mandate.Term) []mandate.Term {
	for i, term := range terms {
		if term.Label == "May do" {
			actions := strings.Split(term.Text, ", ")
			for j, action := range actions {
				actions[j] = cmp.Or(actionWords[action], action)
			}
			terms[i].Text = strings.Join(actions, ", ")
		}
	}
	return terms
}

// Audience is the bank's name in invocations.
const Audience = "https://bank.example"

const (
	pidHost      = "pid.example"
	platformHost = "platform.example"
)

// A World is safe for concurrent use. Its ledger is in memory and its audit log
// in a temporary folder, and both go when it is closed.
type World struct {
	Bank *bank.Bank
	// Neighbour is an account that belongs to no visitor.
	Neighbour string
	// Servers is empty unless the world is on loopback.
	Servers []Server

	skipped   *atomic.Int64
	network   network
	provider  *identity.Provider
	scaIssuer *identity.Provider
	register  *identity.Provider
	platforms identity.Platforms
	platform  *platform.Platform
	verifier  *verifier.Verifier
	gateway   http.Handler
	auditKey  crypto.Signer
	trail     trail

	// running is held for reading by each call to the gateway.
	running sync.RWMutex
	// closers is nil once the world has stopped.
	closers []func() error
}

// Options are all optional.
type Options struct {
	// Logger hears of failures in the real parts.
	Logger *slog.Logger
	// Loopback has the parts talk over TCP, each on a port of its own.
	Loopback bool
}

// New starts a world.
func New(ctx context.Context, options Options) (*World, error) {
	dir, err := os.MkdirTemp("", "procura-sandbox-")
	if err != nil {
		return nil, err
	}
	w := &World{Bank: bank.New(), skipped: new(atomic.Int64), auditKey: identity.NewKey()}
	w.Neighbour, w.trail.dir = w.Bank.Open("Luca Bianchi"), dir
	if err := w.start(ctx, options); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *World) start(ctx context.Context, options Options) error {
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	w.closers = append(w.closers, w.trail.read)
	log, err := audit.Open(w.trail.dir, audit.Options{Signer: w.auditKey, Now: w.Now})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, log.Close)
	state, err := embedded.InMemory(embedded.Options{Now: w.Now})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, state.Close)
	books, err := ledger.Open(ctx, state, ledger.Options{Log: log, Create: true, Logger: logger, Now: w.Now})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, books.Close)

	if w.provider, err = identity.NewProvider(identity.ProviderConfig{Issuer: "https://" + pidHost, Now: w.Now}); err != nil {
		return err
	}
	w.network = network{pidHost: w.provider}
	statusKey := identity.NewKey()
	if err := w.startVerifier(books, statusKey.Public(), logger); err != nil {
		return err
	}
	if err := w.startPlatform(state, log, statusKey, logger); err != nil {
		return err
	}
	guard := &gateway.Guard{Verifier: w.verifier, Audience: Audience, Payees: bank.Payees, Logger: logger}
	if options.Loopback {
		return w.startOnLoopback(guard)
	}
	w.gateway, err = guard.Protect(routes(""), w.Bank)
	return err
}

func (w *World) startVerifier(books *ledger.Ledger, statusKey crypto.PublicKey, logger *slog.Logger) error {
	options := trust.Options{Client: &http.Client{Transport: w.network}, Now: w.Now, Logger: logger, DefaultVCT: []string{verifier.PIDType}}
	issuers, err := trust.NewIssuers([]trust.Source{{Issuer: w.provider.Issuer(), Key: w.provider.PublicKey()}}, options)
	if err != nil {
		return err
	}
	w.onStop(issuers.Close)
	publishers, err := trust.NewPublishers([]trust.StatusSource{{Origin: "https://" + platformHost, Key: statusKey}}, options)
	if err != nil {
		return err
	}
	w.onStop(publishers.Close)
	extensions, err := w.startExtensions(options)
	if err != nil {
		return err
	}
	w.verifier = verifier.New(verifier.Config{Issuers: issuers, Publishers: publishers, Ledger: books, Extensions: extensions, Now: w.Now, CacheBytes: 256 << 10})
	w.onStop(w.verifier.Close)
	return nil
}

func (w *World) startPlatform(state store.Store, log *audit.Log, statusKey crypto.Signer, logger *slog.Logger) error {
	access, err := identity.NewAccess("Sandbox agent platform", platformHost, w.Now())
	if err != nil {
		return err
	}
	w.platforms = identity.Platforms{Roots: access.Roots(), Transport: w.network}
	w.platform, err = platform.New(platform.Config{
		PublicURL: "https://" + platformHost,
		Wallet:    wallet.Config{Key: access.Key, Certificates: access.Certificates, Verifier: w.verifier},
		StatusKey: statusKey, Store: state, Audit: log, Logger: logger, Now: w.Now,
	})
	w.network[platformHost] = w.platform
	return err
}

// routes are all that the bank's operator has to write.
func routes(upstream string) []gateway.Route {
	route := func(method, path, action string) gateway.Route {
		return gateway.Route{Match: method + " " + bank.Accounts + "{account}" + path, Upstream: upstream,
			Action: action, Amount: binding.Amount{None: true}, Payee: binding.Payee{None: true},
			Owner: binding.Owner{Account: "path:account", Check: binding.Enrolment}}
	}
	pay := route("POST", "/payments", Pay)
	pay.Amount = binding.Amount{Value: "/amount_cents", Unit: binding.Minor, Currency: "EUR"}
	pay.Payee = binding.Payee{Account: "/iban"}
	return []gateway.Route{
		pay, route("POST", "/card/block", BlockCard),
		route("GET", "", Read), route("GET", "/payees", Read), route("GET", "/bills", Read), route("GET", "/bills/{bill}", Read),
	}
}

func (w *World) onStop(stop func()) {
	w.closers = append(w.closers, func() error { stop(); return nil })
}

// Now is the world's clock.
func (w *World) Now() time.Time { return time.Now().Add(time.Duration(w.skipped.Load())) }

// Skip moves the clock ahead, for everyone in the world but its agents, whose
// calls turn stale once it has skipped two minutes.
func (w *World) Skip(d time.Duration) { w.skipped.Add(int64(d)) }

// Audit returns the audit log's folder and the key that verifies it.
func (w *World) Audit() (dir string, key crypto.PublicKey) { return w.trail.dir, w.auditKey.Public() }

// Stop lets the calls under way finish, and seals the audit log. Visits can still
// be viewed.
func (w *World) Stop() (err error) {
	w.running.Lock()
	defer w.running.Unlock()
	for _, stop := range slices.Backward(w.closers) {
		err = errors.Join(err, stop())
	}
	w.closers = nil
	w.trail.stop()
	return err
}

// Close stops the world and deletes its audit log.
func (w *World) Close() error { return errors.Join(w.Stop(), os.RemoveAll(w.trail.dir)) }
