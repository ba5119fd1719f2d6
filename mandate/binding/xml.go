package binding

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/procura/procura/internal/jsontree"
)

// XML is held in the same tree as JSON. An element is an Object if it has
// elements inside, and otherwise a String. Its attributes come first among its
// children, named "@name". Names are local, because many parsers ignore
// namespaces; what lies outside the root's namespace is marked as foreign.
const (
	foreign       = jsontree.Array
	maxAttributes = 64
	xmlSpace      = " \t\r\n"
)

// encoding/xml misses an encoding that is declared with spaces around "=".
var utf8Declaration = regexp.MustCompile(`^version\s*=\s*["']1\.0["']` +
	`(\s+encoding\s*=\s*["'](?i:utf-8)["'])?(\s+standalone\s*=\s*["'](yes|no)["'])?\s*$`)

type xmlParser struct {
	decoder   *xml.Decoder
	namespace string
}

// parseXML returns an object whose one member is the root element.
func parseXML(data []byte) (root *jsontree.Node, namespace string, err error) {
	if !utf8.Valid(data) {
		return nil, "", errors.New("the XML is not UTF-8")
	}
	p := xmlParser{decoder: xml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, byteOrderMark)))}
	root = new(jsontree.Node)
	if err := p.content(root, 0); err != nil {
		return nil, "", err
	}
	if len(root.Children) != 1 {
		return nil, "", errors.New("the XML must have exactly one root element")
	}
	return root, p.namespace, nil
}

// content reads up to the end of parent.
func (p *xmlParser) content(parent *jsontree.Node, depth int) error {
	parent.Kind = jsontree.String
	pieces, hasText := 0, false
	for {
		atStart := p.decoder.InputOffset() == 0
		token, err := p.decoder.Token()
		if err != nil && !errors.Is(err, io.EOF) {
			line, _ := p.decoder.InputPos()
			return fmt.Errorf("not well-formed UTF-8 XML 1.0, at line %d", line)
		}
		switch token := token.(type) {
		case xml.StartElement:
			child, err := p.element(token, depth+1)
			if err != nil {
				return err
			}
			parent.Kind, parent.Text, parent.Children = jsontree.Object, "", append(parent.Children, child)
		case xml.CharData:
			pieces++
			hasText = hasText || len(bytes.Trim(token, xmlSpace)) > 0
			if parent.Kind == jsontree.String {
				parent.Text = string(token)
			}
		case xml.Comment:
			pieces++
		case xml.ProcInst:
			if !atStart || token.Target != "xml" || !utf8Declaration.Match(token.Inst) {
				return errors.New("the only processing instruction allowed is an opening declaration of XML 1.0 in UTF-8")
			}
		case xml.Directive:
			return errors.New("the XML may not have a DTD")
		default:
			switch {
			case hasText && depth == 0:
				return errors.New("there is text outside the root element")
			case hasText && parent.Kind == jsontree.Object:
				return fmt.Errorf("%.64q mixes text and elements", parent.Name)
			case hasText && pieces > 1:
				// Some parsers join the pieces, and some return only the first.
				return fmt.Errorf("a comment or CDATA section splits the text of %.64q", parent.Name)
			}
			return nil
		}
	}
}

func (p *xmlParser) element(start xml.StartElement, depth int) (jsontree.Node, error) {
	node := jsontree.Node{Name: start.Name.Local}
	switch {
	case depth > jsontree.MaxDepth:
		return node, jsontree.ErrDepth
	case depth == 1:
		p.namespace = start.Name.Space
	}
	if len(start.Attr) > maxAttributes {
		return node, fmt.Errorf("%.64q has more than %d attributes", node.Name, maxAttributes)
	}
	for i, attr := range start.Attr {
		if slices.ContainsFunc(start.Attr[:i], func(other xml.Attr) bool { return other.Name == attr.Name }) {
			return node, fmt.Errorf("%.64q repeats the attribute %.64q", node.Name, attr.Name.Local)
		}
		child := stringMember("@"+attr.Name.Local, attr.Value)
		if attr.Name.Space != "" {
			child.Kind = foreign
		}
		node.Children = append(node.Children, child)
	}
	err := p.content(&node, depth)
	if start.Name.Space != p.namespace {
		node.Kind = foreign
	}
	return node, err
}

func isAttribute(name string) bool { return strings.HasPrefix(name, "@") }
