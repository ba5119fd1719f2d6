package sandbox

import (
	"net/http"
	"slices"
	"time"

	"github.com/procura/procura/sandbox/scenario"
	"github.com/procura/procura/sandbox/world"
)

// runPause lets a watcher follow a scenario.
const runPause = 450 * time.Millisecond

type homePage struct {
	wish
	Origin, Problem string
	Scenarios       []scenario.Scenario
	Command         string
}

// Lists reports whether a payee is ticked.
func (p homePage) Lists(host string) bool { return slices.Contains(p.Payees, host) }

func (s *Sandbox) renderHome(w http.ResponseWriter, r *http.Request, status int, form wish, problem string) {
	s.render(w, status, "home.html", homePage{form, s.origin(r), problem, scenario.All, callCommand(s.origin(r), "$(cat iban.txt)")})
}

func (s *Sandbox) getHome(w http.ResponseWriter, r *http.Request) error {
	usual := world.Household()
	s.renderHome(w, r, http.StatusOK, wish{Purpose: usual.Purpose, Payees: usual.Counterparties, Each: "150", Total: "300", Days: "30", SubAgents: true}, "")
	return nil
}

func (s *Sandbox) postMandate(w http.ResponseWriter, r *http.Request) error {
	if err := readForm(r); err != nil {
		return err
	}
	form := wish{
		Purpose: r.PostForm.Get("purpose"), Payees: r.PostForm["payee"], SubAgents: r.PostForm.Has("sub_agents"),
		Each: r.PostForm.Get("each"), Total: r.PostForm.Get("total"), Days: r.PostForm.Get("days"),
	}
	request, err := form.request()
	if err != nil {
		p := s.explain(err)
		s.renderHome(w, r, p.Status, form, p.Detail)
		return nil
	}
	if !s.rations.take(s.address(r), starts) {
		return errManyStarts
	}
	g, err := s.guests.welcome(r.Context(), request)
	if err != nil {
		return err
	}
	http.Redirect(w, r, "/play/"+s.guests.newSecret(g, playing), http.StatusSeeOther)
	return nil
}

// postRun plays a scenario in a world of its own, where it may move the clock or
// spoil the audit log without touching any visitor.
func (s *Sandbox) postRun(w http.ResponseWriter, r *http.Request) error {
	story, ok := scenario.Find(r.PathValue("name"))
	if !ok {
		return errNoPage
	}
	address := s.address(r)
	if !s.rations.take(address, starts) {
		return errManyStarts
	}
	if !s.rations.runs.enter(address) {
		return errBusy
	}
	started := make(chan string, 1)
	s.background.Go(func() {
		defer s.rations.runs.leave(address)
		defer close(started)
		err := story.Run(s.life, scenario.Options{Pause: runPause, Started: func(record *world.Record) {
			started <- s.guests.keep(show{record: record, scenario: story.Name, summary: story.Summary})
		}})
		if err != nil && s.life.Err() == nil {
			s.options.Logger.Error("a scenario failed", "scenario", story.Name, "error", err)
		}
	})
	code, ok := <-started
	if !ok {
		return errInternal
	}
	http.Redirect(w, r, "/demo/"+code, http.StatusSeeOther)
	return nil
}
