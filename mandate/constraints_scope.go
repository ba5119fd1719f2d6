package mandate

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxPrefixedBytes is the longest path that Linux takes. Each of a chain's rules
// may decode and fold its string four times over.
const maxPrefixedBytes = 4096

// A Lookup returns the value at a JSON pointer into a call's hashed arguments, in
// the form of RFC 8785, or nil. It fails if a parser could find another value there.
type Lookup func(pointer string) (jsontext.Value, error)

// CheckConstraints refuses a call at another service, or with other arguments,
// than m's constraints allow. Uses and periods need a ledger and are not its
// concern. arguments is nil if the service has not stated them.
func (m *Received) CheckConstraints(audience string, arguments Lookup) error {
	c := m.Constraints
	if c == nil {
		return nil
	}
	if c.Audiences != nil && !slices.Contains(c.Audiences, audience) {
		return AudienceMismatch.RefuseAt(m.Depth, "the mandate lists its services, and %q is not among them", audience)
	}
	if c.Arguments != nil && arguments == nil {
		return ArgumentNotPermitted.RefuseAt(m.Depth, "the mandate restricts arguments, and this service cannot check those of this call")
	}
	for i := range c.Arguments {
		rule := &c.Arguments[i]
		switch value, err := arguments(rule.At); {
		case err != nil:
			return ArgumentNotPermitted.RefuseAt(m.Depth, "%s cannot be checked: %s", rule.At, AsRefusal(err).Detail)
		case value == nil:
			return ArgumentNotPermitted.RefuseAt(m.Depth, "%s is missing, and %.300s", rule.At, rule.inWords())
		case rule.Prefix != nil && len(value) > maxPrefixedBytes+len(`""`):
			return ArgumentNotPermitted.RefuseAt(m.Depth, "%s is longer than %d bytes, the most that a prefix is checked in", rule.At, maxPrefixedBytes)
		case !rule.allows(value):
			return ArgumentNotPermitted.RefuseAt(m.Depth, "%s %.300s", rule.At, rule.inWords())
		}
	}
	return nil
}

func (r *ArgumentRule) allows(value jsontext.Value) bool {
	isNumber := value.Kind() == '0'
	switch {
	case r.In != nil && !slices.ContainsFunc(r.In, func(v jsontext.Value) bool { return bytes.Equal(v, value) }),
		r.Min != nil && (!isNumber || compareNumbers(value, r.Min) < 0),
		r.Max != nil && (!isNumber || compareNumbers(value, r.Max) > 0):
		return false
	case r.Prefix == nil:
		return true
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return err == nil && isUnder(string(text), *r.Prefix)
}

// compareNumbers is exact. Mandates and arguments hold only numbers that are the
// shortest spelling of a double, and those are ordered as their doubles are.
func compareNumbers(a, b jsontext.Value) int {
	x, _ := strconv.ParseFloat(string(a), 64)
	y, _ := strconv.ParseFloat(string(b), 64)
	return cmp.Compare(x, y)
}

// isUnder compares paths by segment, so that /data does not open /data-other.
func isUnder(value, prefix string) bool {
	rest, starts := strings.CutPrefix(value, prefix)
	atBoundary := rest == "" || rest[0] == '/' || strings.HasSuffix(prefix, "/")
	return starts && (atBoundary || !strings.Contains(value, "/")) && !escapes(value)
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}|%[uU][[:xdigit:]]{4}`)

// escapes reports whether some server could read a path as leaving its folder,
// also after it has decoded the path, however often, or folded look-alike dots
// and slashes.
func escapes(path string) bool {
	for range 4 {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
			return true
		}
		for segment := range strings.SplitSeq(path, "/") {
			// Tomcat drops a segment's parameters, and Windows its last dots and spaces.
			if end := strings.IndexAny(segment, ";?#"); end >= 0 {
				segment = segment[:end]
			}
			if strings.Count(segment, ".") >= 2 && strings.Trim(segment, ". ") == "" {
				return true
			}
		}
		decoded := norm.NFKC.String(path)
		if strings.Contains(decoded, "%") {
			decoded = percentEscape.ReplaceAllStringFunc(decoded, unescape)
		}
		if decoded == path {
			return false
		}
		path = decoded
	}
	return true
}

func unescape(escape string) string {
	code, _ := strconv.ParseUint(strings.TrimLeft(escape, "%uU"), 16, 16)
	if len(escape) == len("%2e") {
		return string([]byte{byte(code)})
	}
	return string(rune(code))
}
