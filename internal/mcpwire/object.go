package mcpwire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"sync"
)

// An Object is a JSON object whose values are still the bytes that they came as,
// so that a chain or a large result is scanned once and never decoded. Its
// methods accept nil, which stands for an absent object.
type Object struct {
	Raw     []byte
	Members []member
	Edited  bool
}

type member struct {
	name, Value []byte
	// Opened is set if the value is an object that the shape names.
	Opened *Object
}

// A Shape names the members whose own members are wanted.
type Shape map[string]Shape

// maxMembers keeps a message of tiny members from costing many times its size.
const maxMembers = 1000

var (
	errNotObject   = errors.New("not an object")
	errManyMembers = errors.New("too many members")

	// Lenient suits a server's messages: a tool's text is not ours to judge.
	Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

type scanner struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	data    []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// ReadObject keeps data. With an error, it returns the members before the fault.
func ReadObject(data []byte, wanted Shape, options ...jsontext.Options) (*Object, error) {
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
	if _, err := s.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return o, errors.New("text follows the object")
	}
	return o, nil
}

func (s *scanner) object(wanted Shape) (*Object, error) {
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	start := s.decoder.InputOffset() - 1
	o := &Object{Members: make([]member, 0, 4)}
	for s.decoder.PeekKind() != '}' {
		if len(o.Members) == maxMembers {
			return o, errManyMembers
		}
		name, err := s.value()
		if err != nil {
			return o, err
		}
		m := member{name: Unquote(name)}
		if inner, ok := wanted[string(m.name)]; ok && s.decoder.PeekKind() == '{' {
			if m.Opened, err = s.object(inner); err == nil {
				m.Value = m.Opened.Raw
			}
		} else {
			m.Value, err = s.value()
		}
		if err != nil {
			return o, err
		}
		o.Members = append(o.Members, m)
	}
	_, err := s.decoder.ReadToken()
	o.Raw = s.data[start:s.decoder.InputOffset()]
	return o, err
}

func (s *scanner) value() ([]byte, error) {
	value, err := s.decoder.ReadValue()
	end := int(s.decoder.InputOffset())
	return s.data[end-len(value) : end : end], err
}

// Unquote returns nil unless value is a string.
func Unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return text
}

func Quote(text string) []byte {
	value, _ := jsontext.AppendQuote(nil, text)
	return value
}

// Find takes the last of repeated names, as clients do.
func (o *Object) Find(name string) member {
	if o != nil {
		for _, m := range slices.Backward(o.Members) {
			if string(m.name) == name {
				return m
			}
		}
	}
	return member{}
}

// Get returns a member's value as it came, or nil.
func (o *Object) Get(name string) []byte { return o.Find(name).Value }

// Has takes null and false for absent.
func (o *Object) Has(name string) bool {
	value := o.Get(name)
	return value != nil && value[0] != 'n' && value[0] != 'f'
}

func (o *Object) Text(name string) string { return string(Unquote(o.Get(name))) }

func (o *Object) Child(name string) *Object { return o.Find(name).Opened }

func (o *Object) IsEmpty() bool { return o == nil || len(o.Members) == 0 }

func (o *Object) RemoveIf(unwanted func(name []byte) bool) {
	if o != nil {
		before := len(o.Members)
		o.Members = slices.DeleteFunc(o.Members, func(m member) bool { return unwanted(m.name) })
		o.Edited = o.Edited || len(o.Members) < before
	}
}

// Remove ignores letter case, as some parsers do.
func (o *Object) Remove(name string) {
	o.RemoveIf(func(other []byte) bool { return bytes.EqualFold(other, []byte(name)) })
}

func (o *Object) Set(name string, value []byte) { o.put(member{name: []byte(name), Value: value}) }

func (o *Object) put(m member) {
	o.Remove(string(m.name))
	o.Members, o.Edited = append(o.Members, m), true
}

// Open returns a child, which it adds if there is none.
func (o *Object) Open(name string) *Object {
	if o.Child(name) == nil {
		o.put(member{name: []byte(name), Value: EmptyObject, Opened: &Object{Raw: EmptyObject}})
	}
	return o.Child(name)
}

var EmptyObject = []byte("{}")

func (o *Object) changed() bool {
	return o != nil && (o.Edited || slices.ContainsFunc(o.Members, func(m member) bool { return m.Opened.changed() }))
}

// Bytes returns the object's JSON, which is what came unless it was edited.
func (o *Object) Bytes() []byte {
	if !o.changed() {
		return o.Raw
	}
	return o.append(make([]byte, 0, o.Size()))
}

func (o *Object) Size() int {
	size := 2
	for _, m := range o.Members {
		if size += len(m.name) + 4; m.Opened.changed() {
			size += m.Opened.Size()
		} else {
			size += len(m.Value)
		}
	}
	return size
}

func (o *Object) append(out []byte) []byte {
	out = append(out, '{')
	for i, m := range o.Members {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name)
		if out = append(out, ':'); m.Opened.changed() {
			out = m.Opened.append(out)
		} else {
			out = append(out, m.Value...)
		}
	}
	return append(out, '}')
}

// OneLine blanks the line breaks in valid JSON, where they can only be spacing.
func OneLine(data []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(data, lineBreak) {
			data = bytes.ReplaceAll(data, lineBreak, []byte{' '})
		}
	}
	return data
}
