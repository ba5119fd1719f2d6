package mandate

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Term is one line of a mandate in plain words.
type Term struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Terms says what m grants, for a person to read. What m leaves unlimited is
// said too, since that is what a person most needs to notice.
func (m *Mandate) Terms() []Term {
	var terms []Term
	add := func(label, text string) { terms = append(terms, Term{label, text}) }
	if m.Purpose != "" {
		add("Purpose", m.Purpose)
	}
	if m.Principal != nil {
		add("On behalf of", strings.TrimSuffix(m.Principal.EUID+", as "+m.Principal.Role, ", as "))
	}
	if slices.Contains(m.Actions, "*") {
		add("May do", "anything")
	} else {
		add("May do", strings.Join(m.Actions, ", "))
	}
	if m.Counterparties == nil {
		add("May pay", "anyone")
	} else {
		add("May pay", strings.Join(m.Counterparties, ", "))
	}
	var limits Limits
	if m.Limits != nil {
		limits = *m.Limits
	}
	add("Each payment", limits.inWords(limits.PerOperation))
	add("In total", limits.inWords(limits.Total))
	terms = append(terms, m.Constraints.terms(limits.Currency)...)
	add("Valid", fmt.Sprintf("from %s until %s", inWords(m.NotBefore), inWords(m.Expires)))
	switch depth := m.MaxDepth(); depth {
	case 0:
		add("Sub-agents", "not allowed")
	case 1:
		add("Sub-agents", "allowed, within these limits; they cannot pass it on")
	default:
		add("Sub-agents", fmt.Sprintf("allowed, within these limits, up to %d levels deep", depth))
	}
	return terms
}

func (l Limits) inWords(limit *int64) string {
	if limit == nil {
		return "no limit"
	}
	return "at most " + Amount{Value: *limit, Currency: l.Currency}.String()
}

func inWords(unix int64) string { return time.Unix(unix, 0).UTC().Format("2 January 2006, 15:04 UTC") }
