package mcp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object whose values are still the bytes that they came as,
// so that a chain or a large result is scanned once and never decoded. Its
// methods accept nil, which stands for an absent object.
type object struct {
	raw     []byte
	members []member
	edited  bool
}

type member struct {
	name, value []byte
	// opened is set if the value is an object that the shape names.
	opened *object
}

// A shape names the members whose own members are wanted.
type shape map[string]shape

// maxMembers keeps a message of tiny members from costing many times its size.
const maxMembers = 1000

var (
	errNotObject   = errors.New("not an object")
	errManyMembers = errors.New("too many members")

	// lenient suits a server's messages: a tool's text is not ours to judge.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

type scanner struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	data    []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// readObject keeps data. With an error, it returns the members before the fault.
func readObject(data []byte, wanted shape, options ...jsontext.Options) (*object, error) {
	s := scanners.Get().(*scanner)
	defer func() {
		s.data, s.input = nil, bytes.Buffer{}
		s.decoder.Reset(&s.input)
		scanners.Put(s)
	}()
	s.data, s.input = data, *bytes.NewBuffer(data)
	s.decoder.Reset(&s.input, options...)
	if s.decoder.PeekKind() != '{' {
		if err := s.decoder.SkipValue(); err != nil {
			return nil, err
		}
		return nil, errNotObject
	}
	o, err := s.object(wanted)
	if err != nil {
		return o, err
	}
	if _, err := s.decoder.ReadToken(); err != io.EOF {
		return o, errors.New("text follows the object")
	}
	return o, nil
}

func (s *scanner) object(wanted shape) (*object, error) {
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	start := s.decoder.InputOffset() - 1
	o := &object{members: make([]member, 0, 4)}
	for s.decoder.PeekKind() != '}' {
		if len(o.members) == maxMembers {
			return o, errManyMembers
		}
		name, err := s.value()
		if err != nil {
			return o, err
		}
		m := member{name: unquote(name)}
		if inner, ok := wanted[string(m.name)]; ok && s.decoder.PeekKind() == '{' {
			if m.opened, err = s.object(inner); err == nil {
				m.value = m.opened.raw
			}
		} else {
			m.value, err = s.value()
		}
		if err != nil {
			return o, err
		}
		o.members = append(o.members, m)
	}
	_, err := s.decoder.ReadToken()
	o.raw = s.data[start:s.decoder.InputOffset()]
	return o, err
}

func (s *scanner) value() ([]byte, error) {
	value, err := s.decoder.ReadValue()
	end := int(s.decoder.InputOffset())
	return s.data[end-len(value) : end : end], err
}

// unquote returns nil unless value is a string.
func unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return text
}

func quote(text string) []byte {
	value, _ := jsontext.AppendQuote(nil, text)
	return value
}

// find takes the last of repeated names, as clients do.
func (o *object) find(name string) member {
	if o != nil {
		for _, m := range slices.Backward(o.members) {
			if string(m.name) == name {
				return m
			}
		}
	}
	return member{}
}

// get returns a member's value as it came, or nil.
func (o *object) get(name string) []byte { return o.find(name).value }

// has takes null and false for absent.
func (o *object) has(name string) bool {
	value := o.get(name)
	return value != nil && value[0] != 'n' && value[0] != 'f'
}

func (o *object) text(name string) string { return string(unquote(o.get(name))) }

func (o *object) child(name string) *object { return o.find(name).opened }

func (o *object) isEmpty() bool { return o == nil || len(o.members) == 0 }

func (o *object) removeIf(unwanted func(name []byte) bool) {
	if o != nil {
		before := len(o.members)
		o.members = slices.DeleteFunc(o.members, func(m member) bool { return unwanted(m.name) })
		o.edited = o.edited || len(o.members) < before
	}
}

// remove ignores letter case, as some parsers do.
func (o *object) remove(name string) {
	o.removeIf(func(other []byte) bool { return bytes.EqualFold(other, []byte(name)) })
}

func (o *object) set(name string, value []byte) { o.put(member{name: []byte(name), value: value}) }

func (o *object) put(m member) {
	o.remove(string(m.name))
	o.members, o.edited = append(o.members, m), true
}

// open returns a child, which it adds if there is none.
func (o *object) open(name string) *object {
	if o.child(name) == nil {
		o.put(member{name: []byte(name), value: emptyObject, opened: &object{raw: emptyObject}})
	}
	return o.child(name)
}

var emptyObject = []byte("{}")

func (o *object) changed() bool {
	return o != nil && (o.edited || slices.ContainsFunc(o.members, func(m member) bool { return m.opened.changed() }))
}

// bytes returns the object's JSON, which is what came unless it was edited.
func (o *object) bytes() []byte {
	if !o.changed() {
		return o.raw
	}
	return o.append(make([]byte, 0, o.size()))
}

func (o *object) size() int {
	size := 2
	for _, m := range o.members {
		if size += len(m.name) + 4; m.opened.changed() {
			size += m.opened.size()
		} else {
			size += len(m.value)
		}
	}
	return size
}

func (o *object) append(out []byte) []byte {
	out = append(out, '{')
	for i, m := range o.members {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name)
		if out = append(out, ':'); m.opened.changed() {
			out = m.opened.append(out)
		} else {
			out = append(out, m.value...)
		}
	}
	return append(out, '}')
}

// oneLine blanks the line breaks in valid JSON, where they can only be spacing.
func oneLine(data []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(data, lineBreak) {
			data = bytes.ReplaceAll(data, lineBreak, []byte{' '})
		}
	}
	return data
}
