package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/statuslist"
)

// Issuers are the trusted providers of a kind of credential. They are safe for
// concurrent use.
type Issuers struct{ *set }

// NewIssuers checks sources, of which the first that fits a token applies. It
// waits for one attempt to load each trusted list; a failure is logged, and
// retried in the background until Close.
func NewIssuers(sources []Source, options Options) (*Issuers, error) {
	s, err := newSet(sources, options)
	if err != nil {
		return nil, err
	}
	return &Issuers{s}, nil
}

// Verify checks, without I/O, that token is signed by the trusted issuer iss.
// Its errors match [ErrUntrusted] or [ErrSignature], or [ErrUnavailable] if the
// answer depends on a trusted list that has lapsed or never loaded.
func (i *Issuers) Verify(iss string, token *jws.Token, now time.Time) (*Signer, error) {
	signer, err := i.verify(iss, credentials, token, now)
	if err != nil {
		return nil, err
	}
	signer.lists = issuerLists{i.set, signer.source, strings.Clone(iss)}
	return signer, nil
}

// Types returns the credential types that some issuer is trusted for.
func (i *Issuers) Types() (types []string) {
	for _, source := range i.sources {
		if len(source.VCT) == 0 {
			types = append(types, i.options.DefaultVCT...)
		}
		types = append(types, source.VCT...)
	}
	return slices.Compact(slices.Sorted(slices.Values(types)))
}

// A Signer is the trusted key that signed a credential. It never changes, so it
// can be cached with the credential, provided that each use calls Current,
// CheckCertificates and CheckStatus.
type Signer struct {
	set    *set
	source *source
	signs  role
	path   *path // nil for a configured key
	lists  statuslist.Authority
}

// Via returns "issuer" for a configured key, and "x5c" for a certificate.
func (s *Signer) Via() string {
	if s.path == nil {
		return "issuer"
	}
	return "x5c"
}

// AcceptsType reports whether the signer is trusted for this credential type.
func (s *Signer) AcceptsType(vct string) bool {
	if len(s.source.VCT) == 0 {
		return slices.Contains(s.set.options.DefaultVCT, vct)
	}
	return slices.Contains(s.source.VCT, vct)
}

// WithoutStatus reports whether its credentials may lack a status claim.
func (s *Signer) WithoutStatus() bool { return s.source.WithoutStatus }

// Current confirms, without I/O, that the signer's certificates are in date and
// its anchor is still trusted. Its errors match [ErrUntrusted] or
// [ErrUnavailable]. After one, verifying afresh may find another path.
func (s *Signer) Current(now time.Time) error {
	if s.path == nil {
		return nil
	}
	if now.Before(s.path.notBefore) || now.After(s.path.notAfter) {
		return fmt.Errorf("%w: %w", ErrUntrusted, errOutOfDate)
	}
	anchors, err := s.source.currentAnchors(s.signs, now)
	if err != nil {
		return err
	}
	if !anchors.members[s.path.anchor] {
		return fmt.Errorf("%w: its anchor has left the trusted list", ErrUntrusted)
	}
	return nil
}

// CheckCertificates asks CRLs and OCSP responders, through a cache, about each
// certificate below the anchor. Its errors match [ErrUntrusted] or [ErrUnavailable].
func (s *Signer) CheckCertificates(ctx context.Context, now time.Time) error {
	if s.path == nil || s.source.Revocation == RevocationOff {
		return nil
	}
	return s.set.revocations.checkPath(ctx, s.path, s.source.Revocation, now)
}

// CheckStatus looks up a credential of this signer in its status list, as
// [statuslist.Client.Check] does.
func (s *Signer) CheckStatus(ctx context.Context, ref statuslist.Ref, maxAge time.Duration) error {
	return s.set.lists.Check(ctx, s.lists, ref, maxAge)
}

// issuerLists is the authority over one issuer's status lists. It is a value,
// so all credentials of the issuer share their cached lists.
type issuerLists struct {
	set    *set
	source *source
	issuer string
}

func (l issuerLists) AllowsOrigin(origin string) bool {
	return l.isOwn(origin) || slices.Contains(l.source.StatusOrigins, origin)
}

func (l issuerLists) isOwn(origin string) bool {
	own, err := statuslist.Origin(l.issuer)
	return err == nil && own == origin
}

// VerifyList wants the issuer's signature. A separate status service that the
// operator has named may also sign as itself.
func (l issuerLists) VerifyList(origin string, token *jws.Token, now time.Time) (statuslist.Recheck, error) {
	recheck, err := l.set.verifyList(l.issuer, token, now)
	if errors.Is(err, statuslist.ErrUntrusted) && !l.isOwn(origin) {
		if recheck, err := l.set.verifyList(origin, token, now); err == nil {
			return recheck, nil
		}
	}
	return recheck, err
}
