// Package fsync makes files, and their names, survive a loss of power.
package fsync

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Dir makes the creation or removal of a file in dir durable.
func Dir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // A folder cannot be flushed there.
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MkdirAll durably creates dir and its missing parents, for their owner only.
func MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Dir(parent)
}

// WriteNew creates a file for its owner only, and gives it its name only once it
// is whole. Unlike a rename, a link fails with [fs.ErrExist] if that name is taken.
func WriteNew(path string, text []byte) error {
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	return write(path, text, func(temporary string) error { return errors.Join(os.Link(temporary, path), os.Remove(temporary)) })
}

// Replace is [WriteNew] for a file that may exist. A reader, even after a crash,
// finds the old text or the new.
func Replace(path string, text []byte) error {
	return write(path, text, func(temporary string) error { return os.Rename(temporary, path) })
}

func write(path string, text []byte, name func(temporary string) error) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = name(f.Name())
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	return Dir(dir)
}
