package mcpwire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"strconv"

	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
)

const (
	// The bounds on a client's message, which is that of the SDKs' servers, and
	// on a server's.
	MaxRequestBytes = 4 << 20
	MaxAnswerBytes  = 64 << 20
	maxIDBytes      = 256

	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaTask         = "io.modelcontextprotocol/related-task"
	ExtensionTasks   = "io.modelcontextprotocol/tasks"

	// MetaOutcome is true in a call whose client wants to know if it did not run,
	// and then "not-executed" in the result.
	MetaOutcome = "procura/outcome"

	// StatelessRevision is the first without initialize and sessions.
	StatelessRevision = "2026-07-28"

	MethodCall       = "tools/call"
	MethodList       = "tools/list"
	MethodInitialize = "initialize"
	MethodDiscover   = "server/discover"
	MethodListen     = "subscriptions/listen"
	MethodCancelled  = "notifications/cancelled"
	MethodProgress   = "notifications/progress"
)

var (
	clientShape = Shape{
		"params": {"_meta": {binding.MetaAuthorization: nil, MetaTask: nil, MetaCapabilities: {"extensions": nil}}, "notifications": nil},
		"result": {"_meta": {MetaTask: nil}},
	}
	byteOrderMark = []byte("\ufeff")
	serverShape   = Shape{
		"params": {"_meta": {MetaTask: nil}, "notifications": nil},
		"result": {"_meta": {MetaTask: nil}, "capabilities": {"extensions": nil, "tasks": nil}, "task": nil},
		"error":  nil,
	}
)

// A Message is one JSON-RPC request, notification or response.
type Message struct {
	*Object
	// ID is nil in a notification, and Method is empty in a response.
	ID           []byte
	Method       string
	Params, Meta *Object
	// Authorization has been taken out of Meta, so that it cannot be forwarded.
	Authorization *Object
	// WantsReceipt and WantsOutcome are what its Meta asked of the guard.
	WantsReceipt, WantsOutcome bool
	// ListedElsewhere says that its client may know more of the tools than we do.
	ListedElsewhere bool
}

func newMessage(o *Object) *Message {
	params := o.Child("params")
	return &Message{Object: o, ID: o.Get("id"), Method: o.Text("method"), Params: params, Meta: params.Child("_meta")}
}

func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Answers reports whether m, which may be nil, is the response to id.
func (m *Message) Answers(id []byte) bool {
	return m != nil && m.Method == "" && m.ID != nil && id != nil && IDKey(m.ID) == IDKey(id)
}

func (m *Message) IsStateless() bool { return m.Meta.Text(MetaVersion) >= StatelessRevision }

// ReadServerMessage returns nil for what is no JSON-RPC message.
func ReadServerMessage(data []byte) *Message {
	o, err := ReadObject(bytes.TrimPrefix(data, byteOrderMark), serverShape, Lenient...)
	if err != nil || o.Get("method") == nil && o.Get("result") == nil && o.Get("error") == nil {
		return nil
	}
	return newMessage(o)
}

// ReadClientMessage refuses whatever a server could read otherwise than we do.
// With a fault, the message has only the id to answer with, if that is known.
func ReadClientMessage(data []byte) (*Message, *Fault) {
	o, err := ReadObject(data, clientShape)
	m := newMessage(o)
	f := syntaxFault(data, err)
	if f == nil {
		f = m.checkEnvelope()
	}
	if f != nil {
		if m.Method == "" && err == nil || !isID(m.ID) {
			m.ID = nil
		}
		return &Message{ID: m.ID}, f
	}
	m.Authorization, m.WantsReceipt = m.Meta.Child(binding.MetaAuthorization), string(m.Meta.Get(receipt.MetaKey)) == "true"
	m.WantsOutcome = string(m.Meta.Get(MetaOutcome)) == "true"
	StripMeta(m.Params)
	StripMeta(m.Child("result"))
	return m, nil
}

func syntaxFault(data []byte, err error) *Fault {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNotObject) && jsontext.Value(data).Kind() == '[':
		return Invalid("batches are not supported; send each message in a request of its own")
	case errors.Is(err, errNotObject):
		return Invalid("a message must be a JSON object")
	case errors.Is(err, errManyMembers):
		return Invalid("the message, its params or their _meta has more than %d members", maxMembers)
	}
	syntactic, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return NewFault(http.StatusBadRequest, codeParse, "the message is not one JSON value")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return Invalid("the member %.100q is repeated", string(syntactic.JSONPointer))
	}
	return NewFault(http.StatusBadRequest, codeParse, "the message is not valid UTF-8 JSON at byte %d", syntactic.ByteOffset)
}

func (m *Message) checkEnvelope() *Fault {
	for _, f := range []*Fault{
		checkSpelling(m.Object, "jsonrpc", "id", "method", "params", "result", "error"),
		checkSpelling(m.Params, "name", "arguments", "_meta", "task", "inputResponses", "requestState", "notifications", "requestId"),
		checkSpelling(m.Meta, binding.MetaAuthorization, MetaVersion, MetaCapabilities, "progressToken"),
	} {
		if f != nil {
			return f
		}
	}
	hasMethod, hasResult, hasError := m.Get("method") != nil, m.Get("result") != nil, m.Get("error") != nil
	switch {
	case m.Text("jsonrpc") != "2.0":
		return Invalid(`"jsonrpc" must be "2.0"`)
	case hasMethod && (m.Method == "" || hasResult || hasError):
		return Invalid(`"method" must be a name, and excludes "result" and "error"`)
	case !hasMethod && (hasResult == hasError || m.ID == nil):
		return Invalid(`a message needs a "method", or an "id" with either "result" or "error"`)
	case m.ID != nil && !isID(m.ID):
		return Invalid(`"id" must be a whole number of up to 18 digits, or a string of up to %d bytes`, maxIDBytes)
	case hasMethod && IsAlias(m.ID):
		return Invalid("an id may not start with %q", aliasPrefix)
	case !isObjectOrNull(m.Find("params")), !isObjectOrNull(m.Params.Find("_meta")):
		return Invalid(`"params" and its "_meta" must be objects`)
	}
	return nil
}

func isObjectOrNull(m member) bool { return m.Value == nil || m.Opened != nil || m.Value[0] == 'n' }

// checkSpelling refuses "Name", which a parser that ignores letter case takes
// for "name".
func checkSpelling(o *Object, names ...string) *Fault {
	if o == nil {
		return nil
	}
	for _, m := range o.Members {
		for _, name := range names {
			if string(m.name) != name && bytes.EqualFold(m.name, []byte(name)) {
				return Invalid("the member %q must be spelled %q", m.name, name)
			}
		}
	}
	return nil
}

// isID leaves out the numbers that a server would round into another's id.
func isID(id []byte) bool {
	if text := Unquote(id); text != nil {
		return len(text) <= maxIDBytes
	}
	digits := bytes.TrimPrefix(id, []byte("-"))
	return len(digits) > 0 && len(digits) <= 18 && !bytes.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}

// IDKey is equal for the ids that some server confuses: 1 and "1", and numbers
// that are the same double.
func IDKey(id []byte) string {
	if text := Unquote(id); text != nil {
		return string(text)
	}
	number, err := strconv.ParseFloat(string(id), 64)
	switch {
	case err != nil:
		return "\xff" // No client's id is invalid UTF-8.
	case number == 0:
		return "0"
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// StripMeta removes what passes only between the guard and one side, and _meta
// itself if nothing else was in it.
func StripMeta(parent *Object) {
	meta := parent.Child("_meta")
	meta.RemoveIf(func(name []byte) bool {
		return string(name) == receipt.MetaKey || string(name) == MetaOutcome ||
			bytes.EqualFold(name[:min(len(name), len(binding.MetaPrefix))], []byte(binding.MetaPrefix))
	})
	if meta.changed() && meta.IsEmpty() {
		parent.Remove("_meta")
	}
}
