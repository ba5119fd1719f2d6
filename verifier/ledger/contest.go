package ledger

import "github.com/procura/procura/store"

// A contest has the attempts at one intention that decide its key: the last that
// ran, else all that may have run.
type contest struct {
	holder *record
	rivals []string
}

func (c *contest) enter(rec *record) {
	switch {
	case c.holder == nil, c.holder.State == Released,
		rec.State == Committed && (c.holder.State != Committed || rec.ID > c.holder.ID):
		c.holder, c.rivals = &record{ID: rec.ID, State: rec.State, Intent: rec.Intent}, nil
	case c.holder.State == Unknown && rec.State == Unknown:
		c.rivals = append(c.rivals, rec.ID)
	}
}

func (c *contest) write() store.Write {
	if len(c.rivals) == 0 {
		return c.holder.putClaim()
	}
	shared := &claim{ID: c.holder.ID, State: Unknown, Fingerprint: c.holder.Intent.Fingerprint, Rivals: c.rivals}
	return store.Put(c.holder.Intent.Key, encode(shared), store.Never)
}
