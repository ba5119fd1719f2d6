//go:build !linux

package fsync

import "os"

// Data makes a file's content and size durable.
func Data(f *os.File) error { return f.Sync() }
