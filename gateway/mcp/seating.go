package mcp

import (
	"cmp"
	"crypto/rand"
	"net/netip"
	"slices"
	"time"
)

// minIdle is how long a session is safe from newcomers, unless its address holds
// more than its share.
const minIdle = 10 * time.Second

// seat starts a session's process, or returns nil if there is no place for it. It
// waits only for a process that is on its way out.
func (s *stdio) seat(out outgoing) (*lease, error) {
	if !s.reserve(out.from) {
		return nil, nil
	}
	seated := true
	select {
	case s.slots <- struct{}{}:
	case <-time.After(3 * exitGrace):
		seated = false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.coming--; !seated {
		return nil, nil
	}
	l, err := s.startLocked(rand.Text(), out.from)
	if err != nil {
		<-s.slots
	}
	return l, err
}

// reserve ends a session if all places are taken, and reports whether one will be free.
func (s *stdio) reserve(from netip.Prefix) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sessions []*lease
	for _, l := range s.leases {
		if l.session != "" {
			sessions = append(sessions, l)
		}
	}
	if len(sessions)+s.coming >= cap(s.slots) {
		leaving := givesWay(sessions, from)
		if leaving == nil {
			return false
		}
		s.retireLocked(leaving)
		go leaving.process.stop()
	}
	s.coming++
	return true
}

// givesWay picks the session that a newcomer may end, if any. Many clients leave
// without ending theirs, and anyone can start one. So those that have used a
// mandate are sure of half the places, and addresses share the rest evenly.
func givesWay(sessions []*lease, newcomer netip.Prefix) *lease {
	slices.SortFunc(sessions, func(a, b *lease) int { return cmp.Or(a.idleSince.Compare(b.idleSince), a.began.Compare(b.began)) })
	first := func(fits func(*lease) bool) *lease {
		if i := slices.IndexFunc(sessions, fits); i >= 0 {
			return sessions[i]
		}
		return nil
	}
	mandated, held := 0, map[netip.Prefix]int{}
	for _, l := range sessions {
		if l.mandated {
			mandated++
		} else {
			held[l.from]++
		}
	}
	crowds := func(l *lease) bool { return !l.mandated && held[l.from] > held[newcomer]+1 }
	yields := func(l *lease) bool { return !l.mandated && held[l.from] >= held[newcomer] }
	isIdle := func(l *lease) bool { return l.users == 0 && time.Since(l.idleSince) >= minIdle }
	return cmp.Or(
		first(func(l *lease) bool { return isIdle(l) && (yields(l) || l.mandated && 2*mandated > len(sessions)) }),
		first(crowds),
		first(func(l *lease) bool { return yields(l) && time.Since(l.began) >= minIdle }),
	)
}
