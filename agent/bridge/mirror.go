package bridge

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/mcpwire"
)

// From revision 2026-07-28, HTTP repeats parts of a message in headers. A client
// on stdio cannot, so the bridge does.

// unmirrored returns the headers that another request of the same client needs.
func unmirrored(header http.Header) http.Header {
	header = header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name == mcpwire.HeaderMethod || name == mcpwire.HeaderName || strings.HasPrefix(name, mcpwire.HeaderParam)
	})
	return header
}

// A mirroredArgument is one that its schema marks with x-mcp-header.
type mirroredArgument struct {
	path   []string
	header string
}

type schemaNode struct {
	Header     string                `json:"x-mcp-header"`
	Properties map[string]schemaNode `json:"properties"`
}

func mirroredArguments(schema []byte) (found []mirroredArgument) {
	var walk func(path []string, node schemaNode)
	walk = func(path []string, node schemaNode) {
		if node.Header != "" && len(path) > 0 {
			found = append(found, mirroredArgument{slices.Clone(path), mcpwire.HeaderParam + node.Header})
		}
		for name, child := range node.Properties {
			walk(append(path, name), child)
		}
	}
	var root schemaNode
	// A schema may be true or false anywhere, and then marks nothing.
	_ = json.Unmarshal(schema, &root, jsonv1.ReportErrorsWithLegacySemantics(true))
	walk(nil, root)
	return found
}

func (r *request) mirrorArguments(t *tool) {
	for _, argument := range t.mirrored {
		value := r.Params.Get("arguments")
		for _, name := range argument.path {
			parent, _ := mcpwire.ReadObject(value, nil)
			value = parent.Get(name)
		}
		if text := mcpwire.Unquote(value); text != nil {
			r.header.Set(argument.header, mcpwire.HeaderValue(string(text)))
		} else if number, err := strconv.ParseFloat(string(value), 64); err == nil {
			r.header.Set(argument.header, strconv.FormatFloat(number, 'f', -1, 64))
		} else if string(value) == "true" || string(value) == "false" {
			r.header.Set(argument.header, string(value))
		}
	}
}
