package gateway

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/procura/procura/mandate/binding"
)

// A pattern is a route's method and path.
type pattern struct {
	method, path string
	// segments are decoded and in lower case. A parameter is "".
	segments []string
	params   []string
}

var (
	methodSyntax = regexp.MustCompile(`^[A-Z]+$`)
	paramSyntax  = regexp.MustCompile(`^\{([A-Za-z_][\w-]*)\}$`)
)

func parsePattern(match string) (pattern, error) {
	words := strings.Fields(match)
	if len(words) != 2 || !methodSyntax.MatchString(strings.ToUpper(words[0])) || !strings.HasPrefix(words[1], "/") {
		return pattern{}, errors.New(`must be a method and a path, such as "POST /accounts/{account}/payments"`)
	}
	p := pattern{method: strings.ToUpper(words[0]), path: words[1]}
	for _, segment := range splitPath(p.path) {
		if param := paramSyntax.FindStringSubmatch(segment); param != nil {
			if slices.Contains(p.params, param[1]) {
				return pattern{}, fmt.Errorf("the parameter %s appears twice", segment)
			}
			p.segments, p.params = append(p.segments, ""), append(p.params, param[1])
			continue
		}
		literal, err := url.PathUnescape(segment)
		if err != nil || literal == "" || segment[0] == ':' || strings.ContainsAny(segment, "{}*?") ||
			binding.CheckTarget("/"+url.PathEscape(literal)) != nil {
			return pattern{}, fmt.Errorf("%q is neither a plain path segment nor a parameter such as {account}; a route has no wildcard and no query", segment)
		}
		p.segments = append(p.segments, strings.ToLower(literal))
	}
	return p, nil
}

func (p pattern) String() string { return p.method + " " + p.path }

// splitPath ignores one trailing slash.
func splitPath(path string) []string {
	if path = strings.TrimSuffix(path, "/"); path == "" {
		return nil
	}
	return strings.Split(path[1:], "/")
}

// values returns the segments of a matching path that are parameters.
func (p pattern) values(segments []string) []string {
	values := segments[:0]
	for i, segment := range segments {
		if p.segments[i] == "" {
			values = append(values, segment)
		}
	}
	return values
}

// respell writes a matching path as the route does, with its parameters' values
// escaped in one way. Otherwise a caller could spell its way past a policy.
func (p pattern) respell(path string, values []string) string {
	spelled := make([]byte, 0, 128)
	for segment := range strings.SplitSeq(p.path[1:], "/") {
		if strings.HasPrefix(segment, "{") {
			segment, values = url.PathEscape(values[0]), values[1:]
		}
		spelled = append(append(spelled, '/'), segment...)
	}
	if string(spelled) == path {
		return path
	}
	return string(spelled)
}
