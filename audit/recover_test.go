package audit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
)

// killed returns the folder of a writer that died after two writes: payment 0,
// then payments 1 to 3. last is the offset of the second write.
func killed(t *testing.T, segmentBytes int64) (f folder, last int) {
	f = newFolder(t)
	l := f.open(t, segmentBytes)
	must.Get(l.Commit(payment{N: 0}))
	if segmentBytes == 0 {
		last = len(must.Get(os.ReadFile(f.lastFile())))
	}
	must.Get(l.Append(payment{N: 1}))
	must.Get(l.Append(payment{N: 2}))
	must.Get(l.Commit(payment{N: 3}))
	return f.copy(t), last
}

func TestTornWriteIsCutAndRecorded(t *testing.T) {
	hole := func(from, to int) func([]byte) []byte {
		return func(write []byte) []byte { clear(write[from:to]); return write }
	}
	for name, c := range map[string]struct {
		segmentBytes int64
		tear         func(write []byte) []byte
		left         int
	}{
		"no last line feed":  {0, func(w []byte) []byte { return w[:len(w)-1] }, 3},
		"half a line":        {0, func(w []byte) []byte { return w[:len(w)-60] }, 3},
		"one byte":           {0, func(w []byte) []byte { return w[:1] }, 1},
		"zeros at the end":   {0, func(w []byte) []byte { return append(w[:200], make([]byte, 40<<10)...) }, 2},
		"hole in the middle": {0, hole(200, 230), 2},
		"hole at the start":  {0, hole(0, 20), 1},
		"hole over the mark": {0, hole(0, 150), 1},
		"new file, torn":     {1, func(w []byte) []byte { return w[:50] }, 1},
		"new file, a hole":   {1, hole(0, 300), 1},
	} {
		still(t, name, func(t *testing.T) {
			f, last := killed(t, c.segmentBytes)
			edit(f.lastFile(), func(data []byte) []byte { return append(data[:last], c.tear(data[last:])...) })

			before := must.Get(f.verify(nil))
			if before.TornBytes == 0 || before.Unsigned < uint64(c.left) {
				t.Errorf("before recovery: %+v", before)
			}
			for r, err := range audit.Backward(f.dir) {
				if must.Get(r, err).Seq != before.Records {
					t.Errorf("Backward starts at %d, want %d", r.Seq, before.Records)
				}
				break
			}

			f.write(t, c.segmentBytes, 9, 10)
			if got := f.payments(t); !slices.Equal(got, append(count(0, c.left), 9)) {
				t.Errorf("payments %v", got)
			}
			var recovered struct {
				Bytes int64 `json:"bytes"`
			}
			must.Succeed(t, f.records(t, "log.recovered")[0].Decode(&recovered))
			after := must.Get(f.verify(nil))
			if recovered.Bytes != before.TornBytes || after.Adopted != before.Unsigned || after.Unsigned != 0 || after.ID != before.ID {
				t.Errorf("cut %d bytes; before %+v, after %+v", recovered.Bytes, before, after)
			}
		})
	}
}

func TestEmptyNewFileIsNoFault(t *testing.T) {
	still(t, "later file", func(t *testing.T) {
		f, _ := killed(t, 1)
		must.Succeed(t, os.Truncate(f.lastFile(), 0))
		must.Get(f.verify(nil))
		f.write(t, 0, 1, 2)
		if got := f.payments(t); !slices.Equal(got, count(0, 2)) {
			t.Errorf("payments %v", got)
		}
	})
	still(t, "first file", func(t *testing.T) {
		f := folder{t.TempDir(), newKey()}
		must.Succeed(t, os.WriteFile(filepath.Join(f.dir, "0000000000000001.jsonl"), nil, 0o600))
		f.write(t, 0, 0, 1)
		must.Get(f.verify(nil))
	})
}

func TestDamageIsRefusedAndLeftInPlace(t *testing.T) {
	replace := func(old, with string) func([]byte, int) []byte {
		return func(data []byte, _ int) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
	}
	for name, damage := range map[string]func(data []byte, last int) []byte{
		"hole in a synced write":     func(d []byte, last int) []byte { clear(d[last-60 : last-30]); return d },
		"hole up to the last write":  func(d []byte, last int) []byte { clear(d[last-30 : last]); return d },
		"hole, then a torn write":    func(d []byte, last int) []byte { clear(d[last-30 : last]); return d[:last+135] },
		"a line that is no record":   func(d []byte, _ int) []byte { return append(d, "hello\n"...) },
		"edit in a synced write":     replace(`"n":0`, `"n":8`),
		"edit in the last write":     replace(`"n":2`, `"n":8`),
		"last line whole but broken": replace(`"n":3`, `"n"?3`),
		"CRLF":                       replace("\n", "\r\n"),
		"CR":                         replace("\n", "\r"),
		"newer format":               replace(`{"v":1`, `{"v":2`),
	} {
		still(t, name, func(t *testing.T) {
			f, last := killed(t, 0)
			edit(f.lastFile(), func(data []byte) []byte { return damage(data, last) })
			before := must.Get(os.ReadFile(f.lastFile()))
			_, err := audit.Open(f.dir, audit.Options{Signer: f.key})
			wantError(t, err, f.lastFile()+" line ")
			if !bytes.Equal(must.Get(os.ReadFile(f.lastFile())), before) {
				t.Error("the file was changed")
			}
		})
	}
}
