package binding

import (
	"cmp"
	"encoding/json/jsontext"
	"net/http"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

// Arguments are one call, parsed: what its invocation must hash, and what a
// [Reader] finds values in.
type Arguments struct {
	hash      string
	mediaType string
	// bulky, if set, stands for the fields below.
	bulky *bulkyCall

	hashed *jsontree.Node
	body   document
	// query has no root in a tool call.
	query      document
	cleanQuery bool
	// splitQuery is the query as read by servers that also end a pair at ";".
	splitQuery *jsontree.Node
}

// ReadHTTP parses a request whose target has passed [CheckTarget] and whose
// body, unless empty, must be in the given format.
func ReadHTTP(method, target string, header http.Header, body []byte, format Format) (*Arguments, error) {
	size := len(target) + len(body)
	if size < smallCallBytes {
		return parseHTTP(method, target, header, body, format)
	}
	media := http.Header{"Content-Type": header["Content-Type"], "Content-Encoding": header["Content-Encoding"]}.Clone()
	return readBulky(size, body, func(body []byte) (*Arguments, error) { return parseHTTP(method, target, media, body, format) })
}

func parseHTTP(method, target string, header http.Header, body []byte, format Format) (*Arguments, error) {
	method = strings.ToUpper(method)
	path, rawQuery, _ := strings.Cut(target, "?")
	members := []jsontree.Node{
		{Name: "body", Kind: jsontree.Null, Text: "null"},
		{Name: "media_type", Kind: jsontree.Null, Text: "null"},
		stringMember("method", method),
		stringMember("path", path),
		{},
	}
	a := &Arguments{body: document{format: cmp.Or(format, JSON)}, query: document{root: &members[4], format: Form}}
	members[4], a.cleanQuery = parsePairs(rawQuery)
	members[4].Name, a.splitQuery = "query", a.query.root
	if strings.Contains(rawQuery, ";") {
		split, _ := parsePairs(strings.ReplaceAll(rawQuery, ";", "&"))
		a.splitQuery = &split
	}

	if len(body) > 0 {
		if method == http.MethodGet || method == http.MethodHead {
			return nil, mandate.BodyNotAllowed.Refuse("a %s request may not have a body", method)
		}
		var err error
		if a.mediaType, err = mediaTypeOf(header, a.body.format); err != nil {
			return nil, err
		}
		if members[0], err = a.body.parse(body); err != nil {
			return nil, mandate.MalformedBody.Refuse("the body: %v", err)
		}
		members[0].Name, members[1] = "body", stringMember("media_type", a.mediaType)
	}
	return a.seal(&jsontree.Node{Kind: jsontree.Object, Children: members}, len(target)+len(body))
}

// ReadTool parses the arguments of an MCP tool call. Absent or null arguments
// count as {}.
func ReadTool(arguments []byte) (*Arguments, error) {
	if len(arguments) < smallCallBytes {
		return parseTool(arguments)
	}
	return readBulky(len(arguments), arguments, parseTool)
}

func parseTool(arguments []byte) (*Arguments, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	root, err := parseJSON(arguments)
	if err != nil {
		return nil, mandate.MalformedBody.Refuse("the arguments: %v", err)
	}
	if root.Kind != jsontree.Object {
		return nil, mandate.MalformedBody.Refuse("the arguments must be an object")
	}
	a := &Arguments{body: document{root: root, format: JSON}, cleanQuery: true}
	return a.seal(root, len(arguments))
}

func (a *Arguments) seal(hashed *jsontree.Node, size int) (*Arguments, error) {
	canonical, err := hashed.AppendCanonical(make([]byte, 0, size+128))
	if err != nil {
		return nil, mandate.MalformedBody.Refuse("the arguments have no canonical form").Because(err)
	}
	a.hashed, a.hash = hashed, b64.Hash(canonical)
	return a, nil
}

// Hash returns the args_hash that the call's invocation must carry.
func (a *Arguments) Hash() string { return a.hash }

// MediaType returns the Content-Type to forward, which is the one that was
// hashed. It is empty if there is no body.
func (a *Arguments) MediaType() string { return a.mediaType }

// Lookup returns, in the form of RFC 8785, the value at an RFC 6901 pointer
// into what was hashed: a tool's arguments, or a request's method, path, query,
// media_type and body. It returns nil if there is none. "*" is a plain name here.
func (a *Arguments) Lookup(pointer string) (jsontext.Value, error) {
	steps, err := splitPointer(pointer)
	if err != nil {
		return nil, mandate.RequestUnmapped.Refuse("%v", err)
	}
	if a, err = a.withTree(); err != nil {
		return nil, err
	}
	if err := a.checkShadow(steps); err != nil {
		return nil, err
	}
	hashed, node := document{format: JSON}, a.hashed
	for _, step := range steps {
		switch {
		case node == a.query.root && !a.cleanQuery:
			return nil, mandate.MalformedBody.Refuse("the query " + uncleanPairs)
		case node == a.query.root:
			node, err = a.query.field(step)
		default:
			node, err = hashed.child(node, step)
		}
		if node == nil || err != nil {
			return nil, err
		}
	}
	return node.Canonical()
}

// checkShadow refuses a copy in the query of a value in the body, and the other
// way round, since many frameworks merge the two.
func (a *Arguments) checkShadow(steps []string) error {
	if a.query.root == nil || len(steps) < 2 {
		return nil
	}
	other := a.query.root
	if steps[0] == "query" {
		other = a.body.root
	} else if !a.cleanQuery {
		return mandate.MalformedBody.Refuse("the query " + uncleanPairs)
	}
	if other.Is(jsontree.Object) {
		for _, field := range other.Children {
			if overlap(field.Name, steps[1]) {
				return mandate.MalformedBody.Refuse("%.64q could replace it, as the query and the body may be merged", field.Name)
			}
		}
	}
	return nil
}
