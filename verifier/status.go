package verifier

import (
	"context"
	"errors"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/statuslist"
)

// How old a status list may be. A person who revokes a mandate expects the
// money to stop at once.
const (
	statusAge        = 60 * time.Second
	paymentStatusAge = 5 * time.Second
)

// CheckPID asks whether the PID behind a grant, or its provider's certificate,
// has been revoked. Verify does so by itself. The error is a [*mandate.Refusal].
func (v *Verifier) CheckPID(ctx context.Context, g *Grant) error {
	return g.pid.checkRevocation(ctx, v.config.Now())
}

func (p *pid) checkRevocation(ctx context.Context, now time.Time) error {
	if err := p.signer.CheckCertificates(ctx, now); err != nil {
		return issuerRefusal(err)
	}
	if p.status == nil {
		return nil
	}
	return statusRefusal(p.signer.CheckStatus(ctx, statuslist.Ref(p.status.List), statusAge), mandate.PIDRevoked, 0, "the PID")
}

func (v *Verifier) checkStatus(ctx context.Context, call *Verified) error {
	if err := call.grant.pid.checkRevocation(ctx, call.time); err != nil {
		return err
	}
	age := statusAge
	if call.invocation.Amount != nil {
		age = paymentStatusAge
	}
	for _, m := range call.grant.mandates {
		if m.Status == nil {
			continue
		}
		err := statuslist.ErrUntrusted
		if v.config.Publishers != nil {
			err = v.config.Publishers.CheckStatus(ctx, statuslist.Ref(m.Status.List), age)
		}
		if err != nil {
			return statusRefusal(err, mandate.Revoked, m.Depth, "the mandate")
		}
	}
	return nil
}

func statusRefusal(err error, revoked mandate.Code, depth int, what string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, statuslist.ErrRevoked):
		return revoked.RefuseAt(depth, "%s is revoked or suspended", what)
	case errors.Is(err, statuslist.ErrUntrusted):
		return mandate.StatusUntrusted.RefuseAt(depth, "the status list of %s is not one that this service trusts", what).Because(err)
	}
	return mandate.StatusUnavailable.RefuseAt(depth, "the status list of %s cannot be fetched; sign the call again later", what).Because(err)
}
