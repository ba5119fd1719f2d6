package mandate

import "time"

// Extensions are the optional formats that a reader of chains accepts. The zero
// value accepts none.
type Extensions struct {
	// EMandate accepts TS12 e-mandates as roots.
	EMandate *EMandatePolicy
	// LegalPerson accepts a root that has a principal.
	LegalPerson bool
	// DelegateSDJWT accepts links in that format beside compact JWS.
	DelegateSDJWT bool
	// Constraints accepts mandates that have them.
	Constraints bool

	// holder is set for a chain's own holder, who has no policy on e-mandates.
	holder bool
}

// forHolder reads every format, since only a service can say which it takes.
var forHolder = Extensions{LegalPerson: true, DelegateSDJWT: true, Constraints: true, holder: true}

// Approval is [Extensions.Approval] for a chain's holder, who reads every format.
func (r Root) Approval() (*Approval, error) { return forHolder.Approval(r) }

// Follow is [Extensions.Follow] for a chain's holder, who reads every format.
func (m *Received) Follow(links []string, now time.Time) ([]*Received, error) {
	return forHolder.Follow(m, links, now)
}
