//go:build !unix

package oneshot

import "net"

// isQuiet cannot be told here, so every request takes a new connection.
func isQuiet(*net.TCPConn) bool { return false }
