package audit

import (
	"fmt"
	"time"

	"github.com/procura/procura/internal/lull"
)

// A batch is the records that share one write and one sync.
type batch struct {
	lines []byte
	// segment is the seq that names a new file for this batch, or 0.
	segment uint64
	// kept are the records that nobody waits for. They outlive a failed write.
	kept []entry

	done chan struct{}
	err  error // set before done is closed
}

// An entry is a record that has no place in the chain yet.
type entry struct {
	time  time.Time
	event string
	tail  []byte
}

// A tip is the end of the chain.
type tip struct {
	link
	segmentSize int64
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

// chain puts a record at the end of the open batch. The caller holds l.mu.
func (l *Log) chain(e entry, keep bool) {
	b := l.open
	if len(b.lines) == 0 && (l.last.seq == 0 || l.last.segmentSize >= l.segmentBytes) && e.event != eventCheckpoint {
		b.segment, l.last.segmentSize = l.last.seq+1, 0
		l.writeLine(entry{e.time, eventSegment, ownMembers{Log: l.id}.encode()})
	}
	l.writeLine(e)
	if keep {
		end := len(b.lines) - len("\n")
		e.tail = b.lines[end-len(e.tail) : end]
		b.kept = append(b.kept, e)
	}
}

func (l *Log) writeLine(e entry) {
	b, start := l.open, len(l.open.lines)
	h := header{seq: l.last.seq + 1, time: e.time, prev: l.last.hash, startsBatch: start == 0, event: e.event}
	b.lines = append(h.appendTo(b.lines), e.tail...)
	l.last.link = link{h.seq, digestOf(b.lines[start:]), e.time}
	b.lines = append(b.lines, '\n')
	l.last.segmentSize += int64(len(b.lines) - start)
}

func (l *Log) full() bool {
	n := len(l.open.lines)
	if l.writing != nil {
		n += len(l.writing.lines)
	}
	return n >= maxUnsynced
}

// awaitAll waits for the records so far. The caller holds l.mu, which is released
// meanwhile.
func (l *Log) awaitAll() error {
	b := l.open
	if len(b.lines) == 0 {
		b = l.writing
	}
	switch {
	case l.writerStopped:
		return ErrClosed
	case b == nil:
		return nil
	}
	l.mu.Unlock()
	defer l.mu.Lock()
	return l.await(b)
}

// await has the writer take b, and returns how that went.
func (l *Log) await(b *batch) error {
	select {
	case l.wake <- struct{}{}:
	default:
	}
	<-b.done
	return b.err
}

func (l *Log) runWriter() {
	defer close(l.writerEnded)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var spare []byte
	for {
		select {
		case <-l.wake:
			// The store has just answered a whole batch of callers.
			lull.Await(l.gathered, false)
		case <-tick.C:
		case <-l.stopWriter:
			l.flush(spare)
			return
		}
		spare = l.flush(spare)
	}
}

func (l *Log) gathered() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open.lines)
}

// flush writes the open batch, and opens the next on spare. It returns a buffer
// that is free again.
func (l *Log) flush(spare []byte) []byte {
	l.mu.Lock()
	b, end := l.open, l.last
	if len(b.lines) == 0 {
		l.mu.Unlock()
		return spare
	}
	l.writing, l.open = b, newBatch()
	l.open.lines, l.writingSince = spare[:0], time.Now()
	// Whoever asked for a write so far is served by this one.
	select {
	case <-l.wake:
	default:
	}
	l.mu.Unlock()

	err := l.disk.append(b.lines, b.segment)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.writing = nil
	if err != nil {
		l.rewind(b, err)
	} else {
		l.synced, l.writeErr = end, nil
		close(b.done)
	}
	return b.lines
}

// rewind takes the chain back to what is on disk. The open batch hangs on the
// failed one, so its commits fail too.
func (l *Log) rewind(failed *batch, cause error) {
	first := l.writeErr == nil
	l.writeErr = fmt.Errorf("the audit log cannot be written: %w", cause)
	lost := []*batch{failed, l.open}
	l.last, l.open = l.synced, newBatch()
	for _, b := range lost {
		for _, e := range b.kept {
			l.chain(e, true)
		}
		b.err = l.writeErr
		close(b.done)
	}
	if first {
		// This also gives the writer something to retry when no calls arrive.
		l.chain(entry{l.now(), eventInterrupted, ownMembers{Cause: cause.Error()}.encode()}, true)
	}
}
