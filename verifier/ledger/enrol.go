package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/procura/procura/store"
)

// An enrolment links one approval to the accounts that it may use. Only hashes
// of the accounts are kept, salted by the approval, since it is also logged.
type enrolment struct {
	Accounts []string `json:"accounts"`
	// Revision orders changes made at different gateways.
	Revision int64 `json:"revision"`
}

type enrolmentEvent struct {
	Key         string `json:"key"`
	Expires     int64  `json:"expires"`
	PrincipalID string `json:"principal_id"`
	RootHash    string `json:"root_hash"`
	enrolment
	Note
	written
}

func (*enrolmentEvent) EventName() string { return eventEnrolment }

func (e *enrolmentEvent) write() store.Write {
	return store.Put(e.Key, encode(&e.enrolment), e.Expires)
}

const maxAccounts = 1000

// Enrol says that the person who approved g's root owns exactly these accounts,
// for calls under that approval. With no accounts it removes the enrolment.
func (l *Ledger) Enrol(ctx context.Context, g *Grant, accounts []string, note Note) error {
	if len(accounts) > maxAccounts {
		return fmt.Errorf("%w: an enrolment has at most %d accounts", ErrInvalid, maxAccounts)
	}
	ctx = context.WithoutCancel(ctx)
	event := &enrolmentEvent{
		Key: g.enrolmentKey(), Expires: g.root().Expires + retention, PrincipalID: g.principalID, RootHash: g.root().Hash,
		Note: note.clipped(), Partition: g.partition,
	}
	for _, account := range accounts {
		event.Accounts = append(event.Accounts, digest(event.Key, account))
	}
	if err := l.logErr(); err != nil && len(accounts) > 0 {
		return err
	}
	for range maxRaces {
		before, stored, err := readEnrolment(ctx, l.store, g.partition, event.Key)
		if err != nil {
			return err
		}
		event.Revision = before.Revision + 1
		t := newTransaction(g.partition, 1, 1)
		t.check(store.Equal(event.Key, stored))
		t.write(event.write())
		result, mark, err := l.apply(ctx, t)
		if err != nil {
			return err
		}
		if result.Applied {
			event.Mark = mark
			_, err := l.commit(event)
			return err
		}
	}
	return errContended
}

// Enrolled reports whether g's approval is linked to every one of the accounts.
// The error is a refusal.
func (l *Ledger) Enrolled(ctx context.Context, g *Grant, accounts []string) (bool, error) {
	key := g.enrolmentKey()
	e, _, err := readEnrolment(ctx, l.store, g.partition, key)
	if err != nil {
		return false, unavailable(err)
	}
	for _, account := range accounts {
		if !slices.Contains(e.Accounts, digest(key, account)) {
			// A wiped store must not read as an accusation.
			if err := l.confirmRead(ctx, g.partition); err != nil {
				return false, unavailable(err)
			}
			return false, nil
		}
	}
	return len(accounts) > 0, nil
}

// enrolmentKey covers the holder too: anyone can approve a copy of a mandate.
func (g *Grant) enrolmentKey() string { return enrolmentKey(g.root().Hash, g.holder) }

func readEnrolment(ctx context.Context, s store.Store, partition int, key string) (*enrolment, []byte, error) {
	values, err := s.Get(ctx, partition, key)
	if err != nil || values[0] == nil {
		return new(enrolment), nil, err
	}
	e, err := decode[enrolment](values[0])
	return e, values[0], err
}
