package fsync

import (
	"errors"
	"os"
	"syscall"
)

// Data makes a file's content and size durable, but not its timestamps.
func Data(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
