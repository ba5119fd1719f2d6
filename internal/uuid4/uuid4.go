// Package uuid4 gives the form of a random UUID to bytes that are derived, for
// readers that insist on that form.
package uuid4

import "uuid"

// From sets the version and the variant (RFC 9562 section 4).
func From(id uuid.UUID) string {
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id.String()
}
