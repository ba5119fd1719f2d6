package mcp

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhoGivesWay(t *testing.T) {
	address := func(name byte) netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, name}), 32) }
	// A session is its address's letter, then: m if it has used a mandate, and i if
	// it is idle or b if it has long been busy. The newcomer is at x.
	for sessions, want := range map[string]int{
		"a b c":         -1,
		"x x x":         -1,
		"a bb ci":       2,
		"amb bb":        1,
		"ami bmi x x":   -1,
		"ami bmi cmi x": 0,
		"amb bmb cmb":   -1,
		"ami a b b":     2,
		"ai ab x x x":   -1,
		"xi x":          0,
	} {
		var leases []*lease
		for i, session := range strings.Fields(sessions) {
			since := time.Now().Add(time.Duration(i) * time.Millisecond)
			if strings.ContainsAny(session[1:], "ib") {
				since = since.Add(-time.Minute)
			}
			leases = append(leases, &lease{
				from: address(session[0]), mandated: strings.Contains(session, "m"), users: strings.Count(session[1:], "b"), began: since, idleSince: since,
			})
		}
		if got := slices.Index(leases, givesWay(slices.Clone(leases), address('x'))); got != want {
			t.Errorf("of %q, number %d gives way, want %d", sessions, got, want)
		}
	}
}
