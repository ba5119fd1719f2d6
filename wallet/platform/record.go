package platform

import (
	"bytes"
	"context"
	"crypto/cipher"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store"
	"github.com/procura/procura/wallet/api"
)

// A request is stored in the partition of its mandate's id, under these keys:
//
//	platform/ID          its record, which holds nothing from the PID
//	platform/ID/session  its [wallet.Session], until it is answered or expires
//	platform/ID/chain    the approved chain, until a day after the mandate ends
const (
	recordVersion = 1
	sessionKey    = "/session"
	chainKey      = "/chain"

	keepUnapproved   = 24 * time.Hour
	keepAfterMandate = 30 * 24 * time.Hour
	// An agent may be away for long, or lose its copy, and the person should not
	// have to approve again. keepChainAfterMandate lets it see what has ended.
	keepChainAfterMandate = 24 * time.Hour
)

// ErrUnknown marks a request or mandate that the platform never had, or has forgotten.
var ErrUnknown = errors.New("no such request or mandate")

type record struct {
	Version  int             `json:"version"`
	Mandate  mandate.Mandate `json:"mandate"`
	ClientID string          `json:"client_id"`
	// State stays pending in the store when Expires passes.
	State   api.State `json:"state"`
	Expires int64     `json:"expires"`
	Reason  string    `json:"reason,omitzero"`

	Approval *approvalEvent `json:"approval,omitzero"`
	// SecretHash checks the person's private link.
	SecretHash string `json:"secret_hash,omitzero"`
	Audited    bool   `json:"audited,omitzero"`

	// stored is the value that was read, on which a change is conditional.
	stored []byte
}

func (r *record) key() string           { return "platform/" + r.Mandate.ID }
func (r *record) entry() statuslist.Ref { return statuslist.Ref(r.Mandate.Status.List) }

func (r *record) stateAt(now time.Time) api.State {
	if r.State == api.Pending && now.Unix() >= r.Expires {
		return api.Expired
	}
	return r.State
}

func (r *record) keptUntil() int64 {
	if r.State == api.Approved {
		return time.Unix(r.Mandate.Expires, 0).Add(keepAfterMandate).Unix()
	}
	return time.Unix(r.Expires, 0).Add(keepUnapproved).Unix()
}

func (p *Platform) load(ctx context.Context, mandateID string) (*record, error) {
	r, _, err := p.loadWith(ctx, mandateID, "")
	return r, err
}

// loadWith also returns, as of the same moment, what is under one of the
// record's other keys.
func (p *Platform) loadWith(ctx context.Context, mandateID, otherKey string) (*record, []byte, error) {
	if id, err := uuid.Parse(mandateID); err != nil || id.String() != mandateID {
		return nil, nil, ErrUnknown
	}
	r := &record{Mandate: mandate.Mandate{ID: mandateID}}
	keys := []string{r.key()}
	if otherKey != "" {
		keys = append(keys, r.key()+otherKey)
	}
	values, err := p.config.Store.Get(ctx, store.PartitionOf(mandateID), keys...)
	if err != nil {
		return nil, nil, err
	}
	if r.stored = values[0]; r.stored == nil {
		return nil, nil, ErrUnknown
	}
	err = json.Unmarshal(r.stored, r)
	if r.Version > recordVersion {
		return nil, nil, fmt.Errorf("mandate %s is stored in format %d, which needs a newer release", mandateID, r.Version)
	}
	if err != nil || r.Mandate.Status == nil {
		return nil, nil, fmt.Errorf("the record of mandate %s is damaged", mandateID)
	}
	return r, values[len(values)-1], nil
}

// save writes r along with tx, if the stored record is still the one that was
// read. This one condition is what makes a request single-use.
func (p *Platform) save(ctx context.Context, r *record, tx store.Tx) (saved bool, err error) {
	value, err := json.Marshal(r)
	if err != nil {
		return false, err
	}
	tx.Partition = store.PartitionOf(r.Mandate.ID)
	tx.Checks = append([]store.Check{store.Equal(r.key(), r.stored)}, tx.Checks...)
	tx.Writes = append(tx.Writes, store.Put(r.key(), value, r.keptUntil()))
	result, err := p.config.Store.Apply(ctx, tx)
	if err != nil {
		// It may have been applied. If so, a second try finds its own value.
		if result, err = p.config.Store.Apply(ctx, tx); err != nil {
			return false, err
		}
		result.Applied = result.Applied || bytes.Equal(result.Found, value)
	}
	if result.Applied {
		r.stored = value
	}
	return result.Applied, nil
}

func sealed[T any](seal cipher.AEAD, value *T) ([]byte, error) {
	plaintext, err := json.Marshal(value)
	return seal.Seal(nil, nil, plaintext, nil), err
}

func unsealed[T any](seal cipher.AEAD, ciphertext []byte) (*T, error) {
	value := new(T)
	plaintext, err := seal.Open(nil, nil, ciphertext, nil)
	if err != nil || json.Unmarshal(plaintext, value) != nil {
		return nil, errors.New("a stored session or chain is damaged")
	}
	return value, nil
}
