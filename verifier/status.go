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

// CheckPID asks whether the PID behind a grant, an attestation beside it, or one
// of their issuers' certificates has been revoked. Verify does so by itself. The
// error is a [*mandate.Refusal].
func (v *Verifier) CheckPID(ctx context.Context, g *Grant) error {
	return g.checkCredentials(ctx, v.config.Now())
}

func (g *Grant) checkCredentials(ctx context.Context, now time.Time) error {
	if err := checkRevocation(ctx, g.credentials[:1], now); err != nil {
		return err
	}
	return checkRevocation(ctx, g.credentials[1:], now)
}

// checkRevocation asks about all the certificates before any status list.
func checkRevocation(ctx context.Context, credentials []*credential, now time.Time) error {
	for _, c := range credentials {
		if err := c.signer.CheckCertificates(ctx, now); err != nil {
			return c.kind.issuerRefusal(err)
		}
	}
	for _, c := range credentials {
		if c.status == nil {
			continue
		}
		if err := c.signer.CheckStatus(ctx, statuslist.Ref(c.status.List), statusAge); err != nil {
			return c.kind.statusRefusal(err, 0)
		}
	}
	return nil
}

var mandateKind = &credentialKind{name: "the mandate", revoked: mandate.Revoked, badList: mandate.StatusUntrusted}

func (v *Verifier) checkStatus(ctx context.Context, call *Verified) error {
	if err := call.grant.checkCredentials(ctx, call.time); err != nil {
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
			return mandateKind.statusRefusal(err, m.Depth)
		}
	}
	return nil
}

func (k *credentialKind) statusRefusal(err error, depth int) error {
	switch {
	case errors.Is(err, statuslist.ErrRevoked):
		return k.revoked.RefuseAt(depth, "%s is revoked or suspended", k.name)
	case errors.Is(err, statuslist.ErrOrigin):
		return mandate.StatusUntrusted.RefuseAt(depth, "the status list of %s is at an origin that this service does not trust", k.name).Because(err)
	case errors.Is(err, statuslist.ErrUntrusted):
		return k.badList.RefuseAt(depth, "the status list of %s is not one that this service trusts", k.name).Because(err)
	}
	return mandate.StatusUnavailable.RefuseAt(depth, "the status list of %s cannot be fetched; sign the call again later", k.name).Because(err)
}
