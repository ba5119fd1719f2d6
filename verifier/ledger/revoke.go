package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A Revocation names one thing that no chain may contain any more.
type Revocation struct {
	MandateHash string `json:"mandate_hash,omitempty"`
	// AgentThumbprint is the RFC 7638 SHA-256 thumbprint of an agent's key.
	AgentThumbprint string `json:"agent_jkt,omitempty"`
	// PrincipalID is a person's pseudonymous id, or a legal person's EUID.
	PrincipalID string `json:"principal_id,omitempty"`
}

const (
	ofMandate   = "m"
	ofAgent     = "a"
	ofPrincipal = "p"
)

func revocationKey(kind, id string) string { return "r/" + kind + "/" + id }

func (r Revocation) write() (store.Write, error) {
	var keys []string
	for kind, id := range map[string]string{ofMandate: r.MandateHash, ofAgent: r.AgentThumbprint, ofPrincipal: r.PrincipalID} {
		if id == "" {
			continue
		}
		// A mistyped id would be accepted and revoke nothing.
		if err := checkHash(id); err != nil && (kind != ofPrincipal || !mandate.IsEUID(id)) {
			return store.Write{}, err
		}
		keys = append(keys, revocationKey(kind, id))
	}
	if len(keys) != 1 {
		return store.Write{}, fmt.Errorf("%w: give exactly one of mandate_hash, agent_jkt and principal_id", ErrInvalid)
	}
	return store.Put(keys[0], []byte("1"), store.Never), nil
}

func checkHash(s string) error {
	if b, err := b64.Decode(s); err != nil || len(b) != 32 {
		return fmt.Errorf("%w: %.60q is not a SHA-256 hash in 43 base64url characters", ErrInvalid, s)
	}
	return nil
}

func (r revocable) refusal() error {
	return mandate.Revoked.RefuseAt(r.depth, "this service has revoked %s", r.what)
}

// CheckRevoked refuses a grant that holds something revoked, and changes nothing.
// [Ledger.Admit] makes the same check by itself.
func (l *Ledger) CheckRevoked(ctx context.Context, g *Grant) error {
	keys := make([]string, len(g.revocations))
	for i, r := range g.revocations {
		keys[i] = r.key
	}
	values, err := l.store.Get(ctx, g.partition, keys...)
	if err != nil {
		return unavailable(err)
	}
	for i, value := range values {
		if value != nil {
			return g.revocations[i].refusal()
		}
	}
	return nil
}

type revocationEvent struct {
	Revocation
	Note
	position
}

func (revocationEvent) EventName() string { return eventRevocation }

// Revoke refuses, for good and on every gateway, each chain that contains what
// r names. After an error it may hold for some chains only: repeat it.
func (l *Ledger) Revoke(ctx context.Context, r Revocation, note Note) error {
	write, err := r.write()
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	event := revocationEvent{r, note.clipped(), position{Marks: make([]int64, store.Partitions)}}
	// An agent or a person can be under any root, so in any partition.
	err = eachPartition(func(p int) error {
		t := newTransaction(p, 0, 1)
		t.write(write)
		_, mark, err := l.apply(ctx, t)
		if err == nil {
			event.Marks[p] = mark
		}
		return err
	})
	// It is logged even if the store failed, so that a rebuild honours it.
	_, logErr := l.commit(event)
	return errors.Join(err, logErr)
}
