package audit

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/internal/jws"
)

// Options configure a Log.
type Options struct {
	// Signer signs checkpoints. It is a P-256 key, and may differ from the one
	// that the folder was last opened with.
	Signer crypto.Signer
	// SegmentBytes is the size after which a new file starts. The default is 64 MiB.
	SegmentBytes int64
	// Now stamps records. The default is time.Now.
	Now func() time.Time
}

// Open locks the folder, which it creates if need be, and continues its log with
// a signed checkpoint. It reads only the last file. A write that a crash tore is
// cut off, and a record says so; any other damage there is an error.
func Open(dir string, opts Options) (*Log, error) {
	if opts.Signer == nil {
		return nil, errors.New("an audit log needs a key to sign its checkpoints")
	}
	keyID, err := jws.Thumbprint(opts.Signer.Public())
	if err != nil {
		return nil, fmt.Errorf("the audit key is not a P-256 key: %w", err)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	l := &Log{
		signer:       opts.Signer,
		keyID:        keyID,
		segmentBytes: cmp.Or(max(0, opts.SegmentBytes), 64<<20),
		now:          opts.Now,
		lock:         flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o600)),
		disk:         disk{dir: dir},
		wake:         make(chan struct{}, 1),
		stopSigner:   make(chan struct{}),
		stopWriter:   make(chan struct{}),
		signerEnded:  make(chan struct{}),
		writerEnded:  make(chan struct{}),
		open:         newBatch(),
	}
	if l.now == nil {
		l.now = time.Now
	}
	l.closeOnce = sync.OnceValue(l.close)
	if err := l.start(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the audit log in %s: %w", dir, err), l.disk.close(), l.lock.Unlock())
	}
	go l.runWriter()
	go l.runSigner()
	return l, nil
}

func (l *Log) start(dir string) error {
	if err := fsync.MkdirAll(dir); err != nil {
		return err
	}
	if locked, err := l.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("it is in use; each gateway needs a folder of its own")
	}
	segments, err := listSegments(dir)
	if err != nil {
		return err
	}
	// A crash in the first write to a file leaves it without a record.
	var stillborn segment
	if n := len(segments); n > 0 && segments[n-1].size == 0 {
		stillborn, segments = segments[n-1], segments[:n-1]
	}
	last, err := l.findEnd(segments)
	if err != nil {
		return err
	}
	if stillborn.path != "" && stillborn.first != l.last.seq+1 {
		return fmt.Errorf("%s is empty, and does not follow record %d", stillborn.path, l.last.seq)
	}

	// Sign before changing anything, so that a key that fails leaves no trace.
	l.chain(entry{l.now(), eventOpened, ownMembers{}.encode()}, false)
	if torn := last.torn + stillborn.torn; torn > 0 {
		l.chain(entry{l.now(), eventRecovered, ownMembers{Bytes: torn}.encode()}, false)
	}
	signature, err := l.sign(l.last.link)
	if err != nil {
		return err
	}
	l.chainCheckpoint(signature)
	l.signedUpTo = l.last.seq

	if stillborn.path != "" {
		if err := removeSegment(dir, stillborn.path); err != nil {
			return err
		}
	}
	if last.path != "" {
		if err := l.disk.resume(last.path, last.size); err != nil {
			return err
		}
	}
	l.flush(nil)
	return l.writeErr
}

// findEnd checks the last segment, and sets the log's ID and end from it.
func (l *Log) findEnd(segments []segment) (segment, error) {
	if len(segments) == 0 {
		l.id, l.last.hash = rand.Text(), origin
		return segment{}, nil
	}
	last := segments[len(segments)-1]
	sc := newScanner(link{seq: last.first - 1})
	if err := sc.scan(last, func(header, []byte, []byte) error { return nil }); err != nil {
		return last, fmt.Errorf("%w; nothing was cut, since a crash does not explain this", err)
	}
	if sc.id == "" {
		return last, fmt.Errorf("%s is empty", last.path)
	}
	l.id, l.last = sc.id, tip{sc.last, last.size}
	l.synced = l.last
	return last, nil
}
