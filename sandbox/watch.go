package sandbox

import (
	"encoding/json/jsontext"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/sandbox/world"
)

// heartbeat keeps proxies from closing a quiet stream, and finds readers who left.
const heartbeat = 20 * time.Second

// A board is a visit as pages show it.
type board struct {
	world.View
	Code, Scenario, Summary string
}

func (s show) board() board {
	view, _ := s.record.View()
	return board{view, s.code, s.scenario, s.summary}
}

// Timeline has a story from its start, and a visit from its newest event.
func (b board) Timeline() []world.Event {
	events := slices.Clone(b.Events)
	if b.Scenario == "" {
		slices.Reverse(events)
	}
	return events
}

// LastCall returns nil before the first.
func (b board) LastCall() *world.Call {
	for _, event := range slices.Backward(b.Events) {
		if event.Call != nil {
			return event.Call
		}
	}
	return nil
}

func (s *Sandbox) lookUp(r *http.Request) (show, error) {
	return s.byCode(s.address(r), r.PathValue("code"))
}

// byCode is the only way in by a code. Once an address has guessed too often it is
// refused right codes too, or the refusals would tell them apart.
func (s *Sandbox) byCode(address netip.Prefix, code string) (show, error) {
	if s.rations.exhausted(address, wrongCodes) {
		return show{}, errGuessing
	}
	if g := s.guests.find(watching, strings.ToUpper(strings.TrimSpace(code))); g != nil {
		return g.show, nil
	}
	s.rations.take(address, wrongCodes)
	return show{}, errNoCode
}

func (s *Sandbox) getByCode(w http.ResponseWriter, r *http.Request) error {
	code := strings.Join(strings.Fields(r.URL.Query().Get("code")), "")
	if strings.Trim(code, ".") == "" {
		return errNoCode
	}
	http.Redirect(w, r, "/demo/"+url.PathEscape(strings.ToUpper(code)), http.StatusSeeOther)
	return nil
}

func (s *Sandbox) getWatch(w http.ResponseWriter, r *http.Request) error {
	watched, err := s.lookUp(r)
	if err == nil {
		s.render(w, http.StatusOK, "watch.html", watched.board())
	}
	return err
}

func (s *Sandbox) getView(w http.ResponseWriter, r *http.Request) error {
	watched, err := s.lookUp(r)
	if err == nil {
		httpapi.Write(w, http.StatusOK, watched.board().View)
	}
	return err
}

// getStream sends, as server-sent events, the pieces of the page that change. The
// same templates make them as made the page, so the script never builds markup.
func (s *Sandbox) getStream(w http.ResponseWriter, r *http.Request) error {
	watched, err := s.lookUp(r)
	if err != nil {
		return err
	}
	address := s.address(r)
	if !s.rations.streams.enter(address) {
		return errManyPages
	}
	defer s.rations.streams.leave(address)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	send := func(message string) bool {
		_, err := io.WriteString(w, message+"\n\n")
		return err == nil && control.Flush() == nil
	}

	var sent world.View
	sent.Version, _ = strconv.Atoi(r.URL.Query().Get("since"))
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		view, changed := watched.record.View()
		_ = control.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		if view.Version != sent.Version || view.State != sent.State {
			if err := update(w, view, sent.Version); err != nil {
				s.logPageFault(err)
				return nil
			}
		}
		if sent = (world.View{Version: view.Version, State: view.State}); !send(":") {
			return nil
		}
		select {
		case <-changed:
		case <-ticker.C:
			s.guests.find(watching, watched.code) // An open page is use.
		case <-watched.gone:
			send("event: gone\ndata: {}")
			return nil
		case <-r.Context().Done():
			return nil
		case <-s.life.Done():
			return nil
		}
	}
}

// update sends each event on its own, so that a slow reader holds only one.
func update(w io.Writer, view world.View, since int) error {
	err := sendPiece(w, "update", board{View: view})
	for _, event := range view.Events {
		if err == nil && event.Version > since {
			err = sendPiece(w, "event", event)
		}
	}
	return err
}

func sendPiece(w io.Writer, name string, data any) error {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, name, data); err != nil {
		return err
	}
	quoted, _ := jsontext.AppendQuote([]byte("data: "), html.String()) // It replaces invalid UTF-8.
	_, err := w.Write(append(quoted, "\n\n"...))
	return err
}
