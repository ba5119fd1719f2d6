package binding

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"weak"
)

// Parsing a text of tiny values takes a hundred times its size, and the tree keeps
// a third of that. It comes before any signature is checked, so all but small calls
// take turns at it; and a call may then wait long for its answer, so they let go of
// the tree.
const (
	smallCallBytes = 2 << 10
	largeCallBytes = 32 << 10
)

var (
	mediumTurns = make(chan struct{}, runtime.GOMAXPROCS(0))
	largeTurns  = make(chan struct{}, 2)
)

// A bulkyCall is parsed again if its tree was collected before it is needed.
type bulkyCall struct {
	turns chan struct{}
	parse func() (*Arguments, error)
	last  atomic.Pointer[weak.Pointer[Arguments]]
}

// readBulky returns arguments that hold a copy of text, and no tree.
func readBulky(size int, text []byte, parse func(text []byte) (*Arguments, error)) (*Arguments, error) {
	text = bytes.Clone(text)
	b := &bulkyCall{turns: mediumTurns, parse: func() (*Arguments, error) { return parse(text) }}
	if size >= largeCallBytes {
		b.turns = largeTurns
	}
	a, err := b.parseInTurn()
	if err != nil {
		return nil, err
	}
	return &Arguments{hash: a.hash, mediaType: a.mediaType, bulky: b}, nil
}

func (b *bulkyCall) parseInTurn() (*Arguments, error) {
	b.turns <- struct{}{}
	defer func() { <-b.turns }()
	a, err := b.parse()
	b.last.Store(new(weak.Make(a)))
	return a, err
}

// withTree returns the arguments in the form that values can be found in.
func (a *Arguments) withTree() (*Arguments, error) {
	if a.bulky == nil {
		return a, nil
	}
	if last := a.bulky.last.Load().Value(); last != nil {
		return last, nil
	}
	return a.bulky.parseInTurn()
}
