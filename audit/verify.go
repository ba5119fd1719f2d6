package audit

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"

	"github.com/procura/procura/internal/jws"
)

// VerifyOptions say what a log is checked against.
type VerifyOptions struct {
	// Keys are the public keys of all who signed the log's checkpoints.
	Keys []crypto.PublicKey
	// Head, if set, is a checkpoint from earlier that the log must still reach.
	Head *Checkpoint
	// Each, if set, sees every record, oldest first, before its signature has
	// been reached: act on what it saw only once Verify has succeeded.
	Each func(Record) error
}

// A Summary describes a log that passed Verify.
type Summary struct {
	ID string `json:"log"`
	// Records counts all lines, checkpoints included.
	Records     uint64 `json:"records"`
	Segments    int    `json:"segments"`
	Checkpoints uint64 `json:"checkpoints"`
	// Unsigned counts the records at the end that no checkpoint covers. They fit
	// the chain, but anyone who can write to the folder could have made them.
	Unsigned uint64 `json:"unsigned"`
	// Adopted counts records that lay unsigned in the folder when it was opened
	// again, and were signed as they were found. A crash leaves a second's worth.
	Adopted uint64 `json:"adopted"`
	// TornBytes is the size of an unfinished write at the end, which is ignored.
	TornBytes int64 `json:"torn_bytes"`
	// Head is the last checkpoint.
	Head *Checkpoint `json:"head"`
}

// Verify checks a folder's whole chain and every checkpoint in it, in constant
// memory. The folder may be in use, or left by a crash. An error names the file
// and line of the first fault.
func Verify(dir string, opts VerifyOptions) (Summary, error) {
	v := verification{opts: opts, keys: keyring{}, scanner: newScanner(link{hash: origin})}
	for _, key := range opts.Keys {
		id, err := jws.Thumbprint(key)
		if err != nil {
			return Summary{}, fmt.Errorf("%T is not a public key", key)
		}
		v.keys[id] = key
	}
	if err := v.checkHead(); err != nil {
		return Summary{}, fmt.Errorf("the given head: %w", err)
	}
	segments, err := listSegments(dir)
	if err != nil {
		return Summary{}, err
	}
	if len(segments) == 0 {
		return Summary{}, fmt.Errorf("%s holds no audit log", dir)
	}
	for _, s := range segments {
		if err := v.scan(s, v.visit); err != nil {
			return Summary{}, err
		}
	}

	end, sum := segments[len(segments)-1], v.summary
	if sum.Head == nil {
		return Summary{}, fmt.Errorf("%s holds no checkpoint, so nothing in it is signed", dir)
	}
	if opts.Head != nil && sum.Head.Seq < opts.Head.Seq {
		return Summary{}, end.faultAt(v.last.seq+1, fmt.Errorf(
			"the log was truncated: it ends here, signed up to record %d, but the given head signs record %d", sum.Head.Seq, opts.Head.Seq))
	}
	sum.ID, sum.Records, sum.Unsigned = v.id, v.last.seq, v.unsigned()
	sum.Segments, sum.TornBytes = len(segments), end.torn
	return sum, nil
}

type verification struct {
	*scanner
	opts    VerifyOptions
	keys    keyring
	summary Summary
	// recent holds the hash of record n at n % maxLag.
	recent []digest
	// checkpointSeq is where summary.Head stands in the log.
	checkpointSeq uint64
	// adopting is what the next checkpoint adds to summary.Adopted.
	adopting uint64
}

func (v *verification) checkHead() error {
	given := v.opts.Head
	if given == nil {
		return nil
	}
	signed, err := verifyCheckpoint(given.JWS, v.keys)
	if err != nil {
		return err
	}
	if given.Log != signed.Log || given.Position != signed.Position || given.Key != signed.Key || !given.Time.Equal(signed.Time) {
		return errors.New("its members differ from what its jws signs")
	}
	return nil
}

func (v *verification) visit(h header, line, tail []byte) error {
	if len(v.recent) < maxLag {
		v.recent = append(v.recent, h.prev)
	} else {
		v.recent[v.last.seq%maxLag] = h.prev
	}
	if head := v.opts.Head; head != nil {
		if head.Log != v.id {
			return fmt.Errorf("this is log %q, but the given head is of log %q", v.id, head.Log)
		}
		if head.Seq == v.last.seq && head.Position != v.last.position() {
			return errors.New("the record before it is not the one that the given head signs: the log was rewritten")
		}
	}
	switch h.event {
	case eventOpened:
		v.adopting = v.unsigned()
		if !h.startsBatch {
			// Opening began a new file, whose first record it wrote itself.
			v.adopting -= min(1, v.adopting)
		}
	case eventCheckpoint:
		if err := v.checkCheckpoint(h, tail); err != nil {
			return err
		}
	default:
		// Renamed, the last checkpoint would pass as an unsigned record.
		if compact := signatureIn(tail); compact != "" {
			if _, err := verifyCheckpoint(compact, v.keys); err == nil {
				return errors.New("it is a checkpoint whose event was changed")
			}
		}
	}
	if v.opts.Each == nil {
		return nil
	}
	return v.opts.Each(h.record(bytes.Clone(line)))
}

func (v *verification) checkCheckpoint(h header, tail []byte) error {
	c, err := verifyCheckpoint(signatureIn(tail), v.keys)
	switch {
	case err != nil:
		return err
	case c.Log != v.id:
		return fmt.Errorf("the checkpoint is of log %q, not of %q", c.Log, v.id)
	case c.Seq < v.checkpointSeq || c.Seq >= h.seq || h.seq-c.Seq > maxLag:
		return fmt.Errorf("the checkpoint for record %d is out of place: records were removed or added", c.Seq)
	case c.Hash != string(v.recent[c.Seq%maxLag][:]):
		return fmt.Errorf("the checkpoint signs another record %d than the log holds: the log was rewritten", c.Seq)
	case !h.time.Equal(v.last.time):
		return errors.New("the checkpoint's ts is not that of the record before it")
	}
	v.summary.Head, v.checkpointSeq = c, h.seq
	v.summary.Checkpoints++
	v.summary.Adopted += v.adopting
	v.adopting = 0
	return nil
}

// unsigned counts the records so far that no checkpoint covers, or is.
func (v *verification) unsigned() uint64 {
	if v.summary.Head == nil {
		return v.last.seq
	}
	return v.last.seq - v.summary.Head.Seq - 1
}
