package trust

import "fmt"

// A SourceError is a fault in one of the sources given to [NewIssuers] or
// [NewPublishers].
type SourceError struct {
	Index int
	Err   error
}

func (e *SourceError) Error() string { return fmt.Sprintf("entry %d: %v", e.Index+1, e.Err) }

func (e *SourceError) Unwrap() error { return e.Err }
