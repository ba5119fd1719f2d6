package ledger

import (
	"strconv"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A Cap bounds the calls made under a mandate and those below it.
type Cap struct {
	// Per is empty for a cap on the mandate's whole life.
	Per mandate.Per
	// Currency is empty for a cap on the number of calls.
	Currency string
	Limit    int64
}

// A meter is the counter of one cap, for one period if the cap has periods.
type meter struct {
	Charge
	cap Cap
	key string
	// renewed is the end of the period.
	renewed time.Time
}

// A Charge is what a reservation adds to one counter.
type Charge struct {
	Depth int `json:"depth"`
	// Meter names the counter among its mandate's, as KIND/UNIT/LIMIT. The kind
	// is "total", "uses", or a period such as "month:2027-01", so that a release
	// goes back to the period that it came from.
	Meter   string `json:"meter"`
	N       int64  `json:"n"`
	Expires int64  `json:"expires"`
}

// callsUnit stands in a meter's name where others have a currency.
const callsUnit = "calls"

// dayMeters are a grant's meters on one day, which is 0 if none has periods.
type dayMeters struct {
	day    date
	meters []meter
}

func (g *Grant) metersOn(today date) []meter {
	if known := g.meters.Load(); known != nil && known.day == today {
		return known.meters
	}
	var meters []meter
	for depth, link := range g.links {
		if link.Total != nil {
			meters = append(meters, g.newMeter(depth, Cap{Currency: link.Total.Currency, Limit: link.Total.Value}, today))
		}
		for _, c := range link.Caps {
			meters = append(meters, g.newMeter(depth, c, today))
		}
	}
	g.meters.Store(&dayMeters{today, meters})
	return meters
}

func (g *Grant) newMeter(depth int, c Cap, today date) meter {
	c.Limit = min(c.Limit, store.MaxCounter)
	m := meter{cap: c}
	kind, unit, ends := "total", c.Currency, g.links[depth].Expires
	if c.Currency == "" {
		kind, unit = "uses", callsUnit
	}
	if c.Per != "" {
		kind, m.renewed = today.period(c.Per)
		kind, ends = string(c.Per)+":"+kind, min(ends, m.renewed.Unix())
	}
	m.Charge = Charge{Depth: depth, Meter: kind + "/" + unit + "/" + strconv.FormatInt(c.Limit, 10), Expires: ends + retention}
	m.key = counterScope(g.hashes[:depth+1]) + m.Meter
	return m
}

// metersFor returns the counters that a call draws on, each with its share.
func (g *Grant) metersFor(call *Call, today date) []meter {
	all := g.metersOn(today)
	var meters []meter
	for i, m := range all {
		switch {
		case m.cap.Currency == "":
			m.N = 1
		case call.Amount != nil:
			m.N = call.Amount.Value
		default:
			continue
		}
		if meters == nil {
			meters = make([]meter, 0, len(all)-i)
		}
		meters = append(meters, m)
	}
	return meters
}

func (m meter) balance(g *Grant, spent int64) Balance {
	return newBalance(m.Depth, g.hashes[m.Depth], m.Meter, spent)
}

// exceeded is the refusal for a call that does not fit.
func (m meter) exceeded(g *Grant, spent int64) error {
	b := m.balance(g, spent)
	code, span := mandate.LimitTotal, "in total"
	if m.cap.Per != "" {
		code, span = mandate.LimitPeriod, "each "+b.Cap+"; the next starts at "+m.renewed.Format(time.RFC3339)
	} else if m.cap.Currency == "" {
		code = mandate.LimitUses
	}
	if m.cap.Currency == "" {
		return code.Refuse("no call is left of the %s that the mandate at depth %d allows %s", b.Format(b.Limit), m.Depth, span)
	}
	return code.Refuse("%s is more than the %s left of the %s that the mandate at depth %d allows %s",
		b.Format(m.N), b.Format(b.Left), b.Format(b.Limit), m.Depth, span)
}
