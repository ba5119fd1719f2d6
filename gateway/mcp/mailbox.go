package mcp

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/procura/procura/internal/mcpwire"
)

// maxWaitingBytes bounds what a mailbox holds for a slow client, beside a response.
const maxWaitingBytes = 4 << 20

// A mailbox keeps one slow client from holding up a child's other messages.
type mailbox struct {
	wake chan struct{}

	mu              sync.Mutex
	queue           [][]byte
	size            int
	answered, ended bool
}

func newMailbox() *mailbox { return &mailbox{wake: make(chan struct{}, 1)} }

// put drops the message if the mailbox is full.
func (b *mailbox) put(message []byte) {
	b.change(func() {
		if !b.ended && b.size < maxWaitingBytes {
			b.queue, b.size = append(b.queue, message), b.size+len(message)
		}
	})
}

// answer puts the last message, for which there is always room.
func (b *mailbox) answer(message []byte) {
	b.change(func() { b.queue, b.answered, b.ended = append(b.queue, message), true, true })
}

func (b *mailbox) end() { b.change(func() { b.ended = true }) }

func (b *mailbox) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *mailbox) take() (message []byte, ended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return nil, b.ended
	}
	message, b.queue[0] = b.queue[0], nil
	b.queue, b.size = b.queue[1:], b.size-len(message)
	return message, false
}

// isAnswered reports whether the response has been taken.
func (b *mailbox) isAnswered() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.answered && len(b.queue) == 0
}

// A delivery is a mailbox as a [stream].
type delivery struct {
	box *mailbox
	// first, unless nil, was taken to see whether a stream was needed.
	first []byte
	// silence is how long to wait for a message; 0 is any time.
	silence time.Duration
	closed  chan struct{}
	once    sync.Once
	done    func()
}

func newDelivery(box *mailbox, silence time.Duration, done func()) *delivery {
	return &delivery{box: box, silence: silence, closed: make(chan struct{}), done: done}
}

func (d *delivery) Close() {
	d.once.Do(func() {
		close(d.closed)
		d.done()
	})
}

func (d *delivery) Next(beforeWaiting func()) (mcpwire.Event, error) {
	if first := d.first; first != nil {
		d.first = nil
		return mcpwire.Event{Data: first}, nil
	}
	var expired <-chan time.Time
	for {
		message, ended := d.box.take()
		switch {
		case message != nil:
			return mcpwire.Event{Data: message}, nil
		case ended:
			return mcpwire.Event{}, io.EOF
		}
		if beforeWaiting(); expired == nil && d.silence != 0 {
			expired = time.After(d.silence)
		}
		select {
		case <-d.box.wake:
		case <-d.closed:
			return mcpwire.Event{}, io.ErrClosedPipe
		case <-expired:
			return mcpwire.Event{}, errors.New("the server was silent for longer than its timeout")
		}
	}
}
