package binding

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/internal/jsontree"
)

// unescape decodes a name or value as the WHATWG URL standard does, which
// net/url does not: a broken escape stays literal and bad UTF-8 becomes U+FFFD.
// Parsers disagree on both, so clean reports that there was neither.
func unescape(s string) (decoded string, clean bool) {
	clean = true
	if strings.ContainsAny(s, "%+") {
		var b strings.Builder
		b.Grow(len(s))
		for i := 0; i < len(s); i++ {
			c := s[i]
			if escaped, ok := escapeAt(s, i); ok {
				c, i = escaped, i+2
			} else if c == '%' {
				clean = false
			} else if c == '+' {
				c = ' '
			}
			b.WriteByte(c)
		}
		s = b.String()
	}
	if !utf8.ValidString(s) {
		// This decoder replaces as the standard says, and never fails.
		s, _ = textunicode.UTF8.NewDecoder().String(s)
		clean = false
	}
	return s, clean
}

// parsePairs reads a query or form as an object of strings, in which a repeated
// name gives an array. Every parser would find the same pairs if clean is true.
func parsePairs(text string) (object jsontree.Node, clean bool) {
	object.Kind, clean = jsontree.Object, !strings.Contains(text, ";")
	places := map[string]int{}
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name, cleanName := unescape(name)
		value, cleanValue := unescape(value)
		clean = clean && cleanName && cleanValue

		place, repeated := places[name]
		if !repeated {
			places[name] = len(object.Children)
			object.Children = append(object.Children, stringMember(name, value))
			continue
		}
		list := &object.Children[place]
		if list.Kind == jsontree.String {
			*list = jsontree.Node{Kind: jsontree.Array, Name: name, Children: []jsontree.Node{stringMember("", list.Text)}}
		}
		list.Children = append(list.Children, stringMember("", value))
	}
	return object, clean
}

func stringMember(name, value string) jsontree.Node {
	return jsontree.Node{Kind: jsontree.String, Name: name, Text: value}
}

const uncleanPairs = "has a raw semicolon, a broken percent escape or invalid UTF-8"

func parseForm(text string) (*jsontree.Node, error) {
	form, clean := parsePairs(text)
	if !clean {
		return nil, errors.New("the form " + uncleanPairs)
	}
	for _, field := range form.Children {
		if field.Kind == jsontree.Array {
			return nil, fmt.Errorf("the field %.64q is repeated", field.Name)
		}
		if !isFormName(field.Name) {
			return nil, fmt.Errorf("the field name %.64q is not of the form name or name[key]", field.Name)
		}
	}
	return &form, nil
}

// isFormName accepts name, name[key], name[key][key] and so on. Frameworks each
// repair stray brackets in their own way.
func isFormName(name string) bool {
	open, closed := false, false
	for i, r := range name {
		switch {
		case r == '[' && i > 0 && !open:
			open = true
		case r == ']' && open:
			open, closed = false, true
		case r == '[', r == ']', closed && !open, unicode.IsControl(r):
			return false
		}
	}
	return name != "" && !open
}

// isWithin reports whether a form field is parent[...].
func isWithin(field, parent string) bool {
	return len(field) > len(parent) && field[len(parent)] == '[' && strings.HasPrefix(field, parent)
}
