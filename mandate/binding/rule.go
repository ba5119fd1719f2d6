package binding

import (
	"slices"
	"strings"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

type rule struct {
	Rule
	at, equals source
}

func (c *compiler) rule(setting string, r Rule) rule {
	compiled := rule{Rule: r}
	compiled.In = slices.Clone(r.In)
	if r.In != nil {
		compiled.at = c.value(setting+"/at", r.At)
	} else {
		compiled.at = c.source(setting+"/at", r.At)
	}
	switch is, in, equals := r.Is != "", r.In != nil, r.Equals != ""; {
	case is && !in && !equals:
		if r.Is != Present && r.Is != Absent {
			c.fail(setting+"/is", "write present or absent, not %q", r.Is)
		}
		if r.Optional {
			c.fail(setting+"/optional", "goes with in or equals, not with is")
		}
	case in && !is && !equals:
		if len(r.In) == 0 {
			c.fail(setting+"/in", "list at least one value, or write is: absent")
		}
	case equals && !is && !in:
		if compiled.equals = c.source(setting+"/equals", r.Equals); compiled.equals.walksList() {
			c.fail(setting+"/equals", "name one value, without a *")
		}
	default:
		c.fail(setting, "give exactly one of is, in and equals")
	}
	return compiled
}

func (r *rule) check(c *call) error {
	nodes, err := c.find(r.at)
	if err != nil {
		return err
	}
	var other *jsontree.Node
	if r.Equals != "" {
		others, err := c.find(r.equals)
		if err != nil {
			return err
		}
		other = others[0]
	}
	for _, node := range nodes {
		if fault := r.fault(node, other); fault != "" {
			if r.Reason != "" {
				fault += ": " + r.Reason
			}
			return mandate.RequestUnmapped.Refuse("%s %s", r.at, fault)
		}
	}
	return nil
}

func (r *rule) fault(node, other *jsontree.Node) string {
	switch {
	case node == nil && (r.Optional || r.Is == Absent):
		return ""
	case node == nil:
		return "is missing"
	case r.Is == Absent:
		return "is not allowed"
	case r.In != nil && (!isScalar(node) || !slices.Contains(r.In, node.Text)):
		return "must be " + strings.Join(r.In, " or ")
	case r.Equals != "" && (other == nil || node == group || !equal(node, other)):
		return "must equal " + r.Equals
	}
	return ""
}

// equal compares texts, and ignores the order of members.
func equal(a, b *jsontree.Node) bool {
	if a.Text != b.Text || len(a.Children) != len(b.Children) || a.Kind != b.Kind && (!isScalar(a) || !isScalar(b)) {
		return false
	}
	byName := func(x, y jsontree.Node) int { return strings.Compare(x.Name, y.Name) }
	return slices.EqualFunc(
		slices.SortedStableFunc(slices.Values(a.Children), byName),
		slices.SortedStableFunc(slices.Values(b.Children), byName),
		func(x, y jsontree.Node) bool { return x.Name == y.Name && equal(&x, &y) })
}
