package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/sandbox/world"
)

const (
	maxListed = 20
	maxCents  = 1_000_000_00
	day       = 24 * time.Hour
	maxDays   = int(mandate.MaxLifetime / day)
)

// A wish is a mandate as a visitor or an assistant writes it.
type wish struct {
	Purpose           string
	Payees, Actions   []string
	Each, Total, Days string
	SubAgents         bool
	EMandate          bool
}

// request checks w, so that a mistake costs no visit.
func (w wish) request() (r agent.Request, err error) {
	r = agent.Request{Purpose: strings.Join(strings.Fields(w.Purpose), " "), Actions: w.Actions}
	if len(w.Payees) == 0 || len(w.Payees) > maxListed {
		return r, httpapi.Invalid("Choose at least one payee, and at most %d.", maxListed)
	}
	for _, name := range w.Payees {
		if host := bank.Payees.Find(name).Host; !slices.Contains(r.Counterparties, host) {
			r.Counterparties = append(r.Counterparties, host)
		}
	}
	if len(r.Actions) == 0 {
		r.Actions = []string{world.Pay, world.Read}
	} else if len(r.Actions) > maxListed {
		return r, httpapi.Invalid("List at most %d actions.", maxListed)
	}
	each, eachErr := parseEuros("The limit for each payment", w.Each)
	total, totalErr := parseEuros("The total", w.Total)
	if err := cmp.Or(eachErr, totalErr); err != nil {
		return r, err
	}
	days, err := strconv.Atoi(strings.TrimSpace(w.Days))
	if err != nil || days < 1 || days > maxDays {
		return r, httpapi.Invalid("The number of days must be a whole number from 1 to %d.", maxDays)
	}
	r.Limits, r.TTLSeconds = world.Limits(each, total), int64(days)*int64(day.Seconds())
	if w.SubAgents {
		r.MaxDepth = 1
	}
	if r, err = r.For(identity.NewKey().Public()); err != nil {
		return r, err
	}
	m, err := r.Mandate(time.Now())
	if err == nil && w.EMandate {
		r.EMandate = mandate.SCACredential
		_, err = mandate.EMandate{}.Root(&m)
	}
	return r, err
}

// parseEuros reads an amount as people type it, with a point or a comma.
func parseEuros(what, text string) (int64, error) {
	text = strings.Replace(strings.Trim(text, " \t€"), ",", ".", 1)
	// 1,000 is a thousand to some, and one to others.
	_, decimals, _ := strings.Cut(text, ".")
	cents, err := mandate.ParseDecimal(text, 2)
	if err != nil || len(decimals) > 2 || cents < 1 || cents > maxCents {
		return 0, httpapi.Invalid("%s must be an amount in euros from 0.01 to %d, such as 42.50.", what, maxCents/100)
	}
	return cents, nil
}

func newPayment(payee string, cents int64, reference string) (world.Payment, error) {
	p := world.Payment{Payee: bank.Payees.Find(payee).Host, Cents: cents, Reference: strings.TrimSpace(reference)}
	switch {
	case !mandate.IsHost(p.Payee):
		return p, httpapi.Invalid("The payee must be a host name, such as %s.", bank.Lumen)
	case cents < 1 || cents > maxCents:
		return p, httpapi.Invalid("The amount must be from 1 to %d cents.", maxCents)
	case !utf8.ValidString(p.Reference) || utf8.RuneCountInString(p.Reference) > bank.MaxReference:
		return p, httpapi.Invalid("The reference must be text of at most %d characters.", bank.MaxReference)
	}
	return p, nil
}

func readForm(r *http.Request) error {
	if r.ParseForm() != nil {
		return httpapi.Invalid("The form could not be read. It may have at most %d KiB.", maxBodyBytes>>10)
	}
	return nil
}
