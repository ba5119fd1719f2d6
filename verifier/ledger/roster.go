package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/procura/procura/store"
)

// The states in which a store has no usable ledger.
var (
	ErrNoLedger = errors.New(`the store holds no ledger: if it is new, run "procura ledger init"; ` +
		`if it was wiped, stop the gateways and run "procura ledger recover" on all their audit folders`)
	ErrLost = errors.New(`the store has lost acknowledged writes: ` +
		`stop the gateways and run "procura ledger recover" on all their audit folders`)

	errWaiting = errors.New("the store has restarted or failed over")
)

// The reasons for which [Init] refuses.
var (
	ErrExists     = errors.New("the store already holds a ledger")
	ErrHasHistory = errors.New(`the audit folder holds admissions, which a new ledger would forget: run "procura ledger recover" instead`)
)

// A roster is a partition's marker. It says which life of the store is known to
// hold every acknowledged write, and which gateways must be asked about the next.
type roster struct {
	Format int `json:"format"`
	// Cleared is the incarnation on which calls may be admitted.
	Cleared string `json:"cleared"`
	// Gateways maps each registered gateway to the last incarnation on which it
	// found its own writes.
	Gateways map[string]string `json:"gateways"`
	// Former has the gateways that changed the ledger and have left it, whose
	// logs a rebuild needs too, each with the records that its log had by then.
	Former map[string]uint64 `json:"former,omitempty"`
	// Rebuilds only grows. Marks from before a rebuild prove nothing after it.
	Rebuilds int64 `json:"rebuilds,omitzero"`
	// Lost, once set, stops every gateway until the ledger is rebuilt.
	Lost string `json:"lost,omitempty"`
}

func (r *roster) remember(gateway string, records uint64) {
	if r.Former == nil {
		r.Former = make(map[string]uint64)
	}
	r.Former[gateway] = max(r.Former[gateway], records)
}

// names returns the present and former gateways.
func (r *roster) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(r.Gateways)), maps.Keys(r.Former))
}

// writes stores r under a new stamp. Transactions compare the short stamp, and
// so notice any change to the roster without carrying it.
func (r *roster) writes() (stamp []byte, writes []store.Write) {
	stamp = []byte(rand.Text())
	return stamp, []store.Write{store.Put(stampKey, stamp, store.Never), store.Put(rosterKey, encode(r), store.Never)}
}

func readRoster(ctx context.Context, s store.Store, p int) (r *roster, stamp []byte, err error) {
	values, err := s.Get(ctx, p, stampKey, rosterKey)
	if err != nil {
		return nil, nil, err
	}
	if values[0] == nil || values[1] == nil {
		return nil, nil, ErrNoLedger
	}
	r, err = decodeRoster(values[1])
	return r, values[0], err
}

func decodeRoster(data []byte) (*roster, error) {
	// A newer roster may differ in more than its members.
	version, err := decode[struct {
		Format int `json:"format"`
	}](data)
	if err != nil {
		return nil, err
	}
	if version.Format != format {
		return nil, otherFormat(version.Format)
	}
	return decode[roster](data)
}

func otherFormat(found int) error {
	return fmt.Errorf("the ledger has format %d and this release reads format %d: use a newer release", found, format)
}

func (r *roster) unconfirmed(incarnation string) (gateways []string) {
	for id, confirmed := range r.Gateways {
		if confirmed != incarnation {
			gateways = append(gateways, id)
		}
	}
	slices.Sort(gateways)
	return gateways
}

// Init creates an empty ledger in a shared store. auditDir is this gateway's
// audit folder, which need not exist.
func Init(ctx context.Context, s store.Store, auditDir string) error {
	past, err := lastPosition(auditDir)
	if err != nil {
		return err
	}
	if past.hasHistory() {
		return ErrHasHistory
	}
	return create(ctx, s)
}

// create writes the missing markers. It finishes a creation that was cut short,
// but not a ledger that has been used and then lost some of its partitions.
func create(ctx context.Context, s store.Store) error {
	var present, used atomic.Int32
	err := eachPartition(func(p int) error {
		r, stamp, err := readRoster(ctx, s, p)
		switch {
		case errors.Is(err, ErrNoLedger):
			return nil
		case err != nil:
			return err
		case r.Lost != "":
			return fmt.Errorf("%w (%s)", ErrLost, r.Lost)
		}
		present.Add(1)
		if string(stamp) != unusedStamp {
			used.Add(1)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case present.Load() == store.Partitions:
		return ErrExists
	case used.Load() > 0:
		return ErrLost
	}
	return eachPartition(func(p int) error {
		incarnation, err := s.Incarnation(ctx, p)
		if err != nil {
			return err
		}
		_, err = s.Apply(ctx, store.Tx{Partition: p, Checks: []store.Check{store.Absent(stampKey)}, Writes: []store.Write{
			store.Put(stampKey, []byte(unusedStamp), store.Never),
			store.Put(rosterKey, encode(&roster{Format: format, Cleared: incarnation}), store.Never),
		}})
		return err
	})
}

// unusedStamp is on a partition that no gateway has joined yet.
const unusedStamp = "new"
