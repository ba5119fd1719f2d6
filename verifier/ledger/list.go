package ledger

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/procura/procura/store"
)

// Reservation returns one reservation, open or settled, or [ErrNotFound].
func (l *Ledger) Reservation(ctx context.Context, id string) (Reservation, error) {
	r, _, err := l.load(ctx, id)
	if err != nil {
		return Reservation{}, err
	}
	partition, _ := partitionOfID(id)
	if err := l.confirmRead(ctx, partition); err != nil {
		return Reservation{}, err
	}
	return r.reservation(l.now()), nil
}

// Unsettled yields the pending and unknown reservations whose ids sort after
// the given one, oldest first. It reads them from the store a page at a time.
func (l *Ledger) Unsettled(ctx context.Context, after string) iter.Seq2[Reservation, error] {
	return func(yield func(Reservation, error) bool) {
		for cursor, more := openKey(after), true; more; {
			var page []store.Entry
			var err error
			if page, more, err = l.openAfter(ctx, cursor); err != nil {
				yield(Reservation{}, err)
				return
			}
			for _, entry := range page {
				r, err := decode[record](entry.Value)
				if err != nil {
					yield(Reservation{}, err)
					return
				}
				if !yield(r.reservation(l.now()), nil) {
					return
				}
				cursor = entry.Key
			}
		}
	}
}

const pageSize = 128

// openAfter merges a page of each partition, as far as none has more to show.
func (l *Ledger) openAfter(ctx context.Context, cursor string) (merged []store.Entry, more bool, err error) {
	var pages [store.Partitions][]store.Entry
	err = eachPartition(func(p int) (err error) {
		if pages[p], err = l.store.Range(ctx, p, openPrefix, cursor, pageSize); err != nil {
			return err
		}
		return l.confirmRead(ctx, p)
	})
	if err != nil {
		return nil, false, err
	}
	var horizon string
	for _, page := range pages {
		if len(page) == pageSize && (!more || page[pageSize-1].Key < horizon) {
			horizon, more = page[pageSize-1].Key, true
		}
	}
	merged = slices.DeleteFunc(slices.Concat(pages[:]...), func(e store.Entry) bool { return more && e.Key > horizon })
	slices.SortFunc(merged, func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) })
	return merged, more, nil
}

// entries yields all that one partition holds under a prefix.
func entries(ctx context.Context, s store.Store, partition int, prefix string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for cursor := ""; ; {
			page, err := s.Range(ctx, partition, prefix, cursor, pageSize)
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
				cursor = entry.Key
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}
