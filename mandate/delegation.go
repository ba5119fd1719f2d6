package mandate

import (
	"crypto"
	"strings"
	"time"

	"github.com/procura/procura/internal/jsontree"
)

// Delegate signs child with the key of m's agent and returns the link to add to
// the chain. It signs nothing that a verifier would refuse.
func (m *Received) Delegate(key crypto.Signer, child Mandate, now time.Time) (string, error) {
	link, err := sign(delegationToken, key, struct {
		Mandate    Mandate `json:"mandate"`
		ParentID   string  `json:"parent_id"`
		ParentHash string  `json:"parent_hash"`
		IssuedAt   int64   `json:"iat"`
	}{child, m.ID, m.Hash, now.Unix()})
	if err != nil {
		return "", err
	}
	if _, err := m.Follow([]string{link}, now); err != nil {
		return "", err
	}
	return link, nil
}

// OpenDelegation returns the child in a link, if m's agent signed it, for m,
// and no wider than m.
func (m *Received) OpenDelegation(link string, now time.Time) (*Received, error) {
	depth := m.Depth + 1
	if strings.Contains(link, "~") {
		return nil, Malformed.RefuseAt(depth, "this service takes delegations only as compact JWS, not as SD-JWT")
	}
	payload, err := delegationToken.open(link, m, depth, now)
	if err != nil {
		return nil, err
	}
	var f faults
	if f.closed(payload, "the delegation", "mandate", "parent_id", "parent_hash", "iat"); f.first != nil {
		return nil, Malformed.RefuseAt(depth, "%v", f.first)
	}
	return m.adopt(payload, payload.Get("mandate"))
}

// adopt applies the rules that hold for a link in any format.
func (m *Received) adopt(payload, childNode *jsontree.Node) (*Received, error) {
	depth := m.Depth + 1
	if !payload.Get("parent_id").Equals(m.ID) || !payload.Get("parent_hash").Equals(m.Hash) {
		return nil, DelegationParentMismatch.RefuseAt(depth, "parent_id and parent_hash must be those of the mandate before it")
	}
	if childNode.Get("principal") != nil {
		return nil, AttenuationViolation.RefuseAt(depth, "only the root may name a principal")
	}
	child, err := receive(childNode, depth)
	if err != nil {
		return nil, err
	}
	if err := m.CheckChild(child); err != nil {
		return nil, err
	}
	return child, nil
}

// Follow opens each link in turn and returns all the mandates, m first.
func (m *Received) Follow(links []string, now time.Time) ([]*Received, error) {
	mandates := append(make([]*Received, 0, 1+len(links)), m)
	for _, link := range links {
		child, err := mandates[len(mandates)-1].OpenDelegation(link, now)
		if err != nil {
			return nil, err
		}
		for _, earlier := range mandates {
			if earlier.ID == child.ID {
				return nil, Malformed.RefuseAt(child.Depth, "id must differ from that of the mandate at depth %d", earlier.Depth)
			}
		}
		mandates = append(mandates, child)
	}
	return mandates, nil
}
