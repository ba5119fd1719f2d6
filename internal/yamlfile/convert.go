package yamlfile

import (
	"encoding/json/jsontext"
	"fmt"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/procura/procura/internal/jsontree"
)

// A converter turns YAML into JSON, with aliases, merges and variables expanded.
type converter struct {
	file *File
	// room is how much more may be produced; aliases can multiply a small file.
	room int
}

func (f *File) toJSON() ([]byte, error) {
	c := converter{file: f, room: 8 * MaxBytes}
	root, err := c.value(f.root, 0)
	if err != nil {
		return nil, err
	}
	return root.Append(nil), nil
}

func (c *converter) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", c.file.name, node.Line, fmt.Sprintf(format, args...))
}

func (c *converter) value(node *yaml.Node, depth int) (jsontree.Node, error) {
	node = resolve(node)
	if c.room -= 32 + len(node.Value); c.room < 0 {
		return jsontree.Node{}, c.errorf(node, "the file has too many values, counting each use of an alias")
	}
	if depth > jsontree.MaxDepth {
		return jsontree.Node{}, c.errorf(node, "this is nested more than %d deep", jsontree.MaxDepth)
	}
	switch node.Kind {
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := jsontree.Node{Kind: jsontree.Array, Children: make([]jsontree.Node, len(node.Content))}
		for i, item := range node.Content {
			var err error
			if list.Children[i], err = c.value(item, depth+1); err != nil {
				return list, err
			}
		}
		return list, nil
	}
	return c.scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int) (jsontree.Node, error) {
	object := jsontree.Node{Kind: jsontree.Object}
	lines := make(map[string]int)
	var merged []jsontree.Node
	for i := 0; i < len(node.Content); i += 2 {
		key := resolve(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return object, c.errorf(key, "a key must be plain text; put quotes around a value that has braces")
		}
		if line, repeated := lines[key.Value]; repeated {
			return object, c.errorf(key, "%q is already set on line %d; keep one of the two", key.Value, line)
		}
		lines[key.Value] = key.Line
		value, err := c.value(node.Content[i+1], depth+1)
		switch {
		case err != nil:
			return object, err
		case key.Tag != "!!merge":
			value.Name = key.Value
			object.Children = append(object.Children, value)
		case value.Kind != jsontree.Object:
			return object, c.errorf(key, "<< takes one alias of a mapping")
		default:
			merged = value.Children
		}
	}
	for _, value := range merged {
		if _, set := lines[value.Name]; !set {
			object.Children = append(object.Children, value)
		}
	}
	return object, nil
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

func (c *converter) scalar(node *yaml.Node) (jsontree.Node, error) {
	switch node.Tag {
	case "!!null":
		return jsontree.Node{Kind: jsontree.Null, Text: "null"}, nil
	case "!!bool":
		if text := strings.ToLower(node.Value); text == "true" || text == "false" {
			return jsontree.Node{Kind: jsontree.Bool, Text: text}, nil
		}
	}
	// Expanding after parsing keeps a variable's text from ever being YAML.
	text := node.Value
	var err error
	if strings.Contains(text, "${") {
		text = variable.ReplaceAllStringFunc(text, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value := os.Getenv(name)
			if value == "" {
				err = c.errorf(node, "the environment variable %s is not set", name)
			}
			return value
		})
	}
	// What JSON would not spell the same way, such as 007, stays text.
	if raw := jsontext.Value(text); node.Style == 0 && raw.Kind() == '0' && raw.IsValid() && strings.TrimSpace(text) == text {
		return jsontree.Node{Kind: jsontree.Number, Text: text}, err
	}
	return jsontree.Node{Kind: jsontree.String, Text: text}, err
}
