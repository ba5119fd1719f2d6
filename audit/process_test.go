//go:build unix

package audit_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
)

// child returns a command that runs the calling test again, with childDir set.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "AUDIT_TEST_DIR="+dir)
	return cmd
}

var childDir = os.Getenv("AUDIT_TEST_DIR")

func TestKilledWriterLosesNoCommit(t *testing.T) {
	if childDir != "" {
		l := folder{childDir, seededKey}.open(t, 16<<10)
		for range 16 {
			go func() {
				for {
					must.Get(l.Append(payment{}))
					at := must.Get(l.Commit(admission))
					fmt.Println(at.Seq, at.Hash)
				}
			}()
		}
		select {}
	}
	f := folder{t.TempDir(), seededKey}
	var committed []audit.Position
	for round := range 5 {
		cmd := child(t, f.dir)
		lines := bufio.NewScanner(must.Get(cmd.StdoutPipe()))
		must.Succeed(t, cmd.Start())
		for n := 0; lines.Scan(); n++ {
			seq, hash, _ := strings.Cut(lines.Text(), " ")
			committed = append(committed, audit.Position{Seq: must.Get(strconv.ParseUint(seq, 10, 64)), Hash: hash})
			if n == 70*round {
				must.Succeed(t, cmd.Process.Kill())
			}
		}
		wantError(t, cmd.Wait(), "killed")
		records := f.records(t, "")
		for _, at := range committed {
			if at.Seq > uint64(len(records)) || records[at.Seq-1].Position() != at {
				t.Fatalf("round %d: record %d was lost", round, at.Seq)
			}
		}
	}
}

// The limit on file size is the whole process's, so these tests run in a child.
func inChild(t *testing.T) bool {
	if childDir == "" {
		t.Parallel()
		if out, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return childDir != ""
}

func limitFileSize(t *testing.T, size uint64) (lift func()) {
	var usual syscall.Rlimit
	must.Succeed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	return func() { must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
}

func TestFullDiskFailsCommitsAndResumes(t *testing.T) {
	if inChild(t) {
		fillDisk(t, 0, 20_000)
	}
}

func TestFullDiskAtANewFile(t *testing.T) {
	if inChild(t) {
		fillDisk(t, 1, 100)
	}
}

func fillDisk(t *testing.T, segmentBytes int64, limit uint64) {
	f := folder{childDir, seededKey}
	l := f.open(t, segmentBytes)
	lift := limitFileSize(t, limit)
	var mu sync.Mutex
	var committed, appended []int
	var wg sync.WaitGroup
	for g := range 16 {
		wg.Go(func() {
			for n := g * 1000; ; n += 2 {
				must.Get(l.Append(payment{N: n}))
				_, err := l.Commit(payment{N: n + 1})
				mu.Lock()
				if appended = append(appended, n); err == nil {
					committed = append(committed, n+1)
				}
				mu.Unlock()
				if err != nil {
					if !errors.Is(err, syscall.EFBIG) {
						t.Errorf("the cause is lost: %v", err)
					}
					return
				}
			}
		})
	}
	wg.Wait()
	// Appended records pile up only so far, and keep the log from fitting.
	for n := 100_000; ; n++ {
		if _, err := l.Append(payment{n, strings.Repeat("x", 1<<19)}); err != nil {
			break
		}
		if appended = append(appended, n); n > 100_010 {
			t.Fatal("Append takes records without bound")
		}
	}
	wantError(t, l.Err(), "cannot be written")
	eventually(t, "the log on disk is whole", func() bool {
		s, err := f.verify(nil)
		return err == nil && s.TornBytes == 0
	})

	lift()
	eventually(t, "the log resumes", func() bool { return l.Err() == nil })
	must.Get(l.Commit(payment{N: -1}))
	must.Succeed(t, l.Close())
	want := slices.Sorted(slices.Values(slices.Concat(committed, appended, []int{-1})))
	if got := slices.Sorted(slices.Values(f.payments(t))); !slices.Equal(got, want) {
		t.Errorf("the log holds\n%v, want\n%v", got, want)
	}
	if len(f.records(t, "log.interrupted")) == 0 {
		t.Error("the outage is not on record")
	}
}

func TestFullDiskAtOpenAndClose(t *testing.T) {
	if !inChild(t) {
		return
	}
	f := folder{childDir, seededKey}
	l := f.open(t, 0)
	must.Get(l.Commit(payment{N: 0}))
	lift := limitFileSize(t, uint64(must.Get(os.Stat(f.lastFile())).Size())+10)
	must.Get(l.Append(payment{N: 1}))
	wantError(t, l.Close(), "cannot be written")
	_, err := audit.Open(f.dir, audit.Options{Signer: f.key})
	wantError(t, err, "cannot be written")
	lift()
	f.write(t, 0, 2, 3)
	if got := f.payments(t); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("payments %v", got)
	}
}
