package ledger

import (
	"context"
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

	logs        map[string]loggedGateway
	settlements map[string]*settlement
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
	// claims has the attempt that decides each idempotency key.
	claims  map[string]*record
	pending []store.Write
}

// partial reports whether the store may know of spending that the logs do not.
func (r *rebuild) partial() bool { return len(r.opts.Without) > 0 }

func (r *rebuild) restore(ctx context.Context) error {
	if err := eachPartition(func(p int) error { return r.readStrays(ctx, p) }); err != nil {
		return err
	}
	for id, log := range r.logs {
		each := func(record audit.Record) error { return r.replay(ctx, id, record) }
		if _, err := audit.Verify(log.dir, audit.VerifyOptions{Keys: r.opts.Keys, Head: log.head, Each: each}); err != nil {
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

func (r *rebuild) readStrays(ctx context.Context, p int) error {
	part := &r.parts[p]
	part.strays, part.counters, part.claims = make(map[string]*record), make(map[string]Charge), make(map[string]*record)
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

func (r *rebuild) replay(ctx context.Context, gateway string, logged audit.Record) error {
	if logged.Event != eventAdmission && logged.Event != eventRepeat {
		return nil
	}
	var event admissionEvent
	if err := logged.Decode(&event); err != nil {
		return err
	}
	p := event.Partition
	if event.Nonce.Expires > r.now.Unix() {
		r.report.Nonces++
		r.queue(p, event.Nonce.spend([]byte("restored")))
	}
	if event.State != "" {
		event.Gateway = gateway
		r.restoreReservation(p, &event.record)
	}
	return r.flush(ctx, p, batchWrites)
}

func (r *rebuild) restoreReservation(p int, rec *record) {
	part := &r.parts[p]
	rec.State = Unknown
	settled := r.now
	if s := r.settlements[rec.ID]; s != nil {
		rec.State, rec.Accepted, rec.Reference, settled = s.state, s.accepted, s.reference, time.Unix(s.at, 0)
	}
	switch rec.State {
	case Committed:
		r.report.Committed++
	case Released:
		r.report.Released++
	default:
		r.report.Unknown++
		r.queue(p, store.Delete(closedKey(rec.ID)))
	}
	if part.strays[rec.ID] != nil {
		delete(part.strays, rec.ID)
		r.queue(p, store.Delete(openKey(rec.ID)))
	}
	if put := rec.put(settled); put.Expires == store.Never || put.Expires > r.now.Unix() {
		r.queue(p, put)
	}
	r.count(part, rec)
}

// count adds a reservation to its counters, and lets it compete for its key.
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
	if rec.Intent != nil && (rec.State.isOpen() || rec.Intent.Expires > r.now.Unix()) {
		if holder := part.claims[rec.Intent.Key]; holder == nil || rec.outranks(holder) {
			part.claims[rec.Intent.Key] = &record{Reservation: Reservation{ID: rec.ID, State: rec.State}, Intent: rec.Intent}
		}
	}
}

// outranks orders attempts at one intention: the one that ran, else the latest
// that may have run.
func (r *record) outranks(other *record) bool {
	order := []State{Released, Unknown, Committed}
	mine, theirs := slices.Index(order, r.State), slices.Index(order, other.State)
	return mine > theirs || mine == theirs && r.ID > other.ID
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
	part := &r.parts[p]
	for id, stray := range part.strays {
		// A call is logged before it is forwarded, so one that is missing from
		// its gateway's log was never sent.
		if r.logs[stray.Gateway].dir != "" {
			stray.State = Released
			r.queue(p, store.Delete(openKey(id)))
		} else {
			stray.State = Unknown
		}
		r.count(part, stray)
	}
	for key, sum := range part.counters {
		if r.partial() {
			values, err := r.store.Get(ctx, p, key)
			if err != nil {
				return err
			}
			sum.N = max(sum.N, counter(values[0]))
		}
		r.queue(p, store.Put(key, strconv.AppendInt(nil, sum.N, 10), sum.Expires))
	}
	for key, holder := range part.claims {
		if r.partial() && holder.State != Committed {
			values, err := r.store.Get(ctx, p, key)
			if err != nil {
				return err
			}
			if found, err := decode[claim](values[0]); err == nil && found.State == Committed {
				continue
			}
		}
		r.queue(p, holder.putClaim())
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
		if _, err := r.store.Apply(ctx, store.Tx{Partition: p, Writes: writes}); err != nil {
			return err
		}
	}
	part.pending = nil
	return nil
}
