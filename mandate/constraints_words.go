package mandate

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// terms says each constraint for a person to read. Amounts are in currency.
func (c *Constraints) terms(currency string) (terms []Term) {
	if c == nil {
		return nil
	}
	for _, p := range c.Periods {
		var caps []string
		if p.Total != nil {
			caps = append(caps, Amount{Value: *p.Total, Currency: currency}.String())
		}
		if p.Uses != nil {
			caps = append(caps, Calls(*p.Uses))
		}
		calendar := "by the calendar, in UTC"
		if p.Per == Week {
			calendar = "Monday to Sunday, in UTC"
		}
		terms = append(terms, Term{"Each " + string(p.Per), fmt.Sprintf("at most %s (%s)", strings.Join(caps, " and "), calendar)})
	}
	if c.Uses != nil {
		terms = append(terms, Term{"May be used", "for at most " + Calls(*c.Uses) + " in all, reads included"})
	}
	if c.Audiences != nil {
		terms = append(terms, Term{"Only at", strings.Join(c.Audiences, ", ")})
	}
	for _, rule := range c.Arguments {
		terms = append(terms, Term{"In every call", rule.At + " " + rule.inWords()})
	}
	return terms
}

// Calls writes a number of uses for people.
func Calls(n int64) string {
	if n == 1 {
		return "1 call"
	}
	return strconv.FormatInt(n, 10) + " calls"
}

func (r *ArgumentRule) inWords() string {
	var parts []string
	if r.In != nil {
		values := make([]string, len(r.In))
		for i, value := range r.In {
			values[i] = spellOut(string(value))
		}
		parts = append(parts, "be "+strings.Join(values, " or "))
	}
	switch {
	case r.Min != nil && r.Max != nil:
		parts = append(parts, fmt.Sprintf("be a number from %s to %s", r.Min, r.Max))
	case r.Min != nil:
		parts = append(parts, fmt.Sprintf("be a number of at least %s", r.Min))
	case r.Max != nil:
		parts = append(parts, fmt.Sprintf("be a number of at most %s", r.Max))
	}
	if r.Prefix != nil && strings.Contains(*r.Prefix, "/") {
		parts = append(parts, fmt.Sprintf("be a path inside %q", *r.Prefix))
	} else if r.Prefix != nil {
		parts = append(parts, fmt.Sprintf("start with %q", *r.Prefix))
	}
	return "must " + strings.Join(parts, ", and ")
}

// spellOut shows invisible characters, which could hide or reorder other words.
func spellOut(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}
