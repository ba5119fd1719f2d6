package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/store"
)

// A rebuild is one run of [Recover].
type rebuild struct {
	store  store.Store
	opts   RecoverOptions
	now    time.Time
	report Recovery

	// known has, as its former gateways, all that have used the ledger, and the
	// highest count of rebuilds.
	known       roster
	logs        map[string]loggedGateway
	reconciled  map[string]settlement
	revocations map[string]store.Write
	enrolments  map[string]*enrolmentEvent

	incarnations [store.Partitions]string
	stamps       [store.Partitions][]byte
	parts        [store.Partitions]rebuiltPartition
}

type rebuiltPartition struct {
	// strays are the store's open reservations that no log has admitted so far.
	strays   map[string]*record
	counters map[string]Charge
	// reached has each gateway's mark in the store, and unseen what the logs
	// add to each counter beyond those marks.
	reached, unseen map[string]int64
	// claims has the keys that no settlement of their own call decides.
	claims  map[string]*contest
	pending []store.Write
}

// partial reports whether the store may know of spending that the logs do not.
func (r *rebuild) partial() bool { return len(r.opts.Without) > 0 }

func (r *rebuild) restore(ctx context.Context) error {
	if err := eachPartition(func(p int) error { return r.readStore(ctx, p) }); err != nil {
		return err
	}
	for id, log := range r.logs {
		if err := r.replay(ctx, id, log); err != nil {
			return err
		}
	}
	r.report.Revocations, r.report.Enrolments = len(r.revocations), len(r.enrolments)
	for _, event := range r.enrolments {
		if err := r.restoreEnrolment(ctx, event); err != nil {
			return err
		}
	}
	return eachPartition(func(p int) error { return r.finish(ctx, p) })
}

func (r *rebuild) readStore(ctx context.Context, p int) error {
	part := &r.parts[p]
	*part = rebuiltPartition{
		strays: make(map[string]*record), counters: make(map[string]Charge), claims: make(map[string]*contest),
		reached: make(map[string]int64), unseen: make(map[string]int64),
	}
	for id := range r.logs {
		values, err := r.store.Get(ctx, p, writerKey(id))
		if err != nil {
			return err
		}
		part.reached[id] = counter(values[0])
	}
	for entry, err := range entries(ctx, r.store, p, openPrefix) {
		if err != nil {
			return err
		}
		open, err := decode[record](entry.Value)
		if err != nil {
			return err
		}
		part.strays[open.ID] = open
	}
	return nil
}

// replay restores one gateway's calls. A settlement follows its admission in the
// same log, so only the calls that await theirs are held in memory.
func (r *rebuild) replay(ctx context.Context, gateway string, log loggedGateway) error {
	running := make(map[string]*admissionEvent)
	_, err := audit.Verify(log.dir, audit.VerifyOptions{Keys: r.opts.Keys, Head: log.head, Each: func(logged audit.Record) error {
		switch logged.Event {
		case eventAdmission, eventRepeat:
			event, err := decodeAdmission(logged)
			if err != nil {
				return err
			}
			if event.State != "" {
				event.Gateway, running[event.ID] = gateway, event
			}
			return r.restoreNonce(ctx, event)
		case eventSettlement:
			var end settlementEvent
			if err := logged.Decode(&end); err != nil || running[end.ID] == nil {
				return err
			}
			event := running[end.ID]
			delete(running, end.ID)
			event.Accepted, event.Reference = end.Accepted, end.Reference
			return r.restoreReservation(ctx, event, r.reconciled[end.ID].with(end.Outcome, logged.Time))
		}
		return nil
	}})
	for id, event := range running {
		if err == nil {
			err = r.restoreReservation(ctx, event, cmp.Or(r.reconciled[id], settlement{Unknown, r.now.Unix()}))
		}
	}
	return err
}

func decodeAdmission(logged audit.Record) (*admissionEvent, error) {
	event := new(admissionEvent)
	if err := logged.Decode(event); err != nil {
		return nil, err
	}
	if event.Partition < 0 || event.Partition >= store.Partitions || slices.ContainsFunc(event.Charges, func(c Charge) bool {
		return c.N < 0 || c.Depth < 0 || c.Depth >= len(event.Mandates)
	}) {
		return nil, fmt.Errorf("audit record %d is not an admission that a gateway wrote", logged.Seq)
	}
	return event, nil
}

func (r *rebuild) restoreNonce(ctx context.Context, event *admissionEvent) error {
	if event.Nonce.Expires > r.now.Unix() {
		r.report.Nonces++
		r.queue(event.Partition, event.Nonce.spend([]byte("restored")))
	}
	return r.flush(ctx, event.Partition, batchWrites)
}

func (r *rebuild) restoreReservation(ctx context.Context, event *admissionEvent, end settlement) error {
	p, rec := event.Partition, &event.record
	part := &r.parts[p]
	if rec.State = end.state; rec.State != Committed {
		// A commit is final, even one that a crash kept from the log.
		values, err := r.store.Get(ctx, p, closedKey(rec.ID))
		if err != nil {
			return err
		}
		if stored, err := decode[record](values[0]); err == nil && stored.State == Committed {
			rec.State, rec.Reference = Committed, stored.Reference
		}
	}
	rec.Accepted = rec.Accepted && rec.State == Unknown
	switch rec.State {
	case Committed:
		r.report.Committed++
	case Released:
		r.report.Released++
	default:
		r.report.Unknown++
		r.queue(p, store.Delete(closedKey(rec.ID)))
	}
	wasOpen := part.strays[rec.ID] != nil
	if wasOpen {
		delete(part.strays, rec.ID)
		r.queue(p, store.Delete(openKey(rec.ID)))
	}
	if put := rec.put(time.Unix(end.at, 0)); put.Expires == store.Never || put.Expires > r.now.Unix() {
		r.queue(p, put)
	}
	if r.partial() && rec.State != Released && event.Mark > part.reached[rec.Gateway] {
		for _, charge := range rec.Charges {
			key := rec.counterKey(charge)
			part.unseen[key] = min(part.unseen[key]+charge.N, store.MaxCounter)
		}
	}
	r.count(part, rec)
	// One that the store had as open has a key there that would never expire.
	if rec.Intent != nil && (wasOpen || rec.State.isOpen() || rec.Intent.Expires > r.now.Unix()) {
		if err := r.restoreClaim(ctx, p, rec); err != nil {
			return err
		}
	}
	return r.flush(ctx, p, batchWrites)
}

// restoreClaim keeps the usual cases out of memory: a call that ran has its key,
// and one that did not matters only if the store holds that key open.
func (r *rebuild) restoreClaim(ctx context.Context, p int, rec *record) error {
	if _, byHand := r.reconciled[rec.ID]; rec.State == Committed && !byHand {
		r.queue(p, rec.putClaim())
		return nil
	}
	if rec.State == Released {
		if stored, err := r.storedClaim(ctx, p, rec.Intent.Key); err != nil || !stored.State.isOpen() {
			return err
		}
	}
	r.parts[p].contend(rec)
	return nil
}

// storedClaim returns the zero claim for a key that is free.
func (r *rebuild) storedClaim(ctx context.Context, p int, key string) (*claim, error) {
	values, err := r.store.Get(ctx, p, key)
	if err != nil {
		return nil, err
	}
	stored, _ := decode[claim](values[0])
	return cmp.Or(stored, new(claim)), nil
}

func (part *rebuiltPartition) contend(rec *record) {
	if part.claims[rec.Intent.Key] == nil {
		part.claims[rec.Intent.Key] = new(contest)
	}
	part.claims[rec.Intent.Key].enter(rec)
}

func (r *rebuild) count(part *rebuiltPartition, rec *record) {
	for _, charge := range rec.Charges {
		if charge.Expires > r.now.Unix() {
			key := rec.counterKey(charge)
			if rec.State == Released {
				charge.N = 0
			}
			charge.N = min(charge.N+part.counters[key].N, store.MaxCounter)
			part.counters[key] = charge
		}
	}
}

func (r *rebuild) restoreEnrolment(ctx context.Context, event *enrolmentEvent) error {
	stored, _, err := readEnrolment(ctx, r.store, event.Partition, event.Key)
	if err == nil && stored.Revision <= event.Revision {
		r.queue(event.Partition, event.write())
	}
	return err
}

// finish writes what could be known only after the last admission.
func (r *rebuild) finish(ctx context.Context, p int) error {
	// The keys of calls that ran must be in the store before they are looked up.
	if err := r.flush(ctx, p, 1); err != nil {
		return err
	}
	part := &r.parts[p]
	for _, stray := range part.strays {
		// A call is logged before it is forwarded, so one that is missing from
		// its gateway's whole log was never sent.
		stray.State = Unknown
		if _, given := r.logs[stray.Gateway]; given && !slices.Contains(r.opts.Without, stray.Gateway) {
			stray.State = Released
		}
		if r.count(part, stray); stray.Intent != nil {
			part.contend(stray)
		}
	}
	for key, sum := range part.counters {
		if r.partial() {
			values, err := r.store.Get(ctx, p, key)
			if err != nil {
				return err
			}
			sum.N = max(sum.N, min(counter(values[0])+part.unseen[key], store.MaxCounter))
		}
		r.queue(p, store.Put(key, strconv.AppendInt(nil, sum.N, 10), sum.Expires))
	}
	for key, contest := range part.claims {
		stored, err := r.storedClaim(ctx, p, key)
		if err != nil {
			return err
		}
		if stored.State != Committed || contest.holder.State == Committed && contest.holder.ID > stored.ID {
			r.queue(p, contest.write())
		}
	}
	// These go after the counters, so that a second attempt would find them.
	for id, stray := range part.strays {
		if stray.State == Released {
			r.queue(p, store.Delete(openKey(id)))
		}
	}
	for _, write := range r.revocations {
		r.queue(p, write)
	}
	for id, log := range r.logs {
		if log.hasHistory() {
			r.queue(p, store.Put(writerKey(id), strconv.AppendInt(nil, log.Marks[p], 10), store.Never))
		}
	}
	return r.flush(ctx, p, 1)
}

const batchWrites = 500

func (r *rebuild) queue(p int, w store.Write) { r.parts[p].pending = append(r.parts[p].pending, w) }

func (r *rebuild) flush(ctx context.Context, p, atLeast int) error {
	part := &r.parts[p]
	if len(part.pending) < atLeast {
		return nil
	}
	for writes := range slices.Chunk(part.pending, batchWrites) {
		if err := r.apply(ctx, p, writes); err != nil {
			return err
		}
	}
	part.pending = nil
	return nil
}
