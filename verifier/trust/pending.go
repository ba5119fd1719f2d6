package trust

import (
	"context"
	"fmt"
	"time"
)

// CRLs, OCSP and trusted lists are not read yet, so whatever depends on them is refused.

type revocations struct{}

func newRevocations(context.Context, Options) *revocations { return &revocations{} }

func (*revocations) wait() {}

func (*revocations) checkPath(_ context.Context, p *path, mode Revocation, _ time.Time) error {
	for _, l := range p.links {
		if mode == RevocationHardFail || len(l.subject.OCSPServer)+len(l.subject.CRLDistributionPoints) > 0 {
			return fmt.Errorf("%w: CRLs and OCSP are not supported yet", ErrUnavailable)
		}
	}
	return nil
}

type listFollower struct{}

func (*listFollower) anchors(role, time.Time) (*anchorSet, error) {
	return nil, fmt.Errorf("%w: trusted lists are not supported yet", ErrUnavailable)
}

func (s *set) followLists(context.Context) {
	for _, source := range s.sources {
		if source.TrustedList != nil {
			source.list = &listFollower{}
		}
	}
}
