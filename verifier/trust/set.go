package trust

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/statuslist"
)

// A role is what a signer signs.
type role uint8

const (
	credentials role = iota
	statusLists
)

// A set is what [Issuers] and [Publishers] have in common: sources, and the
// caches of all that is fetched on their word.
type set struct {
	options     Options
	sources     []*source
	lists       *statuslist.Client
	revocations *revocations
	end         context.CancelFunc
	followers   sync.WaitGroup
}

func newSet(sources []Source, options Options) (*set, error) {
	s := &set{options: options.withDefaults()}
	for i, given := range sources {
		checked, err := newSource(given)
		if err != nil {
			return nil, &SourceError{Index: i, Err: err}
		}
		s.sources = append(s.sources, checked)
	}
	life, end := context.WithCancel(context.Background())
	s.end = end
	s.lists = statuslist.NewClient(statuslist.ClientOptions{Client: s.options.Client, Now: s.options.Now, Logger: s.options.Logger})
	s.revocations = newRevocations(life, s.options)
	s.followLists(life)
	return s, nil
}

// Close stops all work in the background.
func (s *set) Close() {
	s.end()
	s.lists.Close()
	s.followers.Wait()
	if s.options.Client != nil {
		s.options.Client.CloseIdleConnections()
	}
}

// OldestStatusList returns the age of the oldest status list that was used in
// the last minute, or 0.
func (s *set) OldestStatusList() time.Duration { return s.lists.OldestAge() }

// EarliestExpiry returns when the first configured certificate, an anchor or a
// trusted list's signer, expires. It is the zero time if there is none.
func (s *set) EarliestExpiry() time.Time {
	var certificates []*x509.Certificate
	for _, source := range s.sources {
		certificates = append(certificates, source.Anchors...)
		if source.TrustedList != nil {
			certificates = append(certificates, source.TrustedList.Signers...)
		}
	}
	if len(certificates) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// verify checks that identity signed token. If the token has certificates and
// some anchor may certify the identity, the path alone decides: falling back to
// a key would let a revoked certificate's key sign on.
func (s *set) verify(identity string, signs role, token *jws.Token, now time.Time) (*Signer, error) {
	if token.Header.Get("x5c") != nil && slices.ContainsFunc(s.sources, func(source *source) bool { return source.certifies(identity, signs) }) {
		return s.verifyByPath(identity, signs, token, now)
	}
	var fault error
	for _, source := range s.sources {
		if source.Key == nil || source.Issuer != identity {
			continue
		}
		if fault = token.Verify(source.Key); fault == nil {
			return &Signer{set: s, source: source}, nil
		}
	}
	if fault != nil {
		return nil, fmt.Errorf("%w: under the key of %s: %w", ErrSignature, identity, fault)
	}
	return nil, fmt.Errorf("%w: no key is configured for the issuer, and no anchor applies", ErrUntrusted)
}

func (s *set) verifyByPath(identity string, signs role, token *jws.Token, now time.Time) (*Signer, error) {
	presented, err := parseX5C(token.Header.Get("x5c"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	var outage, fault error
	for _, source := range s.sources {
		if !source.certifies(identity, signs) {
			continue
		}
		anchors, err := source.currentAnchors(signs, now)
		if err != nil {
			outage = err
			continue
		}
		path, err := source.buildPath(presented, anchors, identity, now)
		if err != nil {
			// The source whose anchor matched has the more telling complaint.
			if fault == nil || errors.Is(fault, errNoAnchor) {
				fault = fmt.Errorf("%w: %w", ErrUntrusted, err)
			}
			continue
		}
		if err := token.Verify(presented[0].PublicKey); err != nil {
			return nil, fmt.Errorf("%w: under its certificate: %w", ErrSignature, err)
		}
		return &Signer{set: s, source: source, signs: signs, path: path}, nil
	}
	return nil, cmp.Or(outage, fault)
}

// verifyList is [statuslist.Authority.VerifyList] for a list that identity must sign.
func (s *set) verifyList(identity string, token *jws.Token, now time.Time) (statuslist.Recheck, error) {
	signer, err := s.verify(identity, statusLists, token, now)
	if err != nil || signer.path == nil {
		return nil, asListError(err)
	}
	return func(ctx context.Context, now time.Time) error {
		if err := signer.Current(now); err != nil {
			return asListError(err)
		}
		return asListError(signer.CheckCertificates(ctx, now))
	}, nil
}

// asListError keeps only err's text, so that a fault of a list's signer is not
// mistaken for one of the PID's.
func asListError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrUnavailable):
		return fmt.Errorf("%w: %s", statuslist.ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%w: %s", statuslist.ErrUntrusted, err.Error())
}
