package world

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/wallet/api"
)

// Person is whose wallet and account each visit gets a copy of.
const Person = "Maria Rossi"

// ErrNoMandate is the answer to anything that needs an approval, before there is one.
var ErrNoMandate = errors.New("no mandate has been approved yet")

// A Visit is one person with a wallet and an account of their own, and their
// agent. It is safe for concurrent use.
type Visit struct {
	*Record
	// Account is the person's IBAN.
	Account string
	// Key is the agent's.
	Key *ecdsa.PrivateKey

	world  *World
	wallet *identity.Wallet

	// acting orders the steps that change the fields below.
	acting      sync.Mutex
	ticket      *api.Ticket
	consent     *identity.Consent
	agent       *agent.Agent
	privateLink string
	calls       int
	// chains has the hash of each chain that was sent, and chainBytes their length.
	chains     map[string]bool
	chainBytes int
	// inDoubt has the idem of each payment whose outcome is not known.
	inDoubt map[Payment]string
}

// NewVisit issues a PID to a new wallet and opens an account.
func (w *World) NewVisit() (*Visit, error) {
	holder, err := w.provider.NewWallet(identity.Person{GivenName: "Maria", FamilyName: "Rossi", Birthdate: "1985-03-14"})
	if err != nil {
		return nil, err
	}
	v := &Visit{Account: w.Bank.Open(Person), Key: identity.NewKey(), world: w, wallet: holder, chains: map[string]bool{}, inDoubt: map[Payment]string{}}
	v.Record = newRecord(w.skipped)
	return v, nil
}

// Household returns the request that most stories start from.
func Household() agent.Request {
	return agent.Request{
		Purpose: "Pay my household bills", Actions: []string{Pay, Read},
		Counterparties: []string{bank.Lumen, bank.AcquaViva, bank.TeleNord}, Limits: Limits(150_00, 300_00),
		TTLSeconds: 30 * 24 * 60 * 60, MaxDepth: 1,
	}
}

// Limits returns caps in euro cents.
func Limits(each, total int64) *mandate.Limits {
	return &mandate.Limits{Currency: "EUR", PerOperation: &each, Total: &total}
}

// Euros returns an amount in euro cents.
func Euros(cents int64) mandate.Amount { return mandate.Amount{Value: cents, Currency: "EUR"} }

// Ask has the platform put a request to the wallet, over OpenID4VP.
func (v *Visit) Ask(ctx context.Context, request agent.Request) error {
	v.acting.Lock()
	defer v.acting.Unlock()
	request, err := request.For(v.Key.Public())
	if err != nil {
		return err
	}
	if err := v.attest(request); err != nil {
		return err
	}
	if v.ticket, err = v.world.platform.Request(ctx, request); err != nil {
		return err
	}
	if v.consent, err = v.OpenLink(ctx); err != nil {
		return err
	}
	terms := inWords(v.consent.Terms())
	v.change(func(view *View) {
		if v.agent == nil {
			view.State, view.Platform, view.Terms, v.lapses = Pending, v.consent.Platform, terms, v.consent.Expires
		}
	})
	v.Add(Event{Kind: Note, Text: "The agent asks for a mandate, and the wallet shows its terms.", Terms: terms})
	return nil
}

// OpenLink has the wallet fetch and check the last request.
func (v *Visit) OpenLink(ctx context.Context) (*identity.Consent, error) {
	return v.wallet.Open(ctx, v.ticket.Link, v.world.platforms)
}

// Approve has the wallet sign the request, the agent collect its chain, and the
// bank link the approval to the person's account. If the platform says no, the
// error is a [*identity.PlatformError].
func (v *Visit) Approve(ctx context.Context) error {
	// Cut short, this would leave an approval that the agent never gets.
	ctx = context.WithoutCancel(ctx)
	v.acting.Lock()
	defer v.acting.Unlock()
	privateLink, err := v.consent.Approve(ctx)
	if err != nil {
		return err
	}
	result, err := v.Result(ctx)
	if err != nil {
		return err
	}
	grant, err := v.world.verifier.Inspect(*result.Chain)
	if err != nil {
		return err
	}
	if err := v.world.verifier.Ledger().Enrol(ctx, grant.Ledger(), []string{v.Account}, ledger.Note{Actor: "bank"}); err != nil {
		return err
	}
	if v.agent, err = agent.New(v.Key, *result.Chain); err != nil {
		return err
	}
	v.privateLink = privateLink
	v.change(func(view *View) { view.State, v.lapses = Active, time.Unix(grant.Root().Expires, 0) })
	v.learn(grant.Mandates())
	v.Say("%s approves. Her wallet signs exactly these terms.", Person)
	return nil
}

// Decline has the wallet refuse the request.
func (v *Visit) Decline(ctx context.Context) error {
	v.acting.Lock()
	defer v.acting.Unlock()
	if err := v.consent.Decline(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	v.change(func(view *View) { view.State = Declined })
	v.Say("%s declines. The agent gets no mandate.", Person)
	return nil
}

// Result returns what the platform tells the agent of the last request.
func (v *Visit) Result(ctx context.Context) (*api.Result, error) {
	return v.world.platform.Result(ctx, v.ticket.ID)
}

// Agent returns the holder of the approved mandate, or [ErrNoMandate].
func (v *Visit) Agent() (*agent.Agent, error) {
	v.acting.Lock()
	defer v.acting.Unlock()
	if v.agent == nil {
		return nil, ErrNoMandate
	}
	return v.agent, nil
}

// Delegate has the agent pass part of its mandate to a new sub-agent.
func (v *Visit) Delegate(request agent.Request) (*agent.Agent, error) {
	parent, err := v.Agent()
	if err != nil {
		return nil, err
	}
	key := identity.NewKey()
	if request, err = request.For(key.Public()); err != nil {
		return nil, err
	}
	chain, err := parent.Delegate(request)
	if err != nil {
		return nil, err
	}
	child, err := agent.New(key, chain)
	if err != nil {
		return nil, err
	}
	v.learn([]*mandate.Received{child.Root(), child.Mandate()})
	v.Add(Event{Kind: Note, Text: "The agent signs a narrower mandate for a sub-agent.", Terms: scopeOf(&child.Mandate().Mandate)})
	return child, nil
}

// Revoke has the person use the private link that the platform gave their wallet.
// The gateway learns of it from the status list.
func (v *Visit) Revoke(ctx context.Context) error {
	return v.revoke(Person+" revokes the mandate.", func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, v.privateLink+"/revoke", nil)
		if err != nil {
			return err
		}
		response, err := v.world.network.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusSeeOther {
			return fmt.Errorf("the platform answered the revocation with status %d", response.StatusCode)
		}
		return nil
	})
}

// Surrender has the platform revoke the mandate at the agent's wish.
func (v *Visit) Surrender(ctx context.Context) error {
	return v.revoke("The agent gives up its mandate.", func() error {
		return v.world.platform.SetStatus(ctx, v.agent.Root().ID, statuslist.Revoked)
	})
}

func (v *Visit) revoke(news string, revoke func() error) error {
	v.acting.Lock()
	defer v.acting.Unlock()
	if v.agent == nil {
		return ErrNoMandate
	}
	if view, _ := v.View(); view.State == Revoked {
		return nil
	}
	if err := revoke(); err != nil {
		return err
	}
	v.change(func(view *View) { view.State = Revoked })
	v.Say("%s", news)
	return nil
}

// TellBank revokes the mandate at the gateway too, which then need not wait for
// its copy of the status list to lapse.
func (v *Visit) TellBank(ctx context.Context) error {
	holder, err := v.Agent()
	if err != nil {
		return err
	}
	return v.world.verifier.Ledger().Revoke(ctx, ledger.Revocation{MandateHash: holder.Root().Hash}, ledger.Note{Actor: "bank"})
}

// RevokePID has the provider revoke the person's PID, as after a lost phone.
func (v *Visit) RevokePID() error {
	if err := v.world.provider.Revoke(v.wallet.PID); err != nil {
		return err
	}
	v.Say("%s reports her phone lost, and the provider revokes her PID.", Person)
	return nil
}
