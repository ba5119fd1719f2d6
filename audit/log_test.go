package audit_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"io"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
)

func TestConcurrentRecordsAreWhereTheirPositionsSay(t *testing.T) {
	f := newFolder(t)
	l := f.open(t, 8<<10)
	positions := make([]audit.Position, 32*20)
	var wg sync.WaitGroup
	for g := range 32 {
		wg.Go(func() {
			for n := g * 20; n < (g+1)*20; n++ {
				if n%3 == 0 {
					positions[n] = must.Get(l.Append(payment{N: n}))
				} else {
					positions[n] = must.Get(l.Commit(payment{N: n}))
				}
			}
		})
	}
	wg.Wait()
	must.Succeed(t, l.Close())

	records := f.records(t, "")
	for n, at := range positions {
		var p payment
		r := records[at.Seq-1]
		must.Succeed(t, r.Decode(&p))
		if r.Position() != at || p.N != n {
			t.Fatalf("payment %d at %v is %s", n, at, r.Line)
		}
	}
	if s := must.Get(f.verify(nil)); s.ID != l.ID() || s.Unsigned != 0 || s.Adopted != 0 || s.Segments < 3 {
		t.Errorf("summary %+v", s)
	}
	var backward []audit.Record
	for r, err := range audit.Backward(f.dir) {
		backward = append(backward, must.Get(r, err))
	}
	if slices.Reverse(backward); !reflect.DeepEqual(backward, records) {
		t.Error("Backward and Verify read different records")
	}
	for path, want := range map[string]os.FileMode{f.dir: 0o700, f.lastFile(): 0o600} {
		if mode := must.Get(os.Stat(path)).Mode().Perm(); mode != want {
			t.Errorf("%s has mode %o", path, mode)
		}
	}
}

func TestCommitsShareWritesOnOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	f := newFolder(t)
	l := f.open(t, 0)
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for range 20 {
				must.Get(l.Commit(payment{}))
			}
		})
	}
	wg.Wait()
	if writes := bytes.Count(must.Get(os.ReadFile(f.lastFile())), []byte(`"batch":true`)); writes > 64*20/8 {
		t.Errorf("%d writes for %d commits", writes, 64*20)
	}
}

func TestAppendedRecordIsSyncedAndSignedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		l := f.open(t, 0)
		at := must.Get(l.Append(payment{}))
		if synctest.Wait(); len(f.payments(t)) != 0 {
			t.Error("Append caused a write of its own")
		}
		time.Sleep(time.Second)
		if head := must.Get(audit.Head(f.dir)); head.Position != at {
			t.Errorf("the head is %v, want %v", head.Position, at)
		}
		before := len(f.records(t, ""))
		if time.Sleep(time.Minute); len(f.records(t, "")) != before {
			t.Error("an idle log grows")
		}
	})
}

func TestAppendWaitsForTheDiskWhenFarAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		l := f.open(t, 0)
		for n := range 12 {
			must.Get(l.Append(payment{n, strings.Repeat("x", 1<<20-100)}))
		}
		if written := len(f.payments(t)); written < 7 {
			t.Errorf("only %d of 12 MiB left memory", written)
		}
		for r, err := range audit.Backward(f.dir) {
			if must.Get(r, err).Event == "payment" && len(r.Line) < 1<<20 {
				t.Errorf("a long line was read as %d bytes", len(r.Line))
			}
		}
	})
}

// A moodySigner is a key whose HSM does what the test says first.
type moodySigner struct {
	crypto.Signer
	mood atomic.Pointer[func() error]
}

func (s *moodySigner) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if mood := s.mood.Load(); mood != nil {
		if err := (*mood)(); err != nil {
			return nil, err
		}
	}
	return s.Signer.Sign(random, digest, opts)
}

func TestRecordsFlowWhileTheSignerFailsOrHangs(t *testing.T) {
	for want, mood := range map[string]func() error{
		"cannot sign a checkpoint: signing: unplugged": func() error { return errors.New("unplugged") },
		"has not signed a checkpoint in 5s":            func() error { time.Sleep(time.Minute); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFolder(t)
			signer := &moodySigner{Signer: f.key}
			f.key = signer
			l := f.open(t, 0)
			signer.mood.Store(&mood)
			for n := range 10 {
				start := time.Now()
				must.Get(l.Commit(payment{N: 2 * n}))
				must.Get(l.Append(payment{N: 2*n + 1}))
				if time.Since(start) != 0 {
					t.Error("a commit waited for the signer")
				}
				time.Sleep(time.Second + time.Millisecond)
			}
			wantError(t, l.Err(), want)
			if s := must.Get(f.verify(nil)); s.Unsigned != 20 {
				t.Errorf("%d unsigned records, want 20", s.Unsigned)
			}

			signer.mood.Store(nil)
			time.Sleep(time.Minute)
			must.Succeed(t, l.Err())
			if s := must.Get(f.verify(nil)); s.Unsigned != 0 {
				t.Errorf("%d unsigned records once the signer is back", s.Unsigned)
			}

			signer.mood.Store(&mood)
			must.Get(l.Append(payment{N: 20}))
			wantError(t, l.Close(), want)
			time.Sleep(time.Hour)
			if got := f.payments(t); !slices.Equal(got, count(0, 21)) {
				t.Errorf("payments %v", got)
			}
		})
	}
}

// A mismatchedSigner signs with one key and shows another.
type mismatchedSigner struct{ crypto.Signer }

func (mismatchedSigner) Public() crypto.PublicKey { return otherKey.Public() }

var otherKey = newKey()

func TestOpenWithAnUnusableKeyLeavesNoRecord(t *testing.T) {
	dir := t.TempDir()
	for _, key := range []crypto.Signer{nil, must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), mismatchedSigner{newKey()}} {
		_, err := audit.Open(dir, audit.Options{Signer: key})
		wantError(t, err, "key")
	}
	for _, dir := range []string{dir, dir + "/missing"} {
		for r, err := range audit.Backward(dir) {
			t.Errorf("Backward yields %s, %v", r.Line, err)
		}
	}
}

func TestFolderIsLockedAndKeepsItsID(t *testing.T) {
	f := newFolder(t)
	l := f.open(t, 0)
	_, err := audit.Open(f.dir, audit.Options{Signer: f.key})
	wantError(t, err, f.dir, "in use")
	must.Succeed(t, l.Close())
	must.Succeed(t, l.Close())
	if _, err := l.Commit(payment{}); !errors.Is(err, audit.ErrClosed) || l.Err() == nil {
		t.Errorf("Commit after Close: %v", err)
	}
	if f.open(t, 0).ID() != l.ID() || newFolder(t).open(t, 0).ID() == l.ID() {
		t.Error("the ID does not follow the folder")
	}
}

type rawEvent struct{ name, json string }

func (e rawEvent) EventName() string            { return e.name }
func (e rawEvent) MarshalJSON() ([]byte, error) { return []byte(e.json), nil }

func TestEventsCannotBreakTheFormat(t *testing.T) {
	f := newFolder(t)
	l := f.open(t, 0)
	for want, events := range map[string][]audit.Event{
		"cannot name an event": {rawEvent{"", "{}"}, rawEvent{"checkpoint", "{}"}, rawEvent{"log.opened", "{}"}, rawEvent{`a"b`, "{}"}},
		"not a JSON object":    {rawEvent{"a", "[]"}},
		"has a member named":   {rawEvent{"a", `{"v":2}`}, rawEvent{"a", `{"a":":","batch":true}`}, rawEvent{"a", `{"a":{"ts":1},"event":""}`}},
		"the limit is":         {payment{Note: strings.Repeat("x", 1<<20)}},
	} {
		for _, e := range events {
			_, err := l.Commit(e)
			wantError(t, err, want)
		}
	}
	for _, e := range []audit.Event{
		rawEvent{"a.b-c_d", "{}"},
		rawEvent{"a", "{\n\"audit\": {\"seq\": 1},\n\"rev\": 2}"},
		payment{Note: "\n{\"v\":1}\x00\xff" + `","batch":true,"event":"`},
	} {
		must.Get(l.Commit(e))
	}
	must.Succeed(t, l.Close())
	records := f.records(t, "")
	for _, r := range records {
		if !jsontext.Value(r.Line).IsValid() {
			t.Errorf("not JSON: %s", r.Line)
		}
	}
	if own := len(f.records(t, "checkpoint")) + 2; len(records)-own != 3 {
		t.Errorf("%d records, want 3", len(records)-own)
	}
}

func TestCommitFailsIfItsFileWasTakenAway(t *testing.T) {
	for name, take := range map[string]func(string) error{
		"removed": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			l := f.open(t, 0)
			path := f.lastFile()
			must.Succeed(t, take(path))
			_, err := l.Commit(payment{})
			wantError(t, err, path)
			wantError(t, l.Err(), path)
		})
	}
}

// admission makes a record of about 700 bytes.
var admission = payment{N: 1, Note: strings.Repeat("x", 550)}

func BenchmarkCommit(b *testing.B) {
	l := newFolder(b).open(b, 0)
	b.ReportAllocs()
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must.Get(l.Commit(&admission))
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	const records = 100_000
	f := newFolder(b)
	l := f.open(b, 0)
	for range records {
		must.Get(l.Append(&admission))
	}
	must.Succeed(b, l.Close())
	for b.Loop() {
		must.Get(f.verify(nil))
	}
	b.ReportMetric(float64(b.N)*records/b.Elapsed().Seconds(), "records/s")
}
