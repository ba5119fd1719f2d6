package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// A router finds the first route that matches, in a time that does not depend on
// how many there are. http.ServeMux prefers the most specific pattern, minds
// letter case and redirects, none of which the profile allows.
type router struct {
	root   branch
	routes []*route
}

type branch struct {
	// next is keyed by literal segment, and by "" for a parameter.
	next map[string]*branch
	// methods has the indexes of the routes that end here.
	methods map[string]int
}

func (r *router) add(route *route) error {
	// A parameter's "" can match only another parameter.
	if earlier := r.root.find(route.pattern.method, route.pattern.segments, true); earlier >= 0 {
		return setting("/match", fmt.Sprintf("this route can never match, because %q comes first and covers it; move it up or remove it", r.routes[earlier].name))
	}
	b := &r.root
	for _, segment := range route.pattern.segments {
		if b.next[segment] == nil {
			if b.next == nil {
				b.next = make(map[string]*branch)
			}
			b.next[segment] = new(branch)
		}
		b = b.next[segment]
	}
	if b.methods == nil {
		b.methods = make(map[string]int)
	}
	b.methods[route.pattern.method] = len(r.routes)
	if _, taken := b.methods[http.MethodHead]; route.pattern.method == http.MethodGet && !taken {
		b.methods[http.MethodHead] = len(r.routes)
	}
	r.routes = append(r.routes, route)
	return nil
}

// match returns the route for a raw path and its parameters' values, or nil.
func (r *router) match(method, path string) (*route, []string) {
	segments := splitPath(path)
	for i, segment := range segments {
		var err error
		if segments[i], err = url.PathUnescape(segment); err != nil {
			return nil, nil
		}
	}
	index := r.root.find(method, segments, false)
	if index < 0 || strings.Contains(path, ";") && r.hidesAnother(index, method, path) {
		return nil, nil
	}
	return r.routes[index], r.routes[index].pattern.values(segments)
}

// hidesAnother reports whether a path is another route's once its ";parameters"
// are dropped, as servlet containers do. /docs/secret;x is no /docs/{page} to them.
func (r *router) hidesAnother(index int, method, path string) bool {
	other, _ := r.match(method, pathParameters.ReplaceAllString(path, ""))
	return other != nil && other != r.routes[index]
}

var pathParameters = regexp.MustCompile(`;[^/]*`)

// find returns the lowest index of a matching route, or -1.
func (b *branch) find(method string, segments []string, isPattern bool) int {
	if b == nil {
		return -1
	}
	if len(segments) == 0 {
		if index, ok := b.methods[method]; ok {
			return index
		}
		return -1
	}
	if segments[0] == "" && !isPattern {
		return -1
	}
	asParam := b.next[""].find(method, segments[1:], isPattern)
	if segments[0] == "" {
		return asParam
	}
	asLiteral := b.next[strings.ToLower(segments[0])].find(method, segments[1:], isPattern)
	if asParam < 0 || asLiteral < 0 {
		return max(asParam, asLiteral)
	}
	return min(asParam, asLiteral)
}
