package storetest

import (
	"errors"
	"testing"

	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
)

func TestFaulty(t *testing.T) {
	inner, err := embedded.InMemory(embedded.Options{})
	faulty := &Faulty{Store: inner}
	s := &suite{T: t, Store: faulty}
	s.must(err)
	defer s.Close()

	faulty.FailNext(Lost, Unacknowledged)
	faulty.FailWhen(func(store.Tx) Fault { return Delayed })
	for _, want := range []string{"", "1", "1"} {
		if _, err := s.Apply(ctx, s.tx(nil, writes{store.Add("n", 1, store.Never)})); !errors.Is(err, ErrInjected) {
			t.Fatal(err)
		}
		s.holds("n", want)
	}
	s.must(faulty.Deliver(ctx))
	faulty.FailWhen(nil)
	s.expect(nil, writes{store.Add("n", 1, store.Never)}, applied(3))
}
