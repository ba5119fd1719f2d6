// Package audit keeps a tamper-evident log in a folder: JSON lines, each with
// the SHA-256 of the line before, and signed checkpoints among them.
//
// Write with [Open] and [Log.Commit]. Check a folder offline with [Verify], and
// read its newest records with [Backward].
package audit

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// interval paces appended records, checkpoints and retries after a failure.
	interval = 500 * time.Millisecond
	// maxUnsynced bounds the memory held by records that are not yet on disk.
	maxUnsynced = 4 << 20
	// patience is how long a signature or a write may take before Err reports it.
	patience = 5 * time.Second
)

// ErrClosed is returned by a Log after Close.
var ErrClosed = errors.New("the audit log is closed")

// A Log is a folder open for writing. It is safe for concurrent use.
type Log struct {
	id           string
	signer       crypto.Signer
	keyID        string
	segmentBytes int64
	now          func() time.Time
	lock         *flock.Flock
	disk         disk // only the writer touches it

	wake                     chan struct{}
	stopSigner, stopWriter   chan struct{}
	signerEnded, writerEnded chan struct{}
	closeOnce                func() error

	mu            sync.Mutex
	last, synced  tip    // the chain's end in memory, and on disk
	open          *batch // gathers records
	writing       *batch // on its way to the disk, or nil
	signedUpTo    uint64 // a checkpoint that covers all before it
	signingSince  time.Time
	writingSince  time.Time
	closed        bool // to new records
	writerStopped bool
	writeErr      error
	signErr       error
}

// ID returns the log's random name, which is fixed for the folder's life and
// signed in every checkpoint.
func (l *Log) ID() string { return l.id }

// Commit writes a record and returns once it is synced. Concurrent commits
// share one write. After an error the record is not in the log, and never will be.
func (l *Log) Commit(e Event) (Position, error) {
	at, b, err := l.add(e, false)
	if err == nil {
		err = l.await(b)
	}
	if err != nil {
		return Position{}, err
	}
	return at.position(), nil
}

// Append queues a record, which goes out with the next Commit or within a
// second. It waits only if the disk is 4 MiB behind.
//
// The position is provisional: a crash loses the record, and after a failed
// write it is kept for a later place. Give others only positions from Commit.
func (l *Log) Append(e Event) (Position, error) {
	at, _, err := l.add(e, true)
	if err != nil {
		return Position{}, err
	}
	return at.position(), nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (l *Log) add(e Event, keep bool) (link, *batch, error) {
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	name, tail, err := encodeEvent(buf, e)
	if err != nil {
		return link{}, nil, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && l.writeErr == nil && l.full() {
		_ = l.awaitAll() // A failure shows as writeErr.
	}
	switch {
	case l.closed:
		return link{}, nil, ErrClosed
	case l.writeErr != nil && (!keep || l.full()):
		return link{}, nil, l.writeErr
	}
	l.chain(entry{l.now(), name, tail}, keep)
	return l.last.link, l.open, nil
}

// Err returns nil while records can be written and checkpoints signed. The log
// retries both by itself. Commits go on while only signing fails.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return ErrClosed
	case l.writeErr != nil:
		return l.writeErr
	case l.writing != nil && time.Since(l.writingSince) > patience:
		return fmt.Errorf("the audit log's disk has not finished a write in %v", patience)
	case !l.signingSince.IsZero() && time.Since(l.signingSince) > patience:
		return errSignerSilent
	}
	return l.signErr
}

var errSignerSilent = fmt.Errorf("the audit key has not signed a checkpoint in %v", patience)

// Close writes the queued records and a last checkpoint, and unlocks the folder.
func (l *Log) Close() error { return l.closeOnce() }

func (l *Log) close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()

	var err error
	close(l.stopSigner)
	select {
	case <-l.signerEnded:
		err = l.signErr
	case <-time.After(patience):
		err = errSignerSilent
	}
	l.mu.Lock()
	l.writerStopped = true
	l.mu.Unlock()
	close(l.stopWriter)
	<-l.writerEnded
	if l.writeErr != nil {
		err = l.writeErr
	}
	return errors.Join(err, l.disk.close(), l.lock.Unlock())
}
