package ledger

import (
	"errors"
	"testing"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
)

func TestAWriteLoggedWhileAPositionWasTakenCounts(t *testing.T) {
	g := newBank(t, nil).gateway()
	g.Trail(&settlementEvent{Partition: 3, Mark: 50})
	g.Trail(position{Marks: make([]int64, store.Partitions)})
	g.crash()
	wantError(t, g.tryStart(), ErrLost)
}

type otherEvent struct{}

func (otherEvent) EventName() string { return "other" }

func TestALongLogGetsPositions(t *testing.T) {
	t.Parallel()
	g := newBank(t, nil).gateway()
	for range positionInterval + 1 {
		g.Trail(otherEvent{})
	}
	testserver.Eventually(t, func() error {
		for record, err := range audit.Backward(g.dir) {
			if err != nil || record.Event == eventPosition && record.Seq > positionInterval {
				return err
			}
		}
		return errors.New("no position follows the records")
	})
}
