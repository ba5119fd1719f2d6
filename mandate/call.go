package mandate

// A Call is what the service itself reads in a request. The invocation must
// say the same, or it is refused.
type Call struct {
	// Action and ArgsHash may be [Unchecked], but not empty.
	Action       string
	Counterparty Part[string]
	Amount       Part[Amount]
	// ArgsHash is the hash of the call's arguments; see package binding.
	ArgsHash string
}

// Unchecked is to a call's Action and ArgsHash what [Unstated] is to its parts.
const Unchecked = "(unchecked)"

func (c Call) isComplete() bool {
	return c.Action != "" && c.ArgsHash != "" && !c.Counterparty.IsZero() && !c.Amount.IsZero()
}

// A Part is a call's counterparty or amount: a value, none, or explicitly
// unstated. The zero Part is none of these and is refused, so that forgetting
// one never means trusting the agent.
type Part[T comparable] struct {
	value T
	kind  partKind
}

type partKind uint8

const (
	partValue partKind = iota + 1
	partNone
	partUnstated
)

// Stated says that the call has this value.
func Stated[T comparable](value T) Part[T] { return Part[T]{value: value, kind: partValue} }

// None says that the call has no such part: it moves no money, or pays nobody.
func None[T comparable]() Part[T] { return Part[T]{kind: partNone} }

// Unstated takes the agent's word for the part. It suits only a service that
// acts on the invocation's own values.
func Unstated[T comparable]() Part[T] { return Part[T]{kind: partUnstated} }

// Value returns the part's value, if one was stated.
func (p Part[T]) Value() (T, bool) { return p.value, p.kind == partValue }

// IsNone reports whether the service said that the call has no such part.
func (p Part[T]) IsNone() bool { return p.kind == partNone }

// IsZero reports whether the part was left out.
func (p Part[T]) IsZero() bool { return p.kind == 0 }

// agrees reports whether what the agent signed fits the service's statement.
func (p Part[T]) agrees(signed T, present bool) bool {
	switch p.kind {
	case partValue:
		return present && signed == p.value
	case partNone:
		return !present
	}
	return p.kind == partUnstated
}
