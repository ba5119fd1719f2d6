package bridge

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
)

// A payment is one intention. It is on disk before its first attempt is sent, and
// stays there until the client has known of its success for the duplicate window,
// or until every attempt has certainly not run.
type payment struct {
	Idem string `json:"idem"`
	// Repeat tells apart payments whose arguments are identical.
	Repeat int `json:"repeat"`
	// Root and Agent are the scope in which the gateway knows Idem.
	Root  string `json:"root"`
	Agent string `json:"agent"`

	Tool    string          `json:"tool"`
	Payee   string          `json:"payee,omitempty"`
	Amount  *mandate.Amount `json:"amount,omitzero"`
	Started time.Time       `json:"started"`

	// Doubtful counts the attempts that may have run.
	Doubtful int  `json:"doubtful"`
	Executed bool `json:"executed,omitzero"`
	// Until is the end of the duplicate window, which opens once the client is told.
	Until time.Time `json:"until,omitzero"`
}

func (p payment) hasLapsed() bool { return !p.Until.IsZero() && time.Now().After(p.Until) }

func (p payment) String() string {
	text := p.Tool
	if p.Amount != nil {
		text += " of " + p.Amount.String()
	}
	if p.Payee != "" {
		text += " to " + p.Payee
	}
	return fmt.Sprintf("%s, first sent at %s (idem %s)", text, p.Started.UTC().Format(time.RFC3339), p.Idem)
}

// An intention is the file of the payments with one tool and the same arguments.
// It spans mandates, to recognise a retry under a renewed one.
type intention struct {
	state *state
	path  string
}

func (s *state) intention(audience, tool, argsHash string) intention {
	name := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", audience, tool, argsHash))
	return intention{s, s.path(paymentsDir, fmt.Sprintf("%x.json", name[:20]))}
}

func (s *state) intentions() (all []intention, err error) {
	entries, err := os.ReadDir(s.path(paymentsDir))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			all = append(all, intention{s, s.path(paymentsDir, entry.Name())})
		}
	}
	return all, err
}

// change durably replaces the payments that have not lapsed with what edit returns.
func (i intention) change(edit func([]payment) []payment) error {
	return i.state.locked(func(*summary) error {
		var before []payment
		if err := readJSON(i.path, &before); err != nil {
			return err
		}
		after := edit(slices.DeleteFunc(slices.Clone(before), payment.hasLapsed))
		switch {
		case slices.Equal(before, after):
			return nil
		case len(after) == 0:
			// If a loss of power undoes this, the worst is an idem used again.
			return os.Remove(i.path)
		}
		return writeJSON(i.path, after)
	})
}

// begin counts an attempt at wanted, and returns the payment whose idem it must
// carry. If it may not be sent, that is the payment which stands in the way.
func (i intention) begin(wanted payment) (p payment, send bool, err error) {
	err = i.change(func(all []payment) []payment {
		same := slices.IndexFunc(all, func(other payment) bool { return other.Repeat == wanted.Repeat })
		open := slices.IndexFunc(all, func(other payment) bool { return !other.Executed })
		switch {
		case same >= 0:
			if send = all[same].Root == wanted.Root && all[same].Agent == wanted.Agent; send {
				all[same].Doubtful++
				all[same].Until = time.Time{}
			}
			p = all[same]
		case open >= 0:
			p = all[open]
		default:
			p, send = wanted, true
			p.Idem, p.Started, p.Doubtful = agent.NewIdem(), time.Now().UTC().Truncate(time.Second), 1
			all = append(all, p)
		}
		return all
	})
	return p, send && err == nil, err
}

// amend edits one payment, unless it is gone, and returns it as edited.
func (i intention) amend(idem string, edit func(*payment)) (p payment, err error) {
	err = i.change(func(all []payment) []payment {
		if at := slices.IndexFunc(all, func(other payment) bool { return other.Idem == idem }); at >= 0 {
			edit(&all[at])
			p = all[at]
		}
		return slices.DeleteFunc(all, func(other payment) bool { return other.Doubtful <= 0 && !other.Executed })
	})
	return p, err
}

func (s *state) sweep() error {
	all, err := s.intentions()
	for _, i := range all {
		err = errors.Join(err, i.change(func(kept []payment) []payment { return kept }))
	}
	return err
}

// unresolved returns the payments whose outcome is not known, newest first.
func (s *state) unresolved() (open []payment, err error) {
	all, err := s.intentions()
	for _, i := range all {
		var payments []payment
		err = errors.Join(err, readJSON(i.path, &payments))
		open = append(open, slices.DeleteFunc(payments, func(p payment) bool { return p.Executed })...)
	}
	slices.SortFunc(open, func(a, b payment) int { return b.Started.Compare(a.Started) })
	return open, err
}

// Forget drops the payment with this idem from a state folder, and describes it.
// The same call is then a new payment, so first ask the service whether it ran.
func Forget(stateDir, idem string) (description string, err error) {
	all, err := (&state{stateDir}).intentions()
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is not a bridge's state folder", stateDir)
	}
	for _, i := range all {
		p, failure := i.amend(idem, func(p *payment) { p.Doubtful, p.Executed = 0, false })
		if p.Idem != "" {
			return p.String(), failure
		}
		err = errors.Join(err, failure)
	}
	return "", errors.Join(fmt.Errorf("no payment in %s has the idem %q; mandate_status lists those that are unresolved", stateDir, idem), err)
}
