package mandate

import (
	"slices"
	"strings"
)

// IsAction reports whether s names one action: dot-joined segments of
// a-z, 0-9, _ and -, with no wildcard.
func IsAction(s string) bool {
	return everyLabel(s, func(label string) bool {
		return strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
	})
}

// IsHost reports whether s can be an invocation's counterparty: a DNS name in
// lower case.
func IsHost(s string) bool {
	return len(s) <= 253 && everyLabel(s, func(label string) bool {
		return isHostLabel(label) && len(label) <= 63 && label[0] != '-' && label[len(label)-1] != '-'
	})
}

func isActionPattern(s string) bool { return s == "*" || IsAction(strings.TrimSuffix(s, ".*")) }

func isHostPattern(s string) bool {
	return everyLabel(strings.TrimPrefix(lowerASCII(s), "*."), isHostLabel)
}

func isLowerHostPattern(s string) bool { return isHostPattern(s) && s == lowerASCII(s) }

func isHostLabel(label string) bool {
	return strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func everyLabel(s string, valid func(string) bool) bool {
	for label := range strings.SplitSeq(s, ".") {
		if label == "" || !valid(label) {
			return false
		}
	}
	return true
}

// lowerASCII leaves other letters alone, so that the Kelvin sign is never "k".
func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

// A patternSet answers "does some single entry cover this?" without trying
// each, since the profile puts no limit on the length of a list.
type patternSet struct {
	// names cover themselves; trees cover their name and all below it. Both
	// are sorted, and "*" is the tree with the empty name.
	names, trees []string
}

func actionSet(patterns []string) patternSet { return newPatternSet(patterns, splitAction) }
func hostSet(patterns []string) patternSet   { return newPatternSet(patterns, splitHost) }

func splitAction(pattern string) (name string, tree bool) {
	if pattern == "*" {
		return "", true
	}
	return strings.CutSuffix(pattern, ".*")
}

func splitHost(pattern string) (name string, tree bool) {
	return strings.CutPrefix(lowerASCII(pattern), "*.")
}

func newPatternSet(patterns []string, split func(string) (string, bool)) (set patternSet) {
	for _, pattern := range patterns {
		if name, tree := split(pattern); tree {
			set.trees = append(set.trees, name)
		} else {
			set.names = append(set.names, name)
		}
	}
	slices.Sort(set.names)
	slices.Sort(set.trees)
	return set
}

func (s patternSet) covers(name string, tree bool, parent func(string) string) bool {
	if _, found := slices.BinarySearch(s.names, name); found && !tree {
		return true
	}
	for ; len(s.trees) > 0; name = parent(name) {
		if _, found := slices.BinarySearch(s.trees, name); found {
			return true
		}
		if name == "" {
			break
		}
	}
	return false
}

// CoversAction reports whether m allows an action, or all that a pattern allows.
func (m *Received) CoversAction(pattern string) bool {
	name, tree := splitAction(pattern)
	return m.actions.covers(name, tree, func(name string) string {
		return name[:max(strings.LastIndexByte(name, '.'), 0)]
	})
}

// CoversCounterparty reports whether m allows paying a host, or all that a
// pattern allows.
func (m *Received) CoversCounterparty(pattern string) bool {
	name, tree := splitHost(pattern)
	return m.Counterparties == nil || m.counterparties.covers(name, tree, func(name string) string {
		_, parent, _ := strings.Cut(name, ".")
		return parent
	})
}

// coversPayeesOf reports whether m allows paying all whom other may pay.
func (m *Received) coversPayeesOf(other *Received) bool {
	return (m.Counterparties == nil || other.Counterparties != nil) &&
		!slices.ContainsFunc(other.Counterparties, func(host string) bool { return !m.CoversCounterparty(host) })
}
