package ledger

import (
	"context"
	"strconv"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
)

// A Balance is the state of one of a mandate's caps. Spent includes what is
// pending or unknown.
type Balance struct {
	Depth       int    `json:"depth"`
	MandateHash string `json:"mandate_hash"`
	// Cap says which of the mandate's caps this is: "total", "uses", or the length
	// of a period. Period then says which one, such as "2027-01".
	Cap    string `json:"cap"`
	Period string `json:"period,omitempty"`
	// Currency is empty for a cap on the number of calls.
	Currency string `json:"currency,omitempty"`
	Limit    int64  `json:"limit"`
	Spent    int64  `json:"spent"`
	Left     int64  `json:"left"`
}

func newBalance(depth int, hash, meter string, spent int64) Balance {
	b := Balance{Depth: depth, MandateHash: hash, Spent: spent}
	b.Cap, meter, _ = strings.Cut(meter, "/")
	b.Currency, meter, _ = strings.Cut(meter, "/")
	b.Cap, b.Period, _ = strings.Cut(b.Cap, ":")
	b.Currency = strings.TrimPrefix(b.Currency, callsUnit)
	b.Limit, _ = strconv.ParseInt(meter, 10, 64)
	b.Left = max(b.Limit-spent, 0)
	return b
}

// Format writes a quantity of the balance's unit for people.
func (b Balance) Format(n int64) string {
	if b.Currency == "" {
		return mandate.Calls(n)
	}
	return mandate.Amount{Value: n, Currency: b.Currency}.String()
}

// Balances returns the caps that calls have drawn on under a root mandate: its
// own first, then those of its delegations. It is empty for an unused root.
func (l *Ledger) Balances(ctx context.Context, rootHash string) ([]Balance, error) {
	if err := checkHash(rootHash); err != nil {
		return nil, err
	}
	partition := store.PartitionOf(rootHash)
	var balances []Balance
	prefix := counterPrefix + rootHash + "/"
	for entry, err := range entries(ctx, l.store, partition, prefix) {
		if err != nil {
			return nil, err
		}
		scope, meter, _ := strings.Cut(strings.TrimPrefix(entry.Key, prefix), "/")
		depth, hash := 0, rootHash
		if parts := strings.Split(scope, "."); len(parts) > 1 {
			depth, _ = strconv.Atoi(parts[0])
			hash = parts[1]
		}
		balances = append(balances, newBalance(depth, hash, meter, counter(entry.Value)))
	}
	if err := l.confirmRead(ctx, partition); err != nil {
		return nil, err
	}
	return balances, nil
}

func counter(value []byte) int64 {
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}
