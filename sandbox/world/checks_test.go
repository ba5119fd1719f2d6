package world

import (
	"slices"
	"testing"

	"github.com/procura/procura/mandate"
)

func TestConstraintsShowWhereTheyRefuse(t *testing.T) {
	for _, c := range []struct {
		code          mandate.Code
		pays          bool
		stopped, next string
	}{
		{mandate.ArgumentNotPermitted, true, "Arguments", "Still in force"},
		{mandate.LimitPeriod, true, "Uses and periods", "Total"},
		{mandate.LimitUses, false, "Uses and periods", "Recorded"},
	} {
		checks, audited := checksOf(c.code.Refuse(""), 1, c.pays)
		at := slices.Index(checks, Check{c.stopped, Stopped})
		if at < 0 || checks[at+1] != (Check{c.next, NotReached}) || !audited {
			t.Errorf("%s: got %v, audited: %t", c.code, checks, audited)
		}
		if allowed, _ := checksOf(nil, 1, c.pays); len(allowed) != len(checks)-1 {
			t.Errorf("an allowed call shows %v", allowed)
		}
	}
}
