package jsontree

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 64

// The faults that Parse finds. Their words are ours, and fit to show a caller.
var (
	ErrSyntax    = errors.New("not valid UTF-8 JSON")
	ErrDuplicate = errors.New("a member name is repeated")
	ErrDepth     = fmt.Errorf("nested more than %d deep", MaxDepth)
	ErrRange     = errors.New("a number is too large for a double")
)

// maxExtreme bounds the numbers that take strconv a thousand times as long as others.
const maxExtreme = 16

var errExtreme = fmt.Errorf("more than %d numbers are nearer to zero than 2.3e-308, or have 20 digits and an exponent", maxExtreme)

func isExtreme(text string, value float64) bool {
	mantissa := strings.IndexAny(text, "eE")
	// Zero is quick to read, and decimal types often give it an exponent: 0E-8.
	if mantissa < 0 || strings.Trim(text[:mantissa], "-0.") == "" {
		return false
	}
	return mantissa >= 20 || math.Abs(value) < 0x1p-1022
}

// Parse reads exactly one JSON value. It refuses invalid UTF-8, lone
// surrogates, repeated member names and numbers that overflow a double, so
// whatever it accepts has a canonical form.
func Parse(data []byte) (*Node, error) {
	p := parsers.Get().(*parser)
	defer p.release()
	p.source, p.input = string(data), *bytes.NewBuffer(data)
	p.decoder.Reset(&p.input)
	p.extreme = 0

	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: text follows the value", ErrSyntax)
	}
	return &root, nil
}

// Canonicalize returns the RFC 8785 form of one JSON value.
func Canonicalize(data []byte) ([]byte, error) {
	root, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return root.Canonical()
}

type parser struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	// source lets names and values share one allocation.
	source string
	// open holds the children of unfinished containers, so that each container
	// allocates once, at its final size.
	open    []Node
	extreme int
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	if cap(p.open) > 1024 {
		return
	}
	clear(p.open)
	p.source, p.input, p.open = "", bytes.Buffer{}, p.open[:0]
	p.decoder.Reset(&p.input)
	parsers.Put(p)
}

func (p *parser) value(depth int) (Node, error) {
	switch p.decoder.PeekKind() {
	case '{':
		return p.container(Object, '}', depth+1)
	case '[':
		return p.container(Array, ']', depth+1)
	}
	return p.scalar()
}

func (p *parser) scalar() (Node, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return Node{}, p.fault(err)
	}
	end := int(p.decoder.InputOffset())
	text := p.source[end-len(raw) : end]
	switch text[0] {
	case '"':
		if strings.IndexByte(text, '\\') < 0 {
			return Node{Kind: String, Text: text[1 : len(text)-1]}, nil
		}
		unquoted, err := jsontext.AppendUnquote(nil, text)
		if err != nil {
			return Node{}, p.fault(err)
		}
		return Node{Kind: String, Text: string(unquoted)}, nil
	case 'n':
		return Node{Kind: Null, Text: text}, nil
	case 't', 'f':
		return Node{Kind: Bool, Text: text}, nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Node{}, ErrRange
	}
	if isExtreme(text, f) {
		if p.extreme++; p.extreme > maxExtreme {
			return Node{}, errExtreme
		}
	}
	return Node{Kind: Number, Text: text}, nil
}

func (p *parser) container(kind Kind, closer jsontext.Kind, depth int) (Node, error) {
	if depth > MaxDepth {
		return Node{}, ErrDepth
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return Node{}, p.fault(err)
	}
	first := len(p.open)
	for p.decoder.PeekKind() != closer {
		var name Node
		var err error
		if kind == Object {
			if name, err = p.scalar(); err != nil {
				return Node{}, err
			}
		}
		child, err := p.value(depth)
		if err != nil {
			return Node{}, err
		}
		child.Name = name.Text
		p.open = append(p.open, child)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return Node{}, p.fault(err)
	}
	children := slices.Clone(p.open[first:])
	clear(p.open[first:])
	p.open = p.open[:first]
	return Node{Kind: kind, Children: children}, nil
}

func (p *parser) fault(err error) error {
	syntactic, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return ErrSyntax
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("%w: %.64q", ErrDuplicate, string(syntactic.JSONPointer))
	}
	return fmt.Errorf("%w at byte %d", ErrSyntax, syntactic.ByteOffset)
}
