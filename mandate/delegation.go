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
	return m.checked(link, now)
}

// checked returns a new link, unless a verifier would refuse it.
func (m *Received) checked(link string, now time.Time) (string, error) {
	if _, err := m.Follow([]string{link}, now); err != nil {
		return "", err
	}
	return link, nil
}

func (x Extensions) openDelegation(m *Received, link string, now time.Time) (*Received, error) {
	depth := m.Depth + 1
	if strings.Contains(link, "~") {
		if !x.DelegateSDJWT {
			return nil, Malformed.RefuseAt(depth, "this service takes delegations only as compact JWS, not as SD-JWT")
		}
		body, err := m.openSDLink(link)
		if err != nil {
			return nil, err
		}
		return x.adopt(m, body, body.Get("plenipo_mandate"))
	}
	payload, err := delegationToken.open(link, m, depth, now)
	if err != nil {
		return nil, err
	}
	var f faults
	if f.closed(payload, "the delegation", "mandate", "parent_id", "parent_hash", "iat"); f.first != nil {
		return nil, Malformed.RefuseAt(depth, "%v", f.first)
	}
	return x.adopt(m, payload, payload.Get("mandate"))
}

// adopt applies the rules that hold for a link in any format.
func (x Extensions) adopt(m *Received, payload, childNode *jsontree.Node) (*Received, error) {
	depth := m.Depth + 1
	if !payload.Get("parent_id").Equals(m.ID) || !payload.Get("parent_hash").Equals(m.Hash) {
		return nil, DelegationParentMismatch.RefuseAt(depth, "parent_id and parent_hash must be those of the mandate before it")
	}
	if childNode.Get("principal") != nil {
		return nil, AttenuationViolation.RefuseAt(depth, "only the root may name a principal")
	}
	child, err := x.receive(childNode, depth)
	if err != nil {
		return nil, err
	}
	if err := m.CheckChild(child); err != nil {
		return nil, err
	}
	return child, nil
}

// Follow opens each link in turn and returns all the mandates, m first.
func (x Extensions) Follow(m *Received, links []string, now time.Time) ([]*Received, error) {
	mandates := append(make([]*Received, 0, 1+len(links)), m)
	for _, link := range links {
		child, err := x.openDelegation(mandates[len(mandates)-1], link, now)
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
