// Package yamlfile reads a YAML file into JSON-tagged types, strictly, and tells
// the line of any setting, so that every fault can be shown where it is.
package yamlfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/procura/procura/internal/textfile"
)

// MaxBytes bounds a file. Large payee directories belong in a CSV file.
const MaxBytes = 4 << 20

// A File is a parsed YAML document.
type File struct {
	name   string
	root   *yaml.Node
	digest string
}

// Read decodes the file at path into value.
func Read[T any](path string, value *T) (*File, error) {
	data, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Parse(path, data, value)
}

// Parse decodes data into value. Unknown and repeated keys are errors, and
// ${NAME} in a value is replaced by that environment variable.
func Parse[T any](name string, data []byte, value *T) (*File, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s holds no settings", name)
	} else if err != nil {
		return nil, syntaxError(name, data, err)
	}
	if err := decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("%s:%d: a second YAML document starts here; remove the --- before it", name, second.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(name, data, err)
	}

	f := &File{name: name, root: document.Content[0], digest: fmt.Sprintf("%x", sha256.Sum256(data))}
	text, err := f.toJSON()
	if err != nil {
		return nil, err
	}
	return f, decode(f, text, value)
}

func syntaxError(name string, data []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(message, "cannot start any token") || strings.Contains(message, "tab character") {
		message += "; indent with spaces, not tabs, and quote a value that starts with a sign"
	} else if strings.Contains(message, "did not find expected ','") {
		message += "; inside { } or [ ], put quotes around a value that has braces, such as \"${TOKEN}\""
	}
	if before, _, found := bytes.Cut(data, []byte("\u00a0")); found {
		message += fmt.Sprintf("; line %d has a no-break space, as text pasted from a page does: make it a plain one", 1+bytes.Count(before, []byte("\n")))
	}
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		return fmt.Errorf("%s:%s", name, rest)
	}
	return fmt.Errorf("%s: %s", name, message)
}

// Digest is the SHA-256 of the file's text, in hex.
func (f *File) Digest() string { return f.digest }

// Name is the path that the file was read from.
func (f *File) Name() string { return f.name }

// Dir is where the file's relative paths start.
func (f *File) Dir() string { return filepath.Dir(f.name) }

// Path returns a path that the file names, as seen from the working directory.
func (f *File) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Dir(), path)
}

// Errorf returns a fault in the setting at a JSON pointer. A setting that was
// left out is shown at the line of the one that should hold it.
func (f *File) Errorf(pointer, format string, args ...any) error {
	node, line := f.root, f.root.Line
	var setting strings.Builder
	for token := range jsontext.Pointer(pointer).Tokens() {
		index, err := strconv.Atoi(token)
		if node = resolve(node); node != nil && node.Kind == yaml.SequenceNode && err == nil && index < len(node.Content) {
			node = node.Content[index]
			line = node.Line
			fmt.Fprintf(&setting, "[%d]", index)
			continue
		}
		var key *yaml.Node
		if key, node = member(node, token); key != nil {
			line = key.Line
		}
		setting.WriteString("." + token)
	}
	where := fmt.Sprintf("%s:%d", f.name, line)
	if setting.Len() > 0 {
		where += ": " + strings.TrimPrefix(setting.String(), ".")
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// Lines returns the line of each setting under the mapping at pointer, by its
// pointer from there.
func (f *File) Lines(pointer string) map[string]int {
	node, lines := f.root, map[string]int{}
	for token := range jsontext.Pointer(pointer).Tokens() {
		_, node = member(resolve(node), token)
	}
	noteLines(lines, "", node)
	return lines
}

func noteLines(lines map[string]int, pointer jsontext.Pointer, node *yaml.Node) {
	if node = resolve(node); node == nil {
		return
	}
	for i, child := range node.Content {
		named, name := child, strconv.Itoa(i)
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			named, name = node.Content[i-1], node.Content[i-1].Value
		}
		below := pointer.AppendToken(name)
		lines[string(below)] = named.Line
		noteLines(lines, below, child)
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func member(node *yaml.Node, name string) (key, value *yaml.Node) {
	if node != nil && node.Kind == yaml.MappingNode {
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == name {
				return node.Content[i], node.Content[i+1]
			}
		}
	}
	return nil, nil
}
