package testserver

import "syscall"

// endWithParent covers a test that ends without its cleanup, as on a timeout.
func endWithParent(attr *syscall.SysProcAttr, signal syscall.Signal) { attr.Pdeathsig = signal }
