package scenario

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

// The command's transcripts show that every story passes. This shows that one can fail.
func TestWrongExpectationsFail(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for _, wrong := range []Scenario{
		{"decision", "got LIMIT_PER_OPERATION, not ALLOW", 0, func(s *stage) { s.approve(); s.pay(bank.Lumen, 180_00, allow) }},
		{"balance", "debited 0.02 EUR, not 0.01 EUR", 1, func(s *stage) { s.approve(); s.pay(bank.Lumen, 2, allow) }},
		{"ledger", "0 cents spent", 0, func(s *stage) { s.approve(); s.counted(1, 0) }},
		{"interrupted", "canceled", 0, func(s *stage) { s.approve(); interrupt(); s.say("Too late.") }},
	} {
		var last world.Event
		err := wrong.Run(ctx, Options{Each: func(event world.Event) { last = event }})
		if err == nil || !strings.Contains(err.Error(), wrong.Summary) || last.Kind != world.Failure {
			t.Errorf("%s: got %v, and the last event %q", wrong.Name, err, last.Text)
		}
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
