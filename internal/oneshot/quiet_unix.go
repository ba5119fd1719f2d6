//go:build unix

package oneshot

import (
	"net"
	"syscall"
)

// isQuiet reports whether the peer has neither closed the socket nor sent
// anything unasked.
func isQuiet(socket *net.TCPConn) (quiet bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		// Go's sockets never block, and one that has data is dropped anyway.
		_, err := syscall.Read(int(fd), make([]byte, 1))
		quiet = err == syscall.EAGAIN
	})
	return quiet
}
