package jsontree

import (
	"slices"
	"strconv"
	"strings"
)

// HasMember reports whether an object anywhere in n has one of the names.
func (n *Node) HasMember(names ...string) bool {
	return n != nil && slices.ContainsFunc(n.Children, func(child Node) bool {
		return n.Kind == Object && slices.Contains(names, child.Name) || child.HasMember(names...)
	})
}

// DeeperThan reports whether some value lies more than levels below n.
func (n *Node) DeeperThan(levels int) bool {
	return n != nil && slices.ContainsFunc(n.Children, func(child Node) bool { return levels == 0 || child.DeeperThan(levels-1) })
}

// Rounds reports whether RFC 8785 would change the value of a number anywhere
// in n. Two such numbers share a hash, so a signature over one would pass for
// the other.
func (n *Node) Rounds() bool {
	if !n.Is(Number) {
		return n != nil && slices.ContainsFunc(n.Children, func(child Node) bool { return child.Rounds() })
	}
	// A double holds any 15 digits.
	if len(n.Text) <= 15 && !strings.ContainsAny(n.Text, "eE") {
		return false
	}
	// A double that is not zero is too near the number to be off by a power of
	// ten, so the exponents need no comparing.
	double, _ := n.Float()
	return significantDigits(n.Text) != significantDigits(strconv.FormatFloat(double, 'e', -1, 64))
}

func significantDigits(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}
