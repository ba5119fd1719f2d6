package mandate

import (
	"fmt"
	"strings"

	"github.com/procura/procura/internal/jsontree"
)

// faults reads typed members and remembers the first that breaks its rule, so
// that a format reads as a list of rules. An absent member and null break
// every rule.
type faults struct {
	first error
	// borrows lets text share its document's memory, which suits what is not cached.
	borrows bool
}

func (f *faults) require(ok bool, name, rule string) bool {
	if !ok && f.first == nil {
		f.first = fmt.Errorf("%s must be %s", name, rule)
	}
	return ok
}

func (f *faults) closed(node *jsontree.Node, name string, members ...string) {
	f.require(node.Is(jsontree.Object), name, "an object")
	if member, found := node.Unknown(members...); found && f.first == nil {
		f.first = fmt.Errorf("%s has the unknown member %.40q", name, member)
	}
}

func (f *faults) text(node *jsontree.Node, name, rule string, valid func(string) bool) string {
	s, ok := node.Str()
	f.require(ok && valid(s), name, rule)
	if f.borrows {
		return s
	}
	// A copy, or a cached mandate would keep its whole document alive.
	return strings.Clone(s)
}

func (f *faults) list(node *jsontree.Node, name, rule string, valid func(string) bool) []string {
	if !f.require(node.Is(jsontree.Array) && len(node.Children) > 0, name, "a list of one or more entries") {
		return nil
	}
	entries, entryName := make([]string, len(node.Children)), "each of "+name
	for i := range node.Children {
		entries[i] = f.text(&node.Children[i], entryName, rule, valid)
	}
	return entries
}

func (f *faults) instant(node *jsontree.Node, name string) int64 {
	value, ok := node.Int()
	f.require(ok, name, "a whole number of Unix seconds")
	return value
}

func (f *faults) count(node *jsontree.Node, name string, most int64) int64 {
	value, ok := node.Int()
	if !ok || value < 0 || value > most {
		f.require(false, name, fmt.Sprintf("a whole number from 0 to %d", most))
	}
	return value
}

// optionalCount returns nil for an absent member.
func (f *faults) optionalCount(node *jsontree.Node, name string) *int64 {
	if node == nil {
		return nil
	}
	return new(f.count(node, name, MaxAmount))
}

func (f *faults) sized(node *jsontree.Node, name string, least, most int) string {
	return f.text(node, name, fmt.Sprintf("a string of %d to %d characters", least, most), func(s string) bool {
		return utf16Len(s) >= least && utf16Len(s) <= most
	})
}

func notEmpty(s string) bool { return s != "" }
