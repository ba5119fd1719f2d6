//go:build !linux

package testserver

import "syscall"

// Only on Linux does a server end with a test that skips its cleanup.
func endWithParent(*syscall.SysProcAttr, syscall.Signal) {}
