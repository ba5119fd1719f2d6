package binding

import (
	"strconv"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

// A document is a parsed body or query.
type document struct {
	// root is nil if the body is empty.
	root      *jsontree.Node
	format    Format
	namespace string
	// trusted is set for the service's own answers, where we are the only
	// parser and so names that are merely alike do no harm.
	trusted bool
}

// parse fills d, and returns the body as it is hashed.
func (d *document) parse(body []byte) (hashed jsontree.Node, err error) {
	switch d.format {
	case Form:
		hashed = stringMember("", string(body))
		d.root, err = parseForm(hashed.Text)
	case XML:
		hashed = stringMember("", string(body))
		d.root, d.namespace, err = parseXML(body)
	default:
		if d.root, err = parseJSON(body); err == nil {
			hashed = *d.root
		}
	}
	return hashed, err
}

// find appends to found what p points at, once for each item of the lists that
// it walks. What is absent or null is appended as nil, and so is an empty list,
// so that the results for two members of the same items stay in step.
func (d *document) find(found []*jsontree.Node, p Pointer) ([]*jsontree.Node, error) {
	if d.format == Form {
		field, err := d.field(p.steps[0])
		return append(found, field), err
	}
	return d.walk(found, d.root, p.steps)
}

func (d *document) walk(found []*jsontree.Node, node *jsontree.Node, steps []string) (_ []*jsontree.Node, err error) {
	if node == nil || node.Kind == jsontree.Null {
		return append(found, nil), nil
	}
	if len(steps) == 0 {
		return append(found, node), nil
	}
	name, rest := steps[0], steps[1:]
	if name == each || d.format == XML && len(rest) > 0 && rest[0] == each {
		return d.walkList(found, node, steps)
	}
	if d.format == JSON && !d.trusted {
		if isScalar(node) {
			// Some parsers build the object from it, and would find what we did not.
			return nil, mandate.RequestUnmapped.Refuse("expected an object with %.64q, not a single value", name)
		}
		if name == "0" && len(rest) > 0 && node.Kind == jsontree.Array && len(node.Children) > 1 {
			// The other items would be acted on without having been read.
			return nil, mandate.RequestUnmapped.Refuse("the list %.64q may have only one item", node.Name)
		}
	}
	if node, err = d.child(node, name); err != nil {
		return nil, err
	}
	return d.walk(found, node, rest)
}

// walkList follows steps that start with "*" or, in XML, with a name and "*".
func (d *document) walkList(found []*jsontree.Node, node *jsontree.Node, steps []string) (_ []*jsontree.Node, err error) {
	name, rest := steps[0], steps[1:]
	if name != each {
		rest = rest[1:]
	} else if node.Kind != jsontree.Array {
		return nil, mandate.RequestUnmapped.Refuse("%.64q must be a list", node.Name)
	}
	before := len(found)
	for i := range node.Children {
		item, matches := &node.Children[i], true
		if name != each {
			matches, err = d.matches(item, name)
		}
		if matches {
			found, err = d.walk(found, item, rest)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(found) == before {
		found = append(found, nil)
	}
	return found, nil
}

// child returns the one member, element or item with the given name, or nil.
func (d *document) child(parent *jsontree.Node, name string) (child *jsontree.Node, err error) {
	if d.format == JSON && parent.Kind == jsontree.Array {
		i, err := strconv.Atoi(name)
		if err != nil && !d.trusted {
			// Lenient parsers unwrap a list of one, and would find what we did not.
			return nil, mandate.RequestUnmapped.Refuse("expected an object with %.64q, not a list", name)
		}
		if i < 0 || i >= len(parent.Children) || strconv.Itoa(i) != name {
			return nil, nil
		}
		return &parent.Children[i], nil
	}
	for i := range parent.Children {
		matches, err := d.matches(&parent.Children[i], name)
		switch {
		case err != nil:
			return nil, err
		case matches && child != nil:
			return nil, mandate.MalformedBody.Refuse("%.64q is repeated in %.64q", name, parent.Name)
		case matches:
			child = &parent.Children[i]
		}
	}
	return child, nil
}

func (d *document) matches(node *jsontree.Node, name string) (bool, error) {
	switch {
	case d.trusted:
		return node.Name == name, nil
	case node.Name == name && d.format == XML && node.Kind == foreign:
		return false, mandate.MalformedBody.Refuse("%.64q is in another namespace", name)
	case node.Name == name:
		return true, nil
	case alike(node.Name, name, d.format):
		return false, mistakable(node.Name, name)
	}
	return false, nil
}

// group stands for a form field that is there only as name[key].
var group = &jsontree.Node{Kind: jsontree.Object}

// field returns a form's or query's field, or nil.
func (d *document) field(name string) (found *jsontree.Node, err error) {
	if d.root == nil {
		return nil, nil
	}
	within := ""
	for i := range d.root.Children {
		switch field := &d.root.Children[i]; {
		case field.Name == name:
			found = field
		case isWithin(field.Name, name):
			within = field.Name
		case overlap(field.Name, name):
			return nil, mistakable(field.Name, name)
		}
	}
	switch {
	case within == "":
		return found, nil
	case found == nil:
		return group, nil
	}
	return nil, mistakable(within, name)
}

func mistakable(sent, read string) error {
	return mandate.MalformedBody.Refuse("%.64q could be taken for %.64q; remove it or spell it exactly", sent, read)
}
