// Package jsontree reads JSON strictly into a tree that keeps member order and
// the exact text of numbers, for documents whose shape is not known in advance
// or whose faults must be named precisely.
package jsontree

import (
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"
)

// A Kind is a JSON type.
type Kind uint8

// The kinds. Absent is that of a nil *Node.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// A Node is a JSON value. Its methods accept nil, which stands for an absent
// member, so that look-ups can be chained.
type Node struct {
	Kind Kind
	// Name is the member's name, if the parent is an object.
	Name string
	// Text is a string's value, or a number, boolean or null as written.
	Text string
	// Children are an array's items or an object's members.
	Children []Node
}

// Is reports whether n is of the given kind.
func (n *Node) Is(kind Kind) bool {
	if n == nil {
		return kind == Absent
	}
	return n.Kind == kind
}

// Get returns an object's member, or nil. It takes time in proportion to the
// number of members.
func (n *Node) Get(name string) *Node {
	if n.Is(Object) {
		for i := range n.Children {
			if n.Children[i].Name == name {
				return &n.Children[i]
			}
		}
	}
	return nil
}

// Str returns a string's value.
func (n *Node) Str() (string, bool) {
	if !n.Is(String) {
		return "", false
	}
	return n.Text, true
}

// Equals reports whether n is the string s.
func (n *Node) Equals(s string) bool { return n.Is(String) && n.Text == s }

// Float returns a number as the nearest double.
func (n *Node) Float() (float64, bool) {
	if !n.Is(Number) {
		return 0, false
	}
	f, err := strconv.ParseFloat(n.Text, 64)
	return f, err == nil
}

// Int returns a number that is whole when read as a double, as JavaScript
// reads it: 1.0 and 1e3 are integers. Magnitudes stop at 2^62, so that sums and
// differences of two cannot overflow unnoticed.
func (n *Node) Int() (int64, bool) {
	f, ok := n.Float()
	if !ok || f != math.Trunc(f) {
		return 0, false
	}
	const bound = 1<<62 - 1024
	return int64(min(max(f, -bound), bound)), true
}

// Unknown returns the name of an object's first member that is not in known.
func (n *Node) Unknown(known ...string) (string, bool) {
	if n.Is(Object) {
		for i := range n.Children {
			if !slices.Contains(known, n.Children[i].Name) {
				return n.Children[i].Name, true
			}
		}
	}
	return "", false
}

// Append writes n as compact JSON after dst.
func (n *Node) Append(dst []byte) []byte {
	switch n.Kind {
	case String:
		return appendString(dst, n.Text)
	case Array:
		return append(n.appendChildren(append(dst, '[')), ']')
	case Object:
		return append(n.appendChildren(append(dst, '{')), '}')
	default:
		return append(dst, n.Text...)
	}
}

func (n *Node) appendChildren(dst []byte) []byte {
	for i := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Object {
			dst = append(appendString(dst, n.Children[i].Name), ':')
		}
		dst = n.Children[i].Append(dst)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	// The only error is invalid UTF-8, which is written as U+FFFD.
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}
