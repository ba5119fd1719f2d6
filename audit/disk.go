package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/procura/procura/internal/fsync"
)

// A disk appends to the last segment, all or nothing.
type disk struct {
	dir  string
	file *os.File // nil until a new log's first write
	info fs.FileInfo
	size int64
	// undo removes what a failed write left. Nothing is written until it has.
	undo func() error
}

// append syncs lines to the last segment, or to a new one if segment is not 0.
func (d *disk) append(lines []byte, segment uint64) error {
	if err := d.cleanUp(); err != nil {
		return err
	}
	if err := d.checkInPlace(); err != nil {
		return err
	}
	var err error
	if segment != 0 {
		err = d.startSegment(segmentAt(d.dir, segment).path, lines)
	} else {
		err = d.extend(lines)
	}
	if err != nil {
		return errors.Join(err, d.cleanUp())
	}
	return nil
}

func (d *disk) extend(lines []byte) error {
	if err := writeSynced(d.file, lines, d.size); err != nil {
		d.undo = d.truncate
		return err
	}
	d.size += int64(len(lines))
	return nil
}

func (d *disk) startSegment(path string, lines []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		err = errors.Join(writeSynced(f, lines, 0), fsync.Dir(d.dir))
	}
	if err != nil {
		f.Close()
		d.undo = func() error { return removeSegment(d.dir, path) }
		return err
	}
	if d.file != nil {
		d.file.Close()
	}
	d.file, d.info, d.size = f, info, int64(len(lines))
	return nil
}

// resume continues a segment after its first size bytes. What a killed process
// wrote may still be only in the page cache, so all of it is synced.
func (d *disk) resume(path string, size int64) (err error) {
	if d.file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return err
	}
	d.size = size
	if d.info, err = d.file.Stat(); err != nil {
		return err
	}
	return errors.Join(d.truncate(), fsync.Dir(d.dir))
}

// checkInPlace keeps records from being synced to a file that nobody will find.
func (d *disk) checkInPlace() error {
	if d.file == nil {
		return nil
	}
	info, err := os.Stat(d.file.Name())
	if err == nil && (!os.SameFile(info, d.info) || info.Size() != d.size) {
		return fmt.Errorf("another program replaced or changed %s", d.file.Name())
	}
	return err
}

func (d *disk) truncate() error { return errors.Join(d.file.Truncate(d.size), d.file.Sync()) }

func (d *disk) cleanUp() error {
	if d.undo == nil {
		return nil
	}
	if err := d.undo(); err != nil {
		return fmt.Errorf("taking back a failed write: %w", err)
	}
	d.undo = nil
	return nil
}

func (d *disk) close() error {
	err := d.cleanUp()
	if d.file != nil {
		err = errors.Join(err, d.file.Close())
	}
	return err
}

func writeSynced(f *os.File, lines []byte, offset int64) error {
	if _, err := f.WriteAt(lines, offset); err != nil {
		return err
	}
	return fsync.Data(f)
}

func removeSegment(dir, path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fsync.Dir(dir)
}
