package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A date is a UTC day, counted from 1970. It decides every calendar period.
type date int64

const secondsPerDay = 24 * 60 * 60

func dateOf(t time.Time) date { return date(t.Unix() / secondsPerDay) }

func (d date) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// period returns the name, as in ISO 8601, and the end of the period that d is in.
func (d date) period(per mandate.Per) (name string, end time.Time) {
	t := d.start()
	switch per {
	case mandate.Week:
		year, week := t.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week), t.AddDate(0, 0, 7-(int(t.Weekday())+6)%7)
	case mandate.Month:
		return t.Format("2006-01"), t.AddDate(0, 1, 1-t.Day())
	case mandate.Year:
		return t.Format("2006"), time.Date(t.Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return t.Format(time.DateOnly), t.AddDate(0, 0, 1)
}

// today returns a day that the store's clock has reached. Gateways' clocks only
// suggest which to ask about, so one that runs ahead opens no fresh period. The
// admission itself checks that the day is not over.
func (l *Ledger) today(ctx context.Context, partition int) (date, error) {
	part := &l.partitions[partition]
	suggested := dateOf(l.now())
	for d := suggested; d >= suggested-1; d-- {
		if reached := date(part.reachedDay.Load()); reached >= d {
			return reached, nil
		}
		early, err := l.store.Apply(ctx, store.Tx{Partition: partition, Checks: []store.Check{store.Before(d.start())}})
		if err != nil {
			return 0, err
		}
		if !early.Applied {
			part.reach(d)
			return d, nil
		}
	}
	return 0, fmt.Errorf("this gateway's clock, at %s, is more than a day ahead of the store's", l.now().UTC().Format(time.RFC3339))
}

// reach notes that the store's clock has been seen on or after d.
func (p *partition) reach(d date) {
	for known := p.reachedDay.Load(); known < int64(d) && !p.reachedDay.CompareAndSwap(known, int64(d)); {
		known = p.reachedDay.Load()
	}
}
