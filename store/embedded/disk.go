package embedded

import (
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// privateDisk keeps the files from other users, even in a folder that someone
// else created with a wider mode.
type privateDisk struct{ vfs.FS }

func (d privateDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	if err == nil {
		// Some file systems have no modes.
		_ = os.Chmod(name, 0o600)
	}
	return file, err
}

// guardedDisk freezes the folder at the first failure, as a crash would, while
// the process lives on to say what is wrong. Pebble ends the process if it
// cannot write its log or manifest, which a full disk is enough to cause, so it
// is not told: the failure goes to health, and no commit succeeds from then on.
type guardedDisk struct {
	vfs.FS
	*health
	// spare takes the tables that are flushed after the failure. Pebble retries a
	// flush without end, and a commit or an Open that waits for it would never return.
	spare *vfs.MemFS
}

// flushes is what Pebble calls the tables that it writes from memory.
const flushes vfs.DiskWriteCategory = "pebble-memtable-flush"

func (d guardedDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasSuffix(name, ".sst") {
		return d.guard(func() (vfs.File, error) { return d.FS.Create(name, category) })
	}
	// Pebble copes with a table that cannot be written, and would read one back.
	switch err := d.err(); {
	case err == nil:
		return d.FS.Create(name, category)
	case category == flushes:
		return d.spare.Create(d.PathBase(name), category)
	default:
		return nil, err
	}
}

func (d guardedDisk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if table, err := d.spare.Open(d.PathBase(name)); err == nil {
		return table, nil
	}
	return d.FS.Open(name, options...)
}

func (d guardedDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.guard(func() (vfs.File, error) { return d.FS.ReuseForWrite(old, name, category) })
}

func (d guardedDisk) OpenDir(name string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return guardedFile{dir, d.health}, nil
}

func (d guardedDisk) Rename(old, name string) error {
	return d.try(func() error { return d.FS.Rename(old, name) })
}

func (d guardedDisk) Remove(name string) error {
	if d.failure.Load() != nil {
		return nil
	}
	return d.FS.Remove(name)
}

func (d guardedDisk) guard(create func() (vfs.File, error)) (file vfs.File, err error) {
	_ = d.try(func() error {
		file, err = create()
		return err
	})
	if file == nil || err != nil {
		return vfs.NewMem().Create("discarded", vfs.WriteCategoryUnspecified)
	}
	return guardedFile{file, d.health}, nil
}

type guardedFile struct {
	vfs.File
	*health
}

// try runs operation unless the disk has failed, and keeps its error from Pebble.
func (h *health) try(operation func() error) error {
	if h.failure.Load() == nil {
		if err := operation(); err != nil {
			h.fail(err)
		}
	}
	return nil
}

func (f guardedFile) Write(p []byte) (int, error) {
	return len(p), f.try(func() error {
		_, err := f.File.Write(p)
		return err
	})
}

func (f guardedFile) Sync() error     { return f.try(f.File.Sync) }
func (f guardedFile) SyncData() error { return f.try(f.File.SyncData) }

func (f guardedFile) SyncTo(length int64) (full bool, err error) {
	_ = f.try(func() error {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, nil
}

func (f guardedFile) Preallocate(offset, length int64) error {
	// Only a hint: if space is short, the write says so.
	_ = f.File.Preallocate(offset, length)
	return nil
}

func (f guardedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fail(err)
	}
	return nil
}
