package admin

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/verifier/ledger"
)

// A Reservation is one as the API shows it.
type Reservation struct {
	ledger.Reservation
	AgeSeconds int64 `json:"age_seconds"`
}

func aged(r ledger.Reservation) Reservation {
	return Reservation{r, max(int64(time.Since(r.Created).Seconds()), 0)}
}

// A Page is part of a list of reservations, oldest first.
type Page struct {
	Reservations []Reservation `json:"reservations"`
	// Next, if set, is the "after" of the next page.
	Next string `json:"next,omitempty"`
}

// MaxPage is the most reservations that one answer holds.
const MaxPage = 1000

func (a *api) list(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	state := ledger.State(query.Get("state"))
	if state != "" && state != ledger.Pending && state != ledger.Unknown {
		return httpapi.Invalid("state must be unknown or pending, or left out for both; settled calls are found by id, or in the audit log")
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || limit < 1 || limit > MaxPage {
		return httpapi.Invalid("limit must be from 1 to %d", MaxPage)
	}
	if strings.Trim(query.Get("after"), "0123456789abcdef") != "" {
		return httpapi.Invalid("after must be the next of an earlier page")
	}
	var page Page
	for reservation, err := range a.ledger.Unsettled(r.Context(), query.Get("after")) {
		if err != nil {
			return err
		}
		if state != "" && reservation.State != state {
			continue
		}
		if len(page.Reservations) == limit {
			page.Next = page.Reservations[limit-1].ID
			break
		}
		page.Reservations = append(page.Reservations, aged(reservation))
	}
	httpapi.Write(w, http.StatusOK, page)
	return nil
}

func (a *api) show(w http.ResponseWriter, r *http.Request) error {
	reservation, err := a.ledger.Reservation(r.Context(), r.PathValue("id"))
	if err == nil {
		httpapi.Write(w, http.StatusOK, aged(reservation))
	}
	return err
}

// A Reconciliation says what an operator found out about a call.
type Reconciliation struct {
	Outcome ledger.Outcome `json:"outcome"`
	ledger.Note
}

func (a *api) reconcile(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.Read[Reconciliation](r)
	if err != nil {
		return err
	}
	if strings.TrimSpace(body.Reason) == "" {
		return httpapi.Invalid("reason must say how the outcome is known; it goes into the audit log")
	}
	by, err := note(r, body.Note)
	if err != nil {
		return err
	}
	reservation, err := a.ledger.Reconcile(r.Context(), r.PathValue("id"), body.Outcome, by)
	if err == nil {
		httpapi.Write(w, http.StatusOK, aged(reservation))
	}
	return err
}
