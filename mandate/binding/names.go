package binding

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// alike reports whether some common parser takes two names for the same.
// Go's and .NET's ignore case, Protocol Buffers' accept to_account for
// toAccount, and those in C stop at a NUL. In forms, frameworks also strip or
// rewrite brackets, dots and spaces.
func alike(a, b string, format Format) bool {
	for first := true; ; first = false {
		var x, y rune
		x, a = nextFolded(a, format, first)
		y, b = nextFolded(b, format, first)
		if x != y || x == 0 {
			return x == y
		}
	}
}

// nextFolded returns the next character that counts, or 0 at the end.
func nextFolded(s string, format Format, first bool) (rune, string) {
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		s = s[size:]
		switch r {
		case '_', '-':
			// "_id" beside "id" is common, and confuses nobody.
			if !first {
				continue
			}
		case '[', ']', '.', ' ':
			if format == Form {
				continue
			}
		}
		// Going both ways also folds the Kelvin sign, long s and Turkish i.
		return unicode.ToLower(unicode.ToUpper(r)), s
	}
	return 0, ""
}

// overlap reports whether some framework could let one form field replace,
// extend or merge with the other.
func overlap(a, b string) bool { return alike(a, b, Form) || extends(a, b) || extends(b, a) }

// extends reports whether field is something alike to parent, followed by [key] or .key.
func extends(field, parent string) bool {
	for first := true; ; first = false {
		var x, y rune
		if y, parent = nextFolded(parent, Form, first); y == 0 {
			rest := strings.TrimLeft(field, "] ")
			return !first && (strings.HasPrefix(rest, "[") || strings.HasPrefix(rest, "."))
		}
		if x, field = nextFolded(field, Form, first); x != y {
			return false
		}
	}
}

// lowerASCII and upperASCII leave other letters alone, so that none of them
// turns into a valid host or currency.
func lowerASCII(s string) string { return mapASCII(unicode.ToLower, s) }
func upperASCII(s string) string { return mapASCII(unicode.ToUpper, s) }

func mapASCII(change func(rune) rune, s string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return change(r)
		}
		return r
	}, s)
}
