package mandate

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/procura/procura/internal/jsontree"
)

// Constraints are Procura's extension for limits that the profile lacks. Those
// of every mandate in a chain apply, so a child need not repeat them and cannot
// shed them. At least one is set.
type Constraints struct {
	// Audiences are the only services that may be called.
	Audiences []string `json:"audiences,omitzero"`
	// Uses caps the number of calls, reads included.
	Uses      *int64         `json:"uses,omitzero"`
	Periods   []Period       `json:"periods,omitzero"`
	Arguments []ArgumentRule `json:"arguments,omitzero"`
}

// A Period caps what is done within each calendar period, in UTC.
type Period struct {
	Per Per `json:"per"`
	// Total is in minor units of the currency of the mandate's limits.
	Total *int64 `json:"total,omitzero"`
	Uses  *int64 `json:"uses,omitzero"`
}

// Per is the length of a [Period].
type Per string

// The lengths. A week starts on Monday, as in ISO 8601.
const (
	Day   Per = "day"
	Week  Per = "week"
	Month Per = "month"
	Year  Per = "year"
)

// An ArgumentRule says what one argument of every call must hold.
type ArgumentRule struct {
	// At is an RFC 6901 pointer into the hashed arguments.
	At string `json:"at"`
	// In lists the JSON values that are allowed.
	In []jsontext.Value `json:"in,omitzero"`
	// Min and Max are JSON numbers, and are themselves allowed.
	Min jsontext.Value `json:"min,omitzero"`
	Max jsontext.Value `json:"max,omitzero"`
	// Prefix starts a string. If either has a slash, it must match whole segments.
	Prefix *string `json:"prefix,omitzero"`
}

// maxArgumentRules bounds the work of a call, since each rule searches its arguments.
const maxArgumentRules = 32

func (f *faults) constraints(node *jsontree.Node, limits *Limits) *Constraints {
	f.closed(node, "constraints", "audiences", "uses", "periods", "arguments")
	f.require(len(node.Children) > 0, "constraints", "given audiences, uses, periods or arguments")
	f.require(!node.Rounds(), "each number in constraints", "short enough for a double to hold exactly")
	c := &Constraints{Uses: f.optionalCount(node.Get("uses"), "constraints.uses")}
	if n := node.Get("audiences"); n != nil {
		c.Audiences = f.list(n, "constraints.audiences", "a service's name, with no space or invisible character", func(s string) bool {
			return s != "" && isVisible(s) && !strings.Contains(s, " ")
		})
	}
	if n := node.Get("periods"); n != nil && f.listOfAtMost(n, "constraints.periods", 8) {
		for i := range n.Children {
			c.Periods = append(c.Periods, f.period(&n.Children[i], fmt.Sprintf("constraints.periods[%d]", i), c.Periods, limits))
		}
	}
	if n := node.Get("arguments"); n != nil && f.listOfAtMost(n, "constraints.arguments", maxArgumentRules) {
		for i := range n.Children {
			c.Arguments = append(c.Arguments, f.argumentRule(&n.Children[i], fmt.Sprintf("constraints.arguments[%d]", i)))
		}
	}
	return c
}

func (f *faults) listOfAtMost(node *jsontree.Node, name string, most int) bool {
	return f.require(node.Is(jsontree.Array) && len(node.Children) > 0 && len(node.Children) <= most, name, fmt.Sprintf("a list of 1 to %d entries", most))
}

func (f *faults) period(node *jsontree.Node, name string, earlier []Period, limits *Limits) Period {
	f.closed(node, name, "per", "total", "uses")
	p := Period{
		Per: Per(f.text(node.Get("per"), name+".per", "day, week, month or year", func(s string) bool {
			return slices.Contains([]Per{Day, Week, Month, Year}, Per(s))
		})),
		Total: f.optionalCount(node.Get("total"), name+".total"),
		Uses:  f.optionalCount(node.Get("uses"), name+".uses"),
	}
	f.require(p.Total != nil || p.Uses != nil, name, "given total, uses or both")
	f.require(p.Total == nil || limits != nil, name+".total", "in a mandate with limits, which name its currency")
	f.require(!slices.ContainsFunc(earlier, func(q Period) bool {
		return q.Per == p.Per && (q.Total != nil && p.Total != nil || q.Uses != nil && p.Uses != nil)
	}), name, "the only cap of its kind for that period")
	return p
}

func (f *faults) argumentRule(node *jsontree.Node, name string) ArgumentRule {
	f.closed(node, name, "at", "in", "min", "max", "prefix")
	rule := ArgumentRule{At: f.text(node.Get("at"), name+".at", "a JSON pointer such as /body/iban, of at most 512 bytes", func(s string) bool {
		return s != "" && len(s) <= 512 && isVisible(s) && jsontext.Pointer(s).IsValid()
	})}
	f.require(len(node.Children) > 1, name, "given in, min, max or prefix")
	// Values are kept in canonical form, in which equal ones have equal bytes.
	canonical := func(n *jsontree.Node) jsontext.Value {
		text, _ := n.Canonical() // Whatever was parsed has one.
		return text
	}
	if n := node.Get("in"); n != nil && f.require(n.Is(jsontree.Array) && len(n.Children) > 0, name+".in", "a list of one or more values") {
		for i := range n.Children {
			rule.In = append(rule.In, canonical(&n.Children[i]))
		}
	}
	if n := node.Get("min"); n != nil && f.require(n.Is(jsontree.Number), name+".min", "a number") {
		rule.Min = canonical(n)
	}
	if n := node.Get("max"); n != nil && f.require(n.Is(jsontree.Number), name+".max", "a number") {
		rule.Max = canonical(n)
	}
	f.require(rule.Min == nil || rule.Max == nil || compareNumbers(rule.Min, rule.Max) <= 0, name+".min", "at most its max")
	if n := node.Get("prefix"); n != nil {
		rule.Prefix = new(f.text(n, name+".prefix", `visible text with no backslash and no ".." segment`, func(s string) bool {
			return s != "" && isVisible(s) && !escapes(s)
		}))
		f.require(rule.Min == nil && rule.Max == nil, name, "for a number or for a string, so without prefix beside min or max")
	}
	return rule
}

func isVisible(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}
