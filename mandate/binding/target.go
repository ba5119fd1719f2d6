package binding

import (
	"strconv"
	"strings"

	"github.com/procura/procura/mandate"
)

// CheckTarget refuses a request target (path and query, as sent) that a server
// or URL parser further on might rewrite. Targets are never normalised, so that
// the one signed, the one routed and the one forwarded are the same.
func CheckTarget(target string) error {
	if !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") {
		return mandate.MalformedTarget.Refuse("the path must start with exactly one slash")
	}
	path, query, _ := strings.Cut(target, "?")
	for i := range len(path) {
		if c := path[i]; !isPrintable(c) || strings.IndexByte("#\\\"<>`{}", c) >= 0 {
			return mandate.MalformedTarget.Refuse("the path may not hold a raw %+q", path[i:i+1])
		}
		if c, ok := escapeAt(path, i); ok && (c < 0x20 || c == 0x7f || c == '/' || c == '\\') {
			return mandate.MalformedTarget.Refuse("the path may not hold %s: no encoded slash, backslash or control character", path[i:i+3])
		}
	}
	for segment := range strings.SplitSeq(path, "/") {
		if isDotSegment(segment) {
			return mandate.MalformedTarget.Refuse("the path may not have a . or .. segment")
		}
	}
	for i := range len(query) {
		if c := query[i]; !isPrintable(c) || strings.IndexByte(`#"'<>`, c) >= 0 {
			return mandate.MalformedTarget.Refuse("percent-encode the %+q in the query", query[i:i+1])
		}
	}
	return nil
}

func isPrintable(c byte) bool { return c >= 0x21 && c <= 0x7e }

func isDotSegment(segment string) bool {
	// Servlet containers drop ";parameters" before they resolve dots.
	segment, _, _ = strings.Cut(segment, ";")
	if len(segment) > len("%2e%2e") {
		return false
	}
	decoded, _ := unescape(segment)
	return decoded == "." || decoded == ".."
}

// escapeAt returns the byte that a percent escape at s[i] stands for.
func escapeAt(s string, i int) (byte, bool) {
	if s[i] != '%' || i+3 > len(s) {
		return 0, false
	}
	c, err := strconv.ParseUint(s[i+1:i+3], 16, 8)
	return byte(c), err == nil
}
