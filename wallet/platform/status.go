package platform

import (
	"context"

	"github.com/procura/procura/statuslist"
)

// SetStatus revokes, suspends or reinstates a mandate on the operator's word.
// When it returns nil the change is durable and audited. Revoking can be
// repeated; any other change to a revoked mandate is [statuslist.ErrFinal].
func (p *Platform) SetStatus(ctx context.Context, mandateID string, status statuslist.Status) error {
	r, err := p.load(ctx, mandateID)
	if err != nil {
		return err
	}
	return p.setStatus(ctx, r, status, "operator")
}

func (p *Platform) setStatus(ctx context.Context, r *record, status statuslist.Status, by string) error {
	ctx = context.WithValue(ctx, changeKey{}, changeEvent{MandateID: r.Mandate.ID, By: by})
	switch status {
	case statuslist.Valid:
		return p.lists.Reinstate(ctx, r.entry())
	case statuslist.Suspended:
		return p.lists.Suspend(ctx, r.entry())
	}
	return p.lists.Revoke(ctx, r.entry())
}

// changeKey carries a [changeEvent] through the publisher, which knows entries
// but not mandates, and decides whether the log or the list is written first.
type changeKey struct{}

func (p *Platform) auditChange(ctx context.Context, entry statuslist.Ref, status statuslist.Status) error {
	event, _ := ctx.Value(changeKey{}).(changeEvent)
	event.Entry, event.Status = entry, status.String()
	return p.commit(event)
}
