package binding

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/jsontree"
)

// each is the step that walks a list.
const each = "*"

// A Pointer is a JSON pointer (RFC 6901) in which the step "*" walks a list.
// In XML it starts at the root element, "@name" is an attribute, and "*" follows
// the name of an element that may repeat.
type Pointer struct {
	text  string
	steps []string
}

// ParsePointer reads a pointer such as /payments/*/amount.
func ParsePointer(text string) (Pointer, error) {
	steps, err := splitPointer(text)
	return Pointer{text, steps}, err
}

// String returns the pointer as it was written.
func (p Pointer) String() string { return p.text }

func (p Pointer) walksList() bool { return slices.Contains(p.steps, each) }

func splitPointer(text string) ([]string, error) {
	if !jsontext.Pointer(text).IsValid() {
		return nil, fmt.Errorf("%.64q is not a JSON pointer: start with a slash, as in /creditor/iban, and write ~ as ~0", text)
	}
	return slices.Collect(jsontext.Pointer(text).Tokens()), nil
}

// stepTo returns the pointer from parent to its i-th child.
func stepTo(parent *jsontree.Node, i int) string {
	if parent.Kind == jsontree.Array {
		return "/" + strconv.Itoa(i)
	}
	return string(jsontext.Pointer("").AppendToken(parent.Children[i].Name))
}

// A source is where a mapping finds a value.
type source struct {
	Pointer
	in place
	// param is the position of a path parameter.
	param int
}

type place uint8

const (
	nowhere place = iota
	inBody
	inPath
	inQuery
	// inMapping is a fixed text, which is the source's one step.
	inMapping
)

func parseSource(text string, format Format, pathParams []string) (source, error) {
	if name, ok := strings.CutPrefix(text, "path:"); ok {
		param := slices.Index(pathParams, name)
		if param < 0 {
			return source{}, fmt.Errorf("the route's path has no {%s}; it has %q", name, pathParams)
		}
		return source{Pointer{text: text}, inPath, param}, nil
	}
	if name, ok := strings.CutPrefix(text, "query:"); ok && name != "" {
		return source{Pointer: Pointer{text, []string{name}}, in: inQuery}, nil
	}
	if !strings.HasPrefix(text, "/") {
		return source{}, fmt.Errorf("%q names no value: write a pointer such as /amount, or path:NAME or query:NAME", text)
	}
	pointer, err := parseBodyPointer(text, format)
	return source{Pointer: pointer, in: inBody}, err
}

func parseBodyPointer(text string, format Format) (Pointer, error) {
	pointer, err := ParsePointer(text)
	switch {
	case err != nil:
		return pointer, err
	case text == "":
		return pointer, errors.New("write a pointer such as /amount")
	case format == Form && (len(pointer.steps) > 1 || pointer.walksList() || !isFormName(pointer.steps[0])):
		return pointer, fmt.Errorf("%q is no form field: write /name or /name[key]", text)
	case format == XML && (pointer.steps[0] == each || strings.Contains(text+"/", "/*/*/")):
		return pointer, fmt.Errorf("in %q, put * after the name of the element that repeats", text)
	}
	return pointer, nil
}
