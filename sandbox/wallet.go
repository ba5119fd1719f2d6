package sandbox

import (
	"context"
	"net/http"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/sandbox/world"
)

// A phone is the test wallet's screen.
type phone struct {
	board
	// Path takes the person's answers.
	Path    string
	Problem string
}

func (s *Sandbox) getWallet(w http.ResponseWriter, r *http.Request) error {
	g := s.guests.find(consenting, r.PathValue("secret"))
	if g == nil {
		return errNoLink
	}
	s.render(w, http.StatusOK, "wallet.html", phone{board: g.board(), Path: r.URL.Path})
	return nil
}

func (s *Sandbox) postAnswer(w http.ResponseWriter, r *http.Request) error {
	g, answer := s.guests.find(consenting, r.PathValue("secret")), answers[r.PathValue("move")]
	if g == nil || answer == nil {
		return errNoLink
	}
	path := "/wallet/" + r.PathValue("secret")
	if err := answer(s, r.Context(), g); err != nil {
		p := s.explain(err)
		s.render(w, p.Status, "wallet.html", phone{g.board(), path, p.Detail})
		return nil
	}
	http.Redirect(w, r, path, http.StatusSeeOther)
	return nil
}

// answers are what the person can do.
var answers = map[string]func(*Sandbox, context.Context, *guest) error{
	"approve": (*Sandbox).approve,
	"decline": func(_ *Sandbox, ctx context.Context, g *guest) error { return g.visit.Decline(ctx) },
	"revoke": func(_ *Sandbox, ctx context.Context, g *guest) error {
		return revokeAtOnce(ctx, g, g.visit.Revoke)
	},
}

func (s *Sandbox) approve(ctx context.Context, g *guest) error {
	if err := g.visit.Approve(ctx); err != nil {
		return err
	}
	holder, err := g.visit.Agent()
	if err == nil {
		s.guests.bind(g, signing, b64.Hash(holder.Chain().Root.Presentation))
	}
	return err
}

// revokeAtOnce tells the bank before the platform, so that no call gets through
// once a page says "revoked". Visitors share a clock, which cannot skip the age
// of a status list as a scenario's does.
func revokeAtOnce(ctx context.Context, g *guest, revoke func(context.Context) error) error {
	ctx = context.WithoutCancel(ctx)
	if view, _ := g.record.View(); view.State == world.Revoked {
		return nil
	}
	if err := g.visit.TellBank(ctx); err != nil {
		return err
	}
	return revoke(ctx)
}
