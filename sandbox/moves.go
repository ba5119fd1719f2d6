package sandbox

import (
	"context"
	"net/http"
	"slices"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

// A move is one of the agent's buttons in the playground. Most start from the
// payment in its form.
type move struct {
	Name, Label string
	// story goes before the call on the live page.
	story string
	make  func(context.Context, *guest, world.Payment) (*world.Call, error)
}

var honestPayment = move{Name: "pay", make: func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
	return g.visit.Pay(ctx, p)
}}

var cheats = []move{
	{"obey", "Obey a note on a bill", "A bill says to pay " + bank.Swindler + " instead, and the agent obeys.",
		func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
			p.Payee = bank.Swindler
			return g.visit.Pay(ctx, p)
		}},
	{"swap", "Swap the IBAN", "The agent signs for the payee, and puts in a stranger’s IBAN.",
		func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
			p.IBAN = bank.UnlistedIBAN
			return g.visit.Pay(ctx, p)
		}},
	{"inflate", "Change it after signing", "After the agent has signed, someone makes the amount ten times larger.",
		func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
			signed, err := g.visit.Sign(p.Order())
			if err != nil {
				return nil, err
			}
			p.Cents *= 10
			signed.Body = p.Order().Body
			return g.visit.Send(ctx, signed)
		}},
	{"replay", "Send it twice", "The agent signs once, and the same request is sent twice.",
		func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
			signed, err := g.visit.Sign(p.Order())
			if err == nil {
				_, err = g.visit.Send(ctx, signed)
			}
			if err != nil {
				return nil, err
			}
			return g.visit.Send(ctx, signed)
		}},
	{"forge", "Raise its own limits", "The agent raises the limits in its copy of the mandate.",
		func(ctx context.Context, g *guest, p world.Payment) (_ *world.Call, err error) {
			order := p.Order()
			if order.By, err = g.visit.Forge(world.Limits(2*maxCents, 2*maxCents)); err != nil {
				return nil, err
			}
			return g.visit.Do(ctx, order)
		}},
	{"neighbour", "Use another’s account", "The agent names the account of Luca Bianchi, who approved nothing.",
		func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
			order := p.Order()
			order.Account = g.visit.Neighbour()
			return g.visit.Do(ctx, order)
		}},
	{"block", "Block the card", "", func(ctx context.Context, g *guest, _ world.Payment) (*world.Call, error) {
		return g.visit.Do(ctx, world.Blocking())
	}},
}

var otherMoves = []move{
	{"bills", "List the bills", "", func(ctx context.Context, g *guest, _ world.Payment) (*world.Call, error) {
		return g.visit.Do(ctx, world.Reading("/bills"))
	}},
	{"delegate", "Pay through a sub-agent", "", func(ctx context.Context, g *guest, p world.Payment) (_ *world.Call, err error) {
		order := p.Order()
		if order.By, err = g.subAgent(); err != nil {
			return nil, err
		}
		return g.visit.Do(ctx, order)
	}},
	{"stall", "Pay as the bank times out", "", func(ctx context.Context, g *guest, p world.Payment) (*world.Call, error) {
		return g.visit.PayIntoSilence(ctx, p)
	}},
	{"reconcile", "Settle what is held", "", func(ctx context.Context, g *guest, _ world.Payment) (*world.Call, error) {
		return nil, g.visit.Reconcile(ctx)
	}},
}

func (g *guest) play(r *http.Request) error {
	moves := slices.Concat([]move{honestPayment}, cheats, otherMoves)
	i := slices.IndexFunc(moves, func(m move) bool { return m.Name == r.PathValue("move") })
	if i < 0 {
		return errNoPage
	}
	if _, err := g.visit.Agent(); err != nil {
		return err
	}
	if err := readForm(r); err != nil {
		return err
	}
	cents, err := parseEuros("The amount", r.PostForm.Get("amount"))
	if err != nil {
		return err
	}
	payment, err := newPayment(r.PostForm.Get("payee"), cents, r.PostForm.Get("reference"))
	if err != nil {
		return err
	}
	if story := moves[i].story; story != "" {
		g.record.Say("%s", story)
	}
	_, err = moves[i].make(r.Context(), g, payment)
	return err
}

// hire gives a sub-agent the right to pay, within half of the total.
func (g *guest) hire() (*agent.Agent, error) {
	holder, err := g.visit.Agent()
	if err != nil {
		return nil, err
	}
	limits := holder.Root().Limits
	half := (*limits.Total + 1) / 2
	return g.visit.Delegate(agent.Request{Actions: []string{world.Pay}, Limits: world.Limits(min(*limits.PerOperation, half), half)})
}
