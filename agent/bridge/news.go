package bridge

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/procura/procura/internal/mcpwire"
)

// The list of tools changes with the mandate, of which the server knows nothing.
// So the bridge adds its own notice to the streams that carry the server's.

const (
	methodAcknowledged = "notifications/subscriptions/acknowledged"
	methodListChanged  = "notifications/tools/list_changed"
	wantsToolChanges   = "toolsListChanged"
)

var (
	listChanged = []byte(`{"jsonrpc":"2.0","method":"` + methodListChanged + `"}`)
	jsonTrue    = []byte("true")
)

func promiseListChanges(result *mcpwire.Object) {
	capabilities := result.Open("capabilities")
	capabilities.Set("tools", withMember(capabilities.Get("tools"), "listChanged", jsonTrue))
}

// withMember takes anything but an object for an empty one.
func withMember(object []byte, name string, value []byte) []byte {
	o, err := mcpwire.ReadObject(object, nil, mcpwire.Lenient...)
	if err != nil {
		o = new(mcpwire.Object)
	}
	o.Set(name, value)
	return o.Bytes()
}

// standing returns a context that also ends with the bridge, and its cancel.
func (b *Bridge) standing(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.closed, cancel)
	return ctx, func() { stop(); cancel() }
}

// get answers the GET of a client whose revision has sessions.
func (b *Bridge) get(ctx context.Context, r *request) *reply {
	changed := b.holder.changed()
	ctx, cancel := b.standing(ctx)
	answer := b.relay(ctx, r, nil)
	version := r.header.Get(mcpwire.HeaderVersion)
	if answer.status == http.StatusMethodNotAllowed && version != "" && version < mcpwire.StatelessRevision && r.header.Get(mcpwire.HeaderLastEvent) == "" {
		answer = &reply{status: http.StatusOK, streams: true, events: func(func(mcpwire.Event) bool) { <-ctx.Done() }}
	}
	if !answer.streams {
		cancel()
		return answer
	}
	answer.events = b.withNews(answer.events, cancel, changed, listChanged, true)
	return answer
}

// listen answers subscriptions/listen, even if the server has nothing to tell.
func (b *Bridge) listen(ctx context.Context, r *request) *reply {
	changed, wanted := b.holder.changed(), r.Params.Child("notifications").Has(wantsToolChanges)
	notification := func(method, members string) []byte {
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{%s"_meta":{%q:%s}}}`, method, members, mcpwire.MetaSubscription, r.ID)
	}
	ctx, cancel := b.standing(ctx)
	answer := b.relay(ctx, r, nil)
	if wanted && answer.status == http.StatusNotFound && r.IsStateless() {
		answer = whole(http.StatusOK, notification(methodAcknowledged, `"notifications":{},`), nil)
		answer.streams = true
	}
	switch {
	case !answer.streams:
		cancel()
	case wanted:
		answer.events = b.withNews(subscribed(ctx, answer.events), cancel, changed, notification(methodListChanged, ""), false)
	default:
		answer.events = b.withNews(answer.events, cancel, nil, nil, false)
	}
	return answer
}

// subscribed adds tool changes to what the server acknowledges. If the server has
// nothing to tell, the stream outlives its own.
func subscribed(ctx context.Context, events iter.Seq[mcpwire.Event]) iter.Seq[mcpwire.Event] {
	return func(yield func(mcpwire.Event) bool) {
		ours := false
		for e := range events {
			switch m := mcpwire.ReadServerMessage(e.Data); {
			case m == nil:
			case m.Method == methodAcknowledged && m.Params != nil:
				agreed := m.Params.Open("notifications")
				ours = agreed.IsEmpty()
				agreed.Set(wantsToolChanges, jsonTrue)
				e.Data = m.Bytes()
			case m.Method == "" && ours:
				continue
			}
			if !yield(e) {
				return
			}
		}
		if ours {
			<-ctx.Done()
		}
	}
}

// withNews puts notice among the events whenever the mandate changes. Unless
// ready, the first message has to come before it. cancel must end the events.
func (b *Bridge) withNews(events iter.Seq[mcpwire.Event], cancel func(), changed <-chan struct{}, notice []byte, ready bool) iter.Seq[mcpwire.Event] {
	return func(yield func(mcpwire.Event) bool) {
		incoming, done := make(chan mcpwire.Event), make(chan struct{})
		defer cancel()
		defer close(done)
		go func() {
			defer close(incoming)
			for e := range events {
				select {
				case incoming <- e:
				case <-done:
					return
				}
			}
		}()
		for open := true; open; {
			var news <-chan struct{}
			if ready {
				news = changed
			}
			select {
			case e, ok := <-incoming:
				open, ready = ok && yield(e), ready || len(e.Data) > 0
			case <-news:
				changed = b.holder.changed()
				open = yield(mcpwire.Event{Data: notice})
			}
		}
	}
}
