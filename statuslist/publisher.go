package statuslist

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/store"
)

var (
	// ErrUnknownEntry marks a reference that this publisher's store never gave out.
	ErrUnknownEntry = errors.New("no such status list entry")
	// ErrFinal marks an attempt to suspend or reinstate a revoked entry.
	ErrFinal = errors.New("the entry is revoked, which is final")
	// ErrNotAudited marks a failure of [PublisherOptions.Audit]. A revocation or
	// a suspension has then been made all the same; a reinstatement has not.
	ErrNotAudited = errors.New("the change could not be audited")
)

// PublisherOptions need Store, BaseURL and Key.
type PublisherOptions struct {
	Store store.Store
	// BaseURL is the public https URL under which the [Publisher] is mounted, such
	// as https://platform.example/status. Each list is one path segment below it.
	BaseURL string
	// Key is a P-256 key. It signs each list once per change, and once a minute.
	Key crypto.Signer
	// Certificates, leaf first, become the x5c header.
	Certificates []*x509.Certificate
	// Size is the number of entries in a new list: by default 16,384, at most 1,048,576.
	Size int64
	// Audit durably records that an entry is given a status. It is called after
	// revoking or suspending, and before reinstating, so that a broken log can
	// delay only the change that grants something.
	Audit  func(ctx context.Context, ref Ref, status Status) error
	Now    func() time.Time
	Logger *slog.Logger
}

// A Publisher gives out entries, changes them, and serves their lists as an
// [http.Handler]. Any number of publishers may share a store. A change is
// durable when its method returns nil, and can be repeated after an error.
type Publisher struct {
	options PublisherOptions
	// tokens has a *tokenSlot for each list that has been served.
	tokens sync.Map
	// ticket orders requests against readings of the store, as no clock can.
	ticket atomic.Uint64
}

// NewPublisher checks options. It does not touch the store.
func NewPublisher(options PublisherOptions) (*Publisher, error) {
	if options.Store == nil || options.Key == nil {
		return nil, errors.New("a status list publisher needs a store and a key")
	}
	public, ok := options.Key.Public().(*ecdsa.PublicKey)
	if !ok || public.Curve != elliptic.P256() {
		return nil, errors.New("the status list key must be a P-256 key")
	}
	if len(options.Certificates) > 0 && !public.Equal(options.Certificates[0].PublicKey) {
		return nil, errors.New("the first certificate is not for the status list key")
	}
	if _, err := Origin(options.BaseURL); err != nil || strings.ContainsAny(options.BaseURL, "?#") {
		return nil, errors.New("status lists need an https URL without credentials, query or fragment")
	}
	options.BaseURL = strings.TrimRight(options.BaseURL, "/")
	options.Size = cmp.Or(options.Size, defaultSize)
	if options.Size < 1 || options.Size > maxSize {
		return nil, fmt.Errorf("a status list holds 1 to %d entries, not %d", maxSize, options.Size)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Publisher{options: options}, nil
}

// Revoke ends an entry for good. Revoking again succeeds.
func (p *Publisher) Revoke(ctx context.Context, ref Ref) error { return p.withdraw(ctx, ref, Revoked) }

// Suspend stops an entry until it is reinstated.
func (p *Publisher) Suspend(ctx context.Context, ref Ref) error {
	return p.withdraw(ctx, ref, Suspended)
}

func (p *Publisher) withdraw(ctx context.Context, ref Ref, status Status) error {
	if err := p.set(ctx, ref, status); err != nil {
		return err
	}
	// The change is made, so a caller who hangs up must not cost its record.
	return p.audit(context.WithoutCancel(ctx), ref, status)
}

// Reinstate makes a suspended entry valid again.
func (p *Publisher) Reinstate(ctx context.Context, ref Ref) error {
	status, err := p.Status(ctx, ref)
	if err != nil {
		return err
	}
	if status == Revoked {
		return ErrFinal
	}
	if err := p.audit(ctx, ref, Valid); err != nil {
		return err
	}
	return p.set(ctx, ref, Valid)
}

func (p *Publisher) audit(ctx context.Context, ref Ref, status Status) error {
	if p.options.Audit == nil {
		return nil
	}
	if err := p.options.Audit(ctx, ref, status); err != nil {
		return fmt.Errorf("%w: %w", ErrNotAudited, err)
	}
	return nil
}

// Status returns an entry's present status.
func (p *Publisher) Status(ctx context.Context, ref Ref) (Status, error) {
	_, c, err := p.locate(ctx, ref)
	if err != nil {
		return 0, err
	}
	return c.status(ref.Index), nil
}

func (p *Publisher) set(ctx context.Context, ref Ref, status Status) error {
	for {
		list, c, err := p.locate(ctx, ref)
		if err != nil {
			return err
		}
		// With nothing to write, the transaction still waits until what was read is durable.
		tx := list.unchanged(c)
		switch present := c.status(ref.Index); present {
		case status:
		case Revoked:
			return ErrFinal
		default:
			tx.Writes = []store.Write{c.put(ref.Index, status), store.Add(list.revisionKey(), 1, store.Never)}
		}
		if result, err := p.options.Store.Apply(ctx, tx); err != nil || result.Applied {
			return err
		}
	}
}

// locate reads the chunk that holds an allocated entry.
func (p *Publisher) locate(ctx context.Context, ref Ref) (*storedList, chunk, error) {
	list, err := readList(ctx, p.options.Store, path.Base(ref.URI))
	if err != nil {
		return nil, chunk{}, err
	}
	if list == nil || list.URI != ref.URI || ref.Index < 0 || ref.Index >= list.Size {
		return nil, chunk{}, ErrUnknownEntry
	}
	_, chunks, err := list.read(ctx, ref.Index/chunkSize, 1)
	if err != nil {
		return nil, chunk{}, err
	}
	if chunks[0].isFree(ref.Index) {
		return nil, chunk{}, ErrUnknownEntry
	}
	return list, chunks[0], nil
}
