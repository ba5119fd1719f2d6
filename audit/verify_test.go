package audit_test

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
)

// still runs a test with a clock that stands, so that only Open and Close sign.
func still(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

var chainMembers = regexp.MustCompile(`"seq":\d+(,"ts":"[^"]+"),"prev":"[^"]+"`)

// rehash repairs the chain after an edit, as anyone can.
func rehash(lines [][]byte) [][]byte {
	for i := 1; i < len(lines); i++ {
		prev := b64.Hash(bytes.TrimSuffix(lines[i-1], []byte("\n")))
		lines[i] = chainMembers.ReplaceAll(lines[i], fmt.Appendf(nil, `"seq":%d${1},"prev":"%s"`, i+1, prev))
	}
	return lines
}

func isCheckpoint(line []byte) bool { return bytes.Contains(line, []byte(`"event":"checkpoint"`)) }

func forge(lines [][]byte) [][]byte {
	lines[4] = bytes.Replace(lines[4], []byte(`"n":1`), []byte(`"n":9`), 1)
	return lines
}

func TestVerifyCatchesEditedLines(t *testing.T) {
	// The lines are: segment, opened, checkpoint, five payments, checkpoint.
	for name, c := range map[string]struct {
		change func([][]byte) [][]byte
		want   string
	}{
		"edited":    {forge, "line 6: its prev is not the hash"},
		"removed":   {func(l [][]byte) [][]byte { return slices.Delete(l, 4, 5) }, "line 5: it is record 6"},
		"repeated":  {func(l [][]byte) [][]byte { return slices.Insert(l, 4, l[3]) }, "line 5: it is record 4"},
		"reordered": {func(l [][]byte) [][]byte { l[4], l[5] = l[5], l[4]; return l }, "line 5: it is record 6"},
		"beheaded":  {func(l [][]byte) [][]byte { return l[1:] }, "line 1: it is record 2"},
		"blank":     {func(l [][]byte) [][]byte { return slices.Insert(l, 4, []byte("\n")) }, "line 5: it is not an audit record"},
		"rehashed":  {func(l [][]byte) [][]byte { return rehash(forge(l)) }, "line 9: the checkpoint signs another record 8"},
		"checkpoint removed": {
			func(l [][]byte) [][]byte { return rehash(slices.Delete(l, 2, 3)) }, "line 8: the checkpoint for record 8 is out of place"},
		"checkpoint replayed": {
			func(l [][]byte) [][]byte { return rehash(append(l, l[8])) }, "line 10: the checkpoint for record 8 is out of place"},
		"no checkpoint": {func(l [][]byte) [][]byte { return rehash(slices.DeleteFunc(l, isCheckpoint)) }, "holds no checkpoint"},
		"newer format": {
			func(l [][]byte) [][]byte { l[0] = bytes.Replace(l[0], []byte(`"v":1`), []byte(`"v":2`), 1); return l }, "line 1: it has format version 2"},
		"CRLF": {
			func(l [][]byte) [][]byte { l[0] = bytes.Replace(l[0], []byte("\n"), []byte("\r\n"), 1); return l }, "line 1: its line ending was changed"},
	} {
		still(t, name, func(t *testing.T) {
			f := newFolder(t)
			f.write(t, 0, 0, 5)
			editLines(f.lastFile(), c.change)
			_, err := f.verify(nil)
			wantError(t, err, f.dir, c.want)
		})
	}
}

func TestEveryByteOfAClosedLogCounts(t *testing.T) {
	f := newFolder(t)
	f.write(t, 0, 0, 1)
	head := must.Get(audit.Head(f.dir))
	file := must.Get(os.OpenFile(f.lastFile(), os.O_RDWR, 0))
	defer file.Close()
	original := must.Get(os.ReadFile(file.Name()))
	for i, b := range original {
		must.Get(file.WriteAt([]byte{b ^ 1}, int64(i)))
		// Without its line feed the last line is a torn one, which takes a head to show.
		var given *audit.Checkpoint
		if i == len(original)-1 {
			given = head
		}
		if _, err := f.verify(given); err == nil {
			t.Errorf("a flipped bit passes at the end of %q", original[max(0, i-30):i+1])
		}
		must.Get(file.WriteAt([]byte{b}, int64(i)))
	}
	must.Get(f.verify(head))
}

func TestVerifyCatchesMovedFiles(t *testing.T) {
	original := newFolder(t)
	original.write(t, 600, 0, 20)
	other := folder{t.TempDir(), original.key}
	other.write(t, 600, 0, 20)
	for name, c := range map[string]struct {
		change func(files []string) error
		want   string
	}{
		"first removed":  {func(f []string) error { return os.Remove(f[0]) }, "line 1: records 1 to"},
		"middle removed": {func(f []string) error { return os.Remove(f[2]) }, "are missing"},
		"middle emptied": {func(f []string) error { return os.Truncate(f[2], 0) }, "are missing"},
		"renamed":        {func(f []string) error { return os.Rename(f[1], f[0]) }, "line 1: it is record"},
		"swapped": {func(f []string) error {
			return errors.Join(os.Rename(f[1], f[1]+"~"), os.Rename(f[2], f[1]), os.Rename(f[1]+"~", f[2]))
		}, "line 1: it is record"},
		"another log's": {func(f []string) error {
			return os.WriteFile(f[0], must.Get(os.ReadFile(other.files()[0])), 0o600)
		}, "line 1: "},
	} {
		t.Run(name, func(t *testing.T) {
			f := original.copy(t)
			must.Succeed(t, c.change(f.files()))
			_, err := f.verify(nil)
			wantError(t, err, ".jsonl", c.want)

			var last error
			for _, last = range audit.Backward(f.dir) {
			}
			wantError(t, last, f.dir)
		})
	}
}

func TestBackwardReadsOnlyWhatIsConsumed(t *testing.T) {
	f := newFolder(t)
	f.write(t, 600, 0, 20)
	want := must.Get(f.verify(nil)).Head
	edit(f.files()[0], func([]byte) []byte { return []byte("unreadable") })
	if head := must.Get(audit.Head(f.dir)); *head != *want {
		t.Errorf("head %v, want %v", head, want)
	}
	f.write(t, 600, 20, 21) // Nor does Open read old files.
}

func TestHeadCatchesTruncationAndForks(t *testing.T) {
	still(t, "log", func(t *testing.T) {
		f := newFolder(t)
		f.write(t, 0, 0, 3)
		early, fork := must.Get(audit.Head(f.dir)), f.copy(t)
		f.write(t, 0, 3, 6)
		head := must.Get(audit.Head(f.dir))
		must.Get(f.verify(early))
		must.Get(f.verify(head))

		for keep := 3; keep < len(f.records(t, "")); keep++ {
			cut := f.copy(t)
			editLines(cut.lastFile(), func(l [][]byte) [][]byte { return l[:keep] })
			must.Get(cut.verify(nil))
			_, err := cut.verify(head)
			wantError(t, err, fmt.Sprintf("line %d: the log was truncated", keep+1))
		}

		fork.write(t, 0, 10, 20)
		_, err := fork.verify(head)
		wantError(t, err, "not the one that the given head signs")

		other := folder{t.TempDir(), f.key}
		other.write(t, 0, 0, 30)
		_, err = other.verify(head)
		wantError(t, err, "the given head is of log")

		head.Seq--
		_, err = f.verify(head)
		wantError(t, err, "differ from what its jws signs")
	})
}

func TestRotatedKeysVerifyTogether(t *testing.T) {
	old := newFolder(t)
	old.write(t, 0, 0, 2)
	current := folder{old.dir, newKey()}
	current.write(t, 0, 2, 4)
	must.Get(audit.Verify(old.dir, audit.VerifyOptions{Keys: []crypto.PublicKey{current.key.Public(), old.key.Public()}}))
	for _, f := range []folder{old, current, {old.dir, newKey()}} {
		_, err := f.verify(nil)
		wantError(t, err, ".jsonl line ", "not among those given")
	}
}

func TestRestartCannotLaunderAForgedLog(t *testing.T) {
	still(t, "log", func(t *testing.T) {
		f := newFolder(t)
		f.write(t, 0, 0, 5)
		editLines(f.lastFile(), func(l [][]byte) [][]byte { return rehash(slices.DeleteFunc(forge(l), isCheckpoint)) })
		f.write(t, 0, 5, 6)
		if s := must.Get(f.verify(nil)); s.Adopted != 7 {
			t.Errorf("%d records are reported as adopted, want all 7", s.Adopted)
		}
	})
}

func TestVerifyLongerThanItsWindowOfHashes(t *testing.T) {
	still(t, "log", func(t *testing.T) {
		f := newFolder(t)
		l := f.open(t, 0)
		for range 1<<18 + 10 {
			must.Get(l.Append(&payment{}))
		}
		must.Succeed(t, l.Close())
		if s := must.Get(f.verify(nil)); s.Records != 1<<18+14 || s.Unsigned != 0 {
			t.Errorf("summary %+v", s)
		}
	})
}

func TestVerifyStopsWhenEachFails(t *testing.T) {
	f := newFolder(t)
	f.write(t, 0, 0, 1)
	stop := errors.New("stop")
	_, err := audit.Verify(f.dir, audit.VerifyOptions{Each: func(audit.Record) error { return stop }})
	if !errors.Is(err, stop) {
		t.Errorf("error %v", err)
	}
}

// FuzzVerify holds that whatever passes, with nothing unsigned, is the original.
func FuzzVerify(f *testing.F) {
	original := newFolder(f)
	l := must.Get(audit.Open(original.dir, audit.Options{Signer: seededKey, Now: func() time.Time { return time.Unix(0, 0) }}))
	must.Get(l.Commit(payment{N: 7}))
	must.Succeed(f, l.Close())
	data := must.Get(os.ReadFile(original.lastFile()))
	f.Add(data)
	f.Add(data[:len(data)/2])
	f.Add(append(bytes.Clone(data), 0, 0, '\n'))
	f.Fuzz(func(t *testing.T, data []byte) {
		log := folder{t.TempDir(), seededKey}
		must.Succeed(t, os.WriteFile(filepath.Join(log.dir, "0000000000000001.jsonl"), data, 0o600))
		var read uint64
		for _, err := range audit.Backward(log.dir) {
			if err == nil {
				read++
			}
		}
		s, err := log.verify(nil)
		if err != nil {
			return
		}
		if read != s.Records {
			t.Errorf("Backward read %d records and Verify %d", read, s.Records)
		}
		if s.Unsigned == 0 {
			if got := log.payments(t); len(got) > 0 && !slices.Equal(got, []int{7}) {
				t.Errorf("payments %v pass", got)
			}
		}
	})
}
