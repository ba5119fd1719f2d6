//go:build unix

package lull

import (
	"os"
	"sync"
	"syscall"
)

type pipe struct {
	reader syscall.RawConn
	writer *os.File
}

var ownPipe = sync.OnceValues(func() (p pipe, err error) {
	var reader *os.File
	if reader, p.writer, err = os.Pipe(); err == nil {
		p.reader, err = reader.SyscallConn()
	}
	return p, err
})

// awaitPoll returns once the runtime has looked at its sockets, by waiting among
// them for a byte that is already there. A sleep would take a millisecond.
func awaitPoll() {
	p, err := ownPipe()
	if err != nil {
		return
	}
	var one [1]byte
	written := false
	_ = p.reader.Read(func(fd uintptr) (done bool) {
		if written {
			_, _ = syscall.Read(int(fd), one[:])
			return true
		}
		_, err := p.writer.Write(one[:])
		written = true
		return err != nil
	})
}
