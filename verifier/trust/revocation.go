package trust

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// issueSkew is how far ahead of our clock an answer or a list may be dated.
	issueSkew = 5 * time.Minute
	// askAgainAfter has an answer refreshed even though it would last longer: a
	// CA publishes a revocation at once, not at the old CRL's nextUpdate.
	askAgainAfter = 10 * time.Minute
	// askPause is the least time between two inquiries about a certificate.
	askPause          = 2 * time.Second
	revocationTimeout = 5 * time.Second
	maxInquiries      = 10_000
)

// errNoAnswer marks an outage, as against an answer that is wrong or stale.
var errNoAnswer = errors.New("no answer")

// signatureAlgorithms leaves out SHA-1, which crypto/x509 still accepts on all but certificates.
var signatureAlgorithms = []x509.SignatureAlgorithm{
	x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512, x509.PureEd25519,
	x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA,
	x509.SHA256WithRSAPSS, x509.SHA384WithRSAPSS, x509.SHA512WithRSAPSS,
}

// An answer is what a CA has signed about a certificate.
type answer struct {
	revoked bool
	// onHold is the one kind of revocation that a later answer can lift.
	onHold                 bool
	thisUpdate, nextUpdate time.Time
}

func (a *answer) checkDates(now time.Time) error {
	switch {
	case a.thisUpdate.After(now.Add(issueSkew)):
		return errors.New("it is dated in the future")
	case !now.Before(a.nextUpdate):
		return errors.New("it is past its nextUpdate, or has none")
	}
	return nil
}

// An inquiry is all that is known of one certificate. It holds nothing that
// depends on a [Revocation] mode, so all sources can share it.
type inquiry struct {
	mu      sync.Mutex
	answer  *answer
	failure error // of the last attempt
	askAt   time.Time
	// asking is closed when the attempt under way ends.
	asking chan struct{}
}

type revocations struct {
	options   Options
	life      context.Context
	inquiries *otter.Cache[[2]fingerprint, *inquiry]
}

func newRevocations(life context.Context, options Options) *revocations {
	return &revocations{options, life, otter.Must(&otter.Options[[2]fingerprint, *inquiry]{MaximumSize: maxInquiries})}
}

func (r *revocations) checkPath(ctx context.Context, p *path, mode Revocation, now time.Time) error {
	var outage error
	for i := range p.links {
		l := &p.links[i]
		if len(l.subject.OCSPServer)+len(l.subject.CRLDistributionPoints) == 0 {
			if mode == RevocationHardFail {
				return fmt.Errorf("%w: %s names no CRL and no OCSP responder", ErrUntrusted, l)
			}
			continue
		}
		switch err := r.check(ctx, l, now); {
		case err == nil:
		case !errors.Is(err, errNoAnswer):
			return fmt.Errorf("%w: %s: %w", ErrUntrusted, l, err)
		case mode != RevocationSoftFail || ctx.Err() != nil:
			// A CA further up may yet turn out to be revoked, which says more.
			outage = fmt.Errorf("%w: %s: %w", ErrUnavailable, l, err)
		}
	}
	return outage
}

// String names the certificate by serial number: its subject may be a person.
func (l *link) String() string { return fmt.Sprintf("certificate %x", l.subject.SerialNumber) }

func (r *revocations) check(ctx context.Context, l *link, now time.Time) error {
	key := [2]fingerprint{l.subjectID, l.issuerID}
	q, ok := r.inquiries.GetIfPresent(key)
	if !ok {
		q, _ = r.inquiries.SetIfAbsent(key, &inquiry{})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	final := q.answer != nil && q.answer.revoked && !q.answer.onHold
	if q.asking == nil && !final && !now.Before(q.askAt) {
		q.asking = make(chan struct{})
		go r.refresh(q, l, now)
	}
	if asking := q.asking; asking != nil && !q.settled(now) {
		q.mu.Unlock()
		select {
		case <-asking:
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
	switch {
	case q.settled(now) && q.answer.revoked:
		return errors.New("it is revoked or on hold")
	case q.settled(now):
		return nil
	case q.failure != nil:
		return q.failure
	}
	return errNoAnswer
}

// settled reports whether the answer at hand decides the matter. A revocation
// does at any age.
func (q *inquiry) settled(now time.Time) bool {
	return q.answer != nil && (q.answer.revoked || now.Before(q.answer.nextUpdate))
}

func (r *revocations) refresh(q *inquiry, l *link, now time.Time) {
	began := r.options.Now()
	got, err := r.ask(l, now)
	if err != nil && r.life.Err() == nil {
		r.options.Logger.Warn("a certificate's status could not be learned", "certificate", l.String(), "error", err)
	}
	took := r.options.Now().Sub(began)

	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.asking)
	q.asking, q.failure, q.askAt = nil, err, now.Add(took+askPause)
	if err != nil {
		return
	}
	// A replayed answer must not lift a hold.
	if q.answer == nil || got.revoked || !q.answer.revoked || got.thisUpdate.After(q.answer.thisUpdate) {
		q.answer = got
	}
	q.askAt = now.Add(min(askAgainAfter, got.nextUpdate.Sub(now)/2+askPause, got.nextUpdate.Sub(now)))
}

// ask returns the first valid answer, from OCSP before CRLs. Failing that, a
// bad answer outranks an outage, which soft-fail would forgive.
func (r *revocations) ask(l *link, now time.Time) (*answer, error) {
	failure := fmt.Errorf("%w: it names no http or https source", errNoAnswer)
	for _, method := range []struct {
		name string
		urls []string
		ask  func(string, *link, time.Time) (*answer, error)
	}{
		{"OCSP", webURLs(l.subject.OCSPServer, 2), r.askResponder},
		{"CRL", webURLs(l.subject.CRLDistributionPoints, 3), r.askCRL},
	} {
		for _, address := range method.urls {
			got, err := method.ask(address, l, now)
			if err == nil {
				err = got.checkDates(now)
			}
			if err == nil {
				return got, nil
			}
			if errors.Is(failure, errNoAnswer) {
				failure = fmt.Errorf("%s: %w", method.name, err)
			}
		}
	}
	return nil, failure
}

func webURLs(urls []string, limit int) []string {
	var web []string
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil && (u.Scheme == "http" || u.Scheme == "https") && len(web) < limit {
			web = append(web, text)
		}
	}
	return web
}
