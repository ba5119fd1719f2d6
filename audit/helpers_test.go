package audit_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
)

type payment struct {
	N    int    `json:"n"`
	Note string `json:"note,omitzero"`
}

func (payment) EventName() string { return "payment" }

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("error %q lacks %q", err, part)
		}
	}
}

func newKey() crypto.Signer { return must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// A folder is a log's folder and its key.
type folder struct {
	dir string
	key crypto.Signer
}

func newFolder(t testing.TB) folder { return folder{filepath.Join(t.TempDir(), "audit"), newKey()} }

func (f folder) open(t testing.TB, segmentBytes int64) *audit.Log {
	t.Helper()
	l, err := audit.Open(f.dir, audit.Options{Signer: f.key, SegmentBytes: segmentBytes})
	must.Succeed(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// write commits the payments from to to-1 in one run of the log.
func (f folder) write(t testing.TB, segmentBytes int64, from, to int) {
	t.Helper()
	l := f.open(t, segmentBytes)
	for n := from; n < to; n++ {
		must.Get(l.Commit(payment{N: n}))
	}
	must.Succeed(t, l.Close())
}

func (f folder) verify(head *audit.Checkpoint) (audit.Summary, error) {
	return audit.Verify(f.dir, audit.VerifyOptions{Keys: []crypto.PublicKey{f.key.Public()}, Head: head})
}

// records verifies the log, and returns its records of one event, or all for "".
func (f folder) records(t testing.TB, event string) (records []audit.Record) {
	t.Helper()
	_, err := audit.Verify(f.dir, audit.VerifyOptions{
		Keys: []crypto.PublicKey{f.key.Public()},
		Each: func(r audit.Record) error {
			if event == "" || r.Event == event {
				records = append(records, r)
			}
			return nil
		},
	})
	must.Succeed(t, err)
	return records
}

func (f folder) payments(t testing.TB) (numbers []int) {
	t.Helper()
	for _, r := range f.records(t, "payment") {
		var p payment
		must.Succeed(t, r.Decode(&p))
		numbers = append(numbers, p.N)
	}
	return numbers
}

func (f folder) files() []string { return must.Get(filepath.Glob(filepath.Join(f.dir, "*.jsonl"))) }

func (f folder) lastFile() string { return f.files()[len(f.files())-1] }

// copy returns the folder as killing its writer now would leave it.
func (f folder) copy(t testing.TB) folder {
	t.Helper()
	c := folder{filepath.Join(t.TempDir(), "audit"), f.key}
	must.Succeed(t, os.CopyFS(c.dir, os.DirFS(f.dir)))
	return c
}

func edit(path string, change func([]byte) []byte) {
	must.Get(0, os.WriteFile(path, change(must.Get(os.ReadFile(path))), 0o600))
}

func editLines(path string, change func([][]byte) [][]byte) {
	edit(path, func(data []byte) []byte {
		lines := bytes.SplitAfter(data, []byte("\n"))
		return bytes.Join(change(lines[:len(lines)-1]), nil)
	})
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: ", what)
		}
	}
}

func count(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// seededKey is the same in every process of a test run.
var seededKey = must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{7}, 32)))
