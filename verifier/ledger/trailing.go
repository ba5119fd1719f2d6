package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/procura/procura/store"
)

// trailing gathers the plain commits, which no answer waits for. Writing them a
// moment later and together spares most of their syncs, and keeps those from
// delaying the next admission.
type trailing struct {
	delay time.Duration

	mu      sync.Mutex
	commits []trailingCommit
}

type trailingCommit struct {
	hold   *Hold
	result Result
}

const (
	trailingDelay = 10 * time.Millisecond
	// maxTrailing bounds the commits that share one transaction.
	maxTrailing = 256
)

func (l *Ledger) commitLater(h *Hold, result Result) {
	l.trailing.mu.Lock()
	l.trailing.commits = append(l.trailing.commits, trailingCommit{h, result})
	first := len(l.trailing.commits) == 1
	l.trailing.mu.Unlock()
	if first {
		l.inBackground(l.commitTrailing)
	}
}

func (l *Ledger) commitTrailing() {
	l.pause(l.trailing.delay)
	l.trailing.mu.Lock()
	commits := l.trailing.commits
	l.trailing.commits = make([]trailingCommit, 0, len(commits))
	l.trailing.mu.Unlock()

	var byPartition [store.Partitions][]trailingCommit
	for _, c := range commits {
		p := c.hold.grant.partition
		byPartition[p] = append(byPartition[p], c)
	}
	now := l.now()
	for p := range byPartition {
		for together := range slices.Chunk(byPartition[p], maxTrailing) {
			t := newTransaction(p, len(together), 2*len(together))
			for _, c := range together {
				c.hold.addSettlement(t, c.result, now)
			}
			l.background.Go(func() { l.commitTogether(t, together) })
		}
	}
}

// commitTogether falls back to one commit at a time, each of which finds out
// what became of its reservation.
func (l *Ledger) commitTogether(t *transaction, commits []trailingCommit) {
	result, _, err := l.apply(l.life, t)
	if err == nil && result.Applied {
		return
	}
	for _, c := range commits {
		l.background.Go(func() {
			l.insist(err == nil, func(ctx context.Context) error {
				_, err := c.hold.settle(ctx, c.result)
				return err
			})
		})
	}
}
