package ledger

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/store"
)

// RecoverOptions say what [Recover] rebuilds from.
type RecoverOptions struct {
	// Dirs are the audit folders of every gateway that has used the ledger.
	Dirs []string
	// Keys verify the logs' checkpoints.
	Keys []crypto.PublicKey
	// Without lists gateways whose logs are gone for good, or have lost their
	// end. What no log shows stays counted only as far as the store still has it.
	Without []string
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// A Recovery counts what [Recover] restored.
type Recovery struct {
	Gateways    []string `json:"gateways"`
	Records     uint64   `json:"records"`
	Committed   int      `json:"committed"`
	Released    int      `json:"released"`
	Unknown     int      `json:"unknown"`
	Nonces      int      `json:"nonces"`
	Revocations int      `json:"revocations"`
	Enrolments  int      `json:"enrolments"`
}

// Recover rebuilds the ledger in s from audit logs, whether s is empty, stale or
// intact, and clears its roster. The gateways must be stopped. It changes
// nothing until every log has been verified, and if it is cut short the ledger
// stays closed until it is run again.
func Recover(ctx context.Context, s store.Store, opts RecoverOptions) (Recovery, error) {
	if len(opts.Dirs) == 0 && len(opts.Without) == 0 {
		return Recovery{}, errors.New("a rebuild needs the audit folder of every gateway that has used the ledger")
	}
	r := &rebuild{
		store: s, opts: opts, now: time.Now(),
		logs: make(map[string]loggedGateway), reconciled: make(map[string]settlement),
		revocations: make(map[string]store.Write), enrolments: make(map[string]*enrolmentEvent),
	}
	if opts.Now != nil {
		r.now = opts.Now()
	}
	for _, dir := range opts.Dirs {
		if err := r.survey(dir); err != nil {
			return Recovery{}, err
		}
	}
	r.report.Gateways = slices.Sorted(maps.Keys(r.logs))
	if err := r.checkComplete(ctx); err != nil {
		return Recovery{}, err
	}
	if err := eachPartition(func(p int) error { return r.closeLedger(ctx, p) }); err != nil {
		return Recovery{}, err
	}
	if err := r.restore(ctx); err != nil {
		return Recovery{}, err
	}
	return r.report, eachPartition(func(p int) error { return r.reopenLedger(ctx, p) })
}

type loggedGateway struct {
	dir     string
	head    *audit.Checkpoint
	records uint64
	position
}

// A settlement is what the logs say of one reservation's end.
type settlement struct {
	state State
	at    int64
}

// with gives the same end in any order, so clocks play no part.
func (s settlement) with(outcome Outcome, at time.Time) settlement {
	return settlement{cmp.Or(s.state, Unknown).next(outcome), max(s.at, at.Unix())}
}

// survey verifies one log and takes the operators' changes from it, which may
// concern any gateway's calls.
func (r *rebuild) survey(dir string) error {
	if audit.InUse(dir) {
		return fmt.Errorf("a gateway is still writing to %s: stop it first", dir)
	}
	summary, err := audit.Verify(dir, audit.VerifyOptions{Keys: r.opts.Keys, Each: r.readChange})
	if err != nil {
		return err
	}
	if other, ok := r.logs[summary.ID]; ok {
		return fmt.Errorf("%s and %s hold the same gateway's log: name only the newer", other.dir, dir)
	}
	last, err := lastPosition(dir)
	r.logs[summary.ID] = loggedGateway{dir, summary.Head, summary.Records, last}
	r.report.Records += summary.Records
	return err
}

func (r *rebuild) readChange(record audit.Record) error {
	switch record.Event {
	case eventReconciliation:
		var event reconciliationEvent
		if err := record.Decode(&event); err != nil {
			return err
		}
		r.reconciled[event.ID] = r.reconciled[event.ID].with(event.Outcome, record.Time)
	case eventRevocation:
		var event revocationEvent
		if err := record.Decode(&event); err != nil {
			return err
		}
		write, err := event.write()
		r.revocations[write.Key] = write
		return err
	case eventEnrolment:
		event := new(enrolmentEvent)
		if err := record.Decode(event); err != nil {
			return err
		}
		if known := r.enrolments[event.Key]; known == nil || known.Revision <= event.Revision {
			r.enrolments[event.Key] = event
		}
	}
	return nil
}

// checkComplete refuses to rebuild without a gateway's log, since what that
// gateway spent would come back as budget.
func (r *rebuild) checkComplete(ctx context.Context) error {
	for id, log := range r.logs {
		r.known.Rebuilds = max(r.known.Rebuilds, log.Rebuilds)
		for _, peer := range log.Peers {
			r.known.remember(peer, 0)
		}
		if log.hasHistory() {
			r.known.remember(id, log.records)
		}
	}
	for p := range store.Partitions {
		found, stamp, err := readRoster(ctx, r.store, p)
		if errors.Is(err, ErrNoLedger) {
			continue
		} else if err != nil {
			return err
		}
		r.stamps[p], r.known.Rebuilds = stamp, max(r.known.Rebuilds, found.Rebuilds)
		for _, id := range found.names() {
			r.known.remember(id, found.Former[id])
		}
	}
	var missing []string
	for _, id := range slices.Sorted(maps.Keys(r.known.Former)) {
		switch log, given := r.logs[id]; {
		case slices.Contains(r.opts.Without, id):
		case !given:
			missing = append(missing, id)
		case log.records < r.known.Former[id]:
			return fmt.Errorf("%s is an old copy: it has %d records, and gateway %s wrote at least %d; "+
				"give the newest copy, or add --without %[3]s if that is gone for good", log.dir, log.records, id, r.known.Former[id])
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("these gateways also used the ledger: %s; add their audit folders, "+
			"or name them with --without if their logs are gone for good", strings.Join(missing, ", "))
	}
	return nil
}

// closeLedger stops all admissions. It keeps the gateways' names, so that a
// second attempt asks for the same logs.
func (r *rebuild) closeLedger(ctx context.Context, p int) (err error) {
	if r.incarnations[p], err = r.store.Incarnation(ctx, p); err != nil {
		return err
	}
	if r.stamps[p] == nil {
		values, err := r.store.Get(ctx, p, stampKey)
		if err != nil {
			return err
		}
		r.stamps[p] = values[0]
	}
	return r.setRoster(ctx, p, &roster{Format: format, Former: r.known.Former, Rebuilds: r.known.Rebuilds, Lost: "a rebuild has not finished"})
}

// reopenLedger clears a partition that has lost nothing since it was closed.
func (r *rebuild) reopenLedger(ctx context.Context, p int) error {
	return r.setRoster(ctx, p, &roster{Format: format, Former: r.known.Former, Rebuilds: r.known.Rebuilds + 1, Cleared: r.incarnations[p]})
}

func (r *rebuild) setRoster(ctx context.Context, p int, to *roster) error {
	stamp, writes := to.writes()
	err := r.apply(ctx, p, writes)
	r.stamps[p] = stamp
	return err
}

// apply writes only while the partition is as this rebuild left it, so that a
// write which arrives late cannot undo what gateways have done since.
func (r *rebuild) apply(ctx context.Context, p int, writes []store.Write) error {
	result, err := r.store.Apply(ctx, store.Tx{Partition: p, Writes: writes,
		Checks: []store.Check{store.Incarnation([]byte(r.incarnations[p])), store.Equal(stampKey, r.stamps[p])}})
	if err == nil && !result.Applied {
		return errors.New("the store restarted or was changed during the rebuild: stop every gateway, and run it again")
	}
	return err
}
