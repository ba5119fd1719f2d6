package binding

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/procura/procura/internal/jsontree"
)

var byteOrderMark = []byte("\ufeff")

// A Response is the parsed body of a service's answer.
type Response struct{ body document }

// ReadResponse parses an answer as XML if it starts with "<", and otherwise as JSON.
func ReadResponse(body []byte) (*Response, error) {
	d := document{format: JSON, trusted: true}
	body = bytes.TrimLeft(bytes.TrimPrefix(body, byteOrderMark), xmlSpace)
	var err error
	if bytes.HasPrefix(body, []byte("<")) {
		d.format = XML
		d.root, _, err = parseXML(body)
	} else {
		d.root, err = jsontree.Parse(body)
	}
	if err != nil {
		return nil, err
	}
	return &Response{d}, nil
}

// Text returns the string, number or boolean at p, as written. Anything else
// there is not found. It is an error if p is ambiguous, as it is when it walks a
// list whose items differ.
func (r *Response) Text(p Pointer) (text string, found bool, err error) {
	nodes, err := r.body.find(nil, p)
	if err != nil {
		return "", false, err
	}
	for i, node := range nodes {
		itemText, itemFound := "", r.isText(node)
		if itemFound {
			itemText = r.body.trim(node.Text)
		}
		if i > 0 && (itemText != text || itemFound != found) {
			return "", false, fmt.Errorf("the items at %s differ", p)
		}
		text, found = itemText, itemFound
	}
	return text, found, nil
}

// isText also accepts other namespaces, as in a SOAP envelope.
func (r *Response) isText(node *jsontree.Node) bool {
	return isScalar(node) || r.body.format == XML && node.Is(foreign) && node.Text != ""
}

// trim drops the white space that XML allows around a number or code.
func (d *document) trim(text string) string {
	if d.format == XML {
		return strings.Trim(text, xmlSpace)
	}
	return text
}

func isScalar(node *jsontree.Node) bool {
	return node.Is(jsontree.String) || node.Is(jsontree.Number) || node.Is(jsontree.Bool)
}
