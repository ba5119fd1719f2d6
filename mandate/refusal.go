package mandate

import (
	"errors"
	"fmt"
	"strconv"
)

// NoDepth is the At of a refusal that concerns no one mandate.
const NoDepth = -1

// A Refusal is the answer "no", as an error. errors.Is finds its [Code].
type Refusal struct {
	Code Code
	// At is the depth of the failing mandate, 0 for the root, or [NoDepth].
	At int
	// Detail tells the caller what to change. It never holds library or
	// network text, or anything of the person's identity.
	Detail string
	// Cause is for the operator's log, and is never sent to the caller.
	Cause error
	// Decision is the id of the refusal's own record in the audit log. It is
	// empty if the refusal was only counted.
	Decision string
	// Receipt is the signed receipt, if the caller asked for one and gets it.
	Receipt string
}

// Refuse returns a refusal with this code and a formatted detail.
func (c Code) Refuse(format string, args ...any) *Refusal {
	return c.RefuseAt(NoDepth, format, args...)
}

// RefuseAt is Refuse for the mandate at a given depth.
func (c Code) RefuseAt(depth int, format string, args ...any) *Refusal {
	return &Refusal{Code: c, At: depth, Detail: fmt.Sprintf(format, args...)}
}

// Because sets the cause and returns r.
func (r *Refusal) Because(cause error) *Refusal {
	r.Cause = cause
	return r
}

// Error gives the code, depth and detail, and leaves out the cause.
func (r *Refusal) Error() string {
	text := string(r.Code)
	if r.At != NoDepth {
		text += " at depth " + strconv.Itoa(r.At)
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}

// Is reports whether target is r's code.
func (r *Refusal) Is(target error) bool { return target == error(r.Code) }

// Unwrap returns the cause.
func (r *Refusal) Unwrap() error { return r.Cause }

// AsRefusal returns the refusal in err. Any other error becomes [Internal] and
// reveals nothing, so that doubt is always a refusal.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return Internal.Refuse("the service could not decide; sign the call again later").Because(err)
}
