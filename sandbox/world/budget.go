package world

import (
	"context"
	"errors"
	"slices"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// maxBudgets bounds the sub-agents that are shown. The ledger counts them all.
const maxBudgets = 8

// A Budget is one mandate of a chain, and what the ledger has counted against it.
type Budget struct {
	Hash  string `json:"hash"`
	Depth int    `json:"depth"`
	// The amounts are euro cents. Total is 0 if the mandate has none of its own.
	Total int64 `json:"total"`
	Spent int64 `json:"spent"`
	// Held is reserved for calls whose outcome is not known.
	Held int64 `json:"held"`
}

// Left is what can still be spent, as far as this mandate goes.
func (b Budget) Left() int64 { return max(b.Total-b.Spent-b.Held, 0) }

// scopeOf returns the terms that tell one mandate of a chain from another.
func scopeOf(m *mandate.Mandate) []mandate.Term {
	return slices.DeleteFunc(inWords(m.Terms()), func(t mandate.Term) bool {
		return t.Label == "Purpose" || t.Label == "Valid" || t.Label == "Sub-agents"
	})
}

// learn adds the mandates of a chain to the picture, unless its root is forged.
func (v *Visit) learn(mandates []*mandate.Received) {
	v.change(func(view *View) {
		if len(mandates) == 0 || len(view.Budgets) > 0 && view.Budgets[0].Hash != mandates[0].Hash {
			return
		}
		for _, m := range mandates {
			if len(view.Budgets) < maxBudgets && !slices.ContainsFunc(view.Budgets, func(b Budget) bool { return b.Hash == m.Hash }) {
				total, _ := m.Total()
				view.Budgets = append(view.Budgets, Budget{Hash: m.Hash, Depth: m.Depth, Total: total.Value})
			}
		}
	})
}

// takeStock copies the ledger's and the bank's figures into the record.
func (v *Visit) takeStock(ctx context.Context, newDoubt bool) error {
	v.acting.Lock()
	defer v.acting.Unlock()
	if v.agent == nil {
		return nil
	}
	root := v.agent.Root().Hash
	balances, err := v.world.verifier.Ledger().Balances(ctx, root)
	if err != nil {
		return err
	}
	var unknown []ledger.Reservation
	// Listing reads the whole world's open reservations, so it needs a reason.
	if view, _ := v.View(); newDoubt || view.Budgets[0].Held > 0 {
		if unknown, err = v.unknown(ctx, root); err != nil {
			return err
		}
	}
	v.change(func(view *View) {
		view.Balance = v.world.Bank.Statement(v.Account).Cents
		for i := range view.Budgets {
			b := &view.Budgets[i]
			b.Held = 0
			for _, r := range unknown {
				if r.Amount != nil && slices.Contains(r.Mandates, b.Hash) {
					b.Held += r.Amount.Value
				}
			}
			for _, balance := range balances {
				if balance.MandateHash == b.Hash && balance.Cap == "total" {
					b.Spent = balance.Spent - b.Held
				}
			}
		}
	})
	return nil
}

func (v *Visit) unknown(ctx context.Context, root string) (list []ledger.Reservation, err error) {
	for r, err := range v.world.verifier.Ledger().Unsettled(ctx, "") {
		if err != nil {
			return nil, err
		}
		if r.State == ledger.Unknown && r.Mandates[0] == root {
			list = append(list, r)
		}
	}
	return list, nil
}

// ErrNothingHeld is the answer to Reconcile when no outcome is in doubt.
var ErrNothingHeld = errors.New("no payment is in doubt")

// Reconcile has the bank's operator settle the payments whose outcome is unknown.
// This bank fails only after a debit, so they were all executed.
func (v *Visit) Reconcile(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	holder, err := v.Agent()
	if err != nil {
		return err
	}
	unknown, err := v.unknown(ctx, holder.Root().Hash)
	if err != nil {
		return err
	}
	if len(unknown) == 0 {
		return ErrNothingHeld
	}
	for _, r := range unknown {
		note := ledger.Note{Actor: "bank", Reason: "found on the statement"}
		if _, err := v.world.verifier.Ledger().Reconcile(ctx, r.ID, ledger.Executed, note); err != nil {
			return err
		}
	}
	v.world.trail.expect()
	v.Say("The bank’s operator finds the debit on the statement, and tells the ledger.")
	return v.takeStock(ctx, false)
}
