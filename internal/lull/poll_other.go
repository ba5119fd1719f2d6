//go:build !unix

package lull

// awaitPoll has no pipe to wait on here, which only makes batches smaller.
func awaitPoll() {}
