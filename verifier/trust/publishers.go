package trust

import (
	"context"
	"crypto"
	"crypto/x509"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/statuslist"
)

// A StatusSource says who signs the status lists at an origin: the holder of
// Key, or of a certificate for the origin under one of Anchors.
type StatusSource struct {
	Origin     string
	Key        crypto.PublicKey
	Anchors    []*x509.Certificate
	Revocation Revocation
}

// Publishers are those trusted to say whether a mandate is revoked. They are
// safe for concurrent use.
type Publishers struct {
	*set
	origins map[string]bool
}

// NewPublishers checks sources. An origin may have several, as when its key is
// rotated. With none, every status list is untrusted.
func NewPublishers(sources []StatusSource, options Options) (*Publishers, error) {
	p := &Publishers{origins: map[string]bool{}}
	var general []Source
	for i, given := range sources {
		origin, err := bareOrigin(given.Origin)
		if err != nil {
			return nil, &SourceError{Index: i, Err: err}
		}
		p.origins[origin] = true
		source := Source{Key: given.Key, Anchors: given.Anchors, Revocation: given.Revocation}
		if given.Key != nil {
			source.Issuer = origin
		} else {
			source.Issuers = []string{origin}
		}
		general = append(general, source)
	}
	var err error
	if p.set, err = newSet(general, options); err != nil {
		return nil, err
	}
	return p, nil
}

// CheckStatus looks up a mandate in its status list, as
// [statuslist.Client.Check] does. An unlisted origin causes no request.
func (p *Publishers) CheckStatus(ctx context.Context, ref statuslist.Ref, maxAge time.Duration) error {
	return p.lists.Check(ctx, publisherLists{p}, ref, maxAge)
}

type publisherLists struct{ publishers *Publishers }

func (l publisherLists) AllowsOrigin(origin string) bool { return l.publishers.origins[origin] }

func (l publisherLists) VerifyList(origin string, token *jws.Token, now time.Time) (statuslist.Recheck, error) {
	return l.publishers.verifyList(origin, token, now)
}
