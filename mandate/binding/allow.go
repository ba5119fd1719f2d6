package binding

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

// allowed is a tree of the fields that a body may have.
type allowed struct {
	everything bool
	children   map[string]*allowed
}

// readElements returns the names of the XML elements whose text a mapping reads.
func (c *compiler) readElements() (names []string) {
	for _, s := range c.values {
		if c.format != XML || s.in != inBody {
			continue
		}
		for _, step := range slices.Backward(s.steps) {
			if step != each && !isAttribute(step) {
				names = append(names, step)
				break
			}
		}
	}
	return names
}

// hidden returns the pointer of an element with one of the names, at any depth
// under node. Much XML code searches by name alone, and would take it for the one
// that was checked.
func hidden(node *jsontree.Node, names []string) (pointer string, found bool) {
	for i := range node.Children {
		child := &node.Children[i]
		if pointer, found = hidden(child, names); found || slices.ContainsFunc(names, func(name string) bool { return alike(child.Name, name, XML) }) {
			return string(jsontext.Pointer("").AppendToken(child.Name)) + pointer, true
		}
	}
	return "", false
}

func (c *compiler) fields(pointers []string) *allowed {
	if pointers == nil {
		return nil
	}
	root := new(allowed)
	for i, text := range pointers {
		pointer, err := parseBodyPointer(text, c.format)
		if err != nil {
			c.fail(fmt.Sprintf("/fields/%d", i), "%v", err)
		}
		root.add(pointer.steps, c.format)
	}
	for _, s := range c.values {
		if s.in == inBody {
			root.add(s.steps, c.format)
		}
	}
	return root
}

func (c *compiler) query(names []string) []string {
	if names == nil {
		return nil
	}
	names = slices.Clone(names)
	for _, s := range c.values {
		if s.in == inQuery {
			names = append(names, s.steps[0])
		}
	}
	return names
}

func (a *allowed) add(steps []string, format Format) {
	for _, step := range steps {
		if format == XML && isAttribute(step) {
			return
		}
		if format == XML && step == each {
			continue
		}
		if a.children[step] == nil {
			if a.children == nil {
				a.children = map[string]*allowed{}
			}
			a.children[step] = new(allowed)
		}
		a = a.children[step]
	}
	a.everything = true
}

// stranger returns the pointer of the first field under node that is not allowed.
func (a *allowed) stranger(node *jsontree.Node, format Format, readElements []string) (pointer string, found bool) {
	switch {
	case node == nil, a.everything && format != XML:
		return "", false
	case a.everything:
		return hidden(node, readElements)
	}
	for i := range node.Children {
		child := &node.Children[i]
		next := a.children[child.Name]
		switch {
		case format == XML && isAttribute(child.Name):
			continue
		case format == XML && child.Kind == foreign:
			next = nil
		case format == JSON && node.Kind == jsontree.Array:
			if next = a.children[each]; next == nil {
				next = a.children[strconv.Itoa(i)]
			}
		case format == JSON && child.Name == each:
			next = nil
		case format == Form && next == nil:
			next = a.group(child.Name)
		}
		if next == nil {
			return stepTo(node, i), true
		}
		if rest, found := next.stranger(child, format, readElements); found {
			return stepTo(node, i) + rest, true
		}
	}
	return "", false
}

// group returns the entry that a form field such as metadata[order] lies within.
func (a *allowed) group(field string) *allowed {
	if strings.Contains(field, "[") {
		for name, entry := range a.children {
			if isWithin(field, name) {
				return entry
			}
		}
	}
	return nil
}

func (r *Reader) checkAllowed(c *call) error {
	if r.fields != nil {
		if pointer, found := r.fields.stranger(c.body.root, r.format, r.readElements); found {
			return mandate.RequestUnmapped.Refuse("the field %.128q is not allowed here", pointer)
		}
	}
	if r.query != nil && c.query.root != nil {
		for _, parameter := range c.query.root.Children {
			if !slices.Contains(r.query, parameter.Name) {
				return mandate.RequestUnmapped.Refuse("the query parameter %.64q is not allowed here", parameter.Name)
			}
		}
	}
	return nil
}
