package receipt

import (
	"errors"
	"fmt"

	"github.com/procura/procura/audit"
)

// A Witness looks for receipts' records while a log is verified. Give its See
// as [audit.VerifyOptions.Each], then ask Check about each receipt.
type Witness struct {
	// hashes has an entry for each record that is looked for.
	hashes map[uint64]string
}

// NewWitness returns a witness for these receipts.
func NewWitness(receipts ...*Receipt) *Witness {
	w := &Witness{hashes: make(map[uint64]string)}
	for _, r := range receipts {
		if r.Audit != nil {
			w.hashes[r.Audit.Seq] = ""
		}
	}
	return w
}

// See takes note of one record.
func (w *Witness) See(record audit.Record) error {
	if _, wanted := w.hashes[record.Seq]; wanted {
		w.hashes[record.Seq] = record.Position().Hash
	}
	return nil
}

// Check returns nil if the verified log holds r's record, and through the hash
// chain all those before it, as they were when r was signed.
func (w *Witness) Check(r *Receipt, log audit.Summary) error {
	switch {
	case r.Audit == nil:
		return errors.New("it names no audit record: such refusals are only counted")
	case r.Audit.Log != log.ID:
		return fmt.Errorf("it is for the log %.40q and this is the log %s: another gateway's, or one that replaced it", r.Audit.Log, log.ID)
	case w.hashes[r.Audit.Seq] == "":
		return fmt.Errorf("its record %d was removed: the log ends at record %d", r.Audit.Seq, log.Records)
	case w.hashes[r.Audit.Seq] != r.Audit.Hash:
		return fmt.Errorf("its record %d, or one before it, was changed or removed", r.Audit.Seq)
	}
	return nil
}
