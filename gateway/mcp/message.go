package mcp

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/receipt"
)

const (
	// The bounds on a client's message, which is that of the SDKs' servers, and
	// on a server's.
	maxRequestBytes = 4 << 20
	maxAnswerBytes  = 64 << 20
	maxIDBytes      = 256

	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaSubscription = "io.modelcontextprotocol/subscriptionId"
	extensionTasks   = "io.modelcontextprotocol/tasks"

	// statelessRevision is the first without initialize and sessions.
	statelessRevision = "2026-07-28"

	methodCall       = "tools/call"
	methodList       = "tools/list"
	methodInitialize = "initialize"
	methodDiscover   = "server/discover"
	methodListen     = "subscriptions/listen"
	methodCancelled  = "notifications/cancelled"
	methodProgress   = "notifications/progress"
)

var (
	clientShape = shape{
		"params": {"_meta": {binding.MetaAuthorization: nil, metaCapabilities: {"extensions": nil}}, "notifications": nil},
		"result": {"_meta": nil},
	}
	byteOrderMark = []byte("\ufeff")
	serverShape   = shape{
		"params": {"_meta": nil},
		"result": {"_meta": nil, "capabilities": {"extensions": nil}, "task": nil},
		"error":  nil,
	}
)

// A message is one JSON-RPC request, notification or response.
type message struct {
	*object
	// id is nil in a notification, and method is empty in a response.
	id           []byte
	method       string
	params, meta *object
	// authorization has been taken out of meta, so that it cannot be forwarded.
	authorization *object
	wantsReceipt  bool
	// listedElsewhere says that its client may know more of the tools than we do.
	listedElsewhere bool
}

func newMessage(o *object) *message {
	params := o.child("params")
	return &message{object: o, id: o.get("id"), method: o.text("method"), params: params, meta: params.child("_meta")}
}

func (m *message) isRequest() bool { return m.method != "" && m.id != nil }

func (m *message) isStateless() bool { return m.meta.text(metaVersion) >= statelessRevision }

// readServerMessage returns nil for what is no JSON-RPC message.
func readServerMessage(data []byte) *message {
	o, err := readObject(bytes.TrimPrefix(data, byteOrderMark), serverShape, lenient...)
	if err != nil || o.get("method") == nil && o.get("result") == nil && o.get("error") == nil {
		return nil
	}
	return newMessage(o)
}

// readClientMessage refuses whatever a server could read otherwise than we do.
// With a fault, the message has only the id to answer with, if that is known.
func readClientMessage(data []byte) (*message, *fault) {
	o, err := readObject(data, clientShape)
	m := newMessage(o)
	f := syntaxFault(data, err)
	if f == nil {
		f = m.checkEnvelope()
	}
	if f != nil {
		if m.method == "" && err == nil || !isID(m.id) {
			m.id = nil
		}
		return &message{id: m.id}, f
	}
	m.authorization, m.wantsReceipt = m.meta.child(binding.MetaAuthorization), string(m.meta.get(receipt.MetaKey)) == "true"
	stripMeta(m.params)
	stripMeta(m.child("result"))
	return m, nil
}

func syntaxFault(data []byte, err error) *fault {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNotObject) && jsontext.Value(data).Kind() == '[':
		return invalid("batches are not supported; send each message in a request of its own")
	case errors.Is(err, errNotObject):
		return invalid("a message must be a JSON object")
	case errors.Is(err, errManyMembers):
		return invalid("the message, its params or their _meta has more than %d members", maxMembers)
	}
	syntactic, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return newFault(http.StatusBadRequest, codeParse, "the message is not one JSON value")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return invalid("the member %.100q is repeated", string(syntactic.JSONPointer))
	}
	return newFault(http.StatusBadRequest, codeParse, "the message is not valid UTF-8 JSON at byte %d", syntactic.ByteOffset)
}

func (m *message) checkEnvelope() *fault {
	for _, f := range []*fault{
		checkSpelling(m.object, "jsonrpc", "id", "method", "params", "result", "error"),
		checkSpelling(m.params, "name", "arguments", "_meta", "task", "inputResponses", "requestState", "notifications", "requestId"),
		checkSpelling(m.meta, binding.MetaAuthorization, metaVersion, metaCapabilities, "progressToken"),
	} {
		if f != nil {
			return f
		}
	}
	hasMethod, hasResult, hasError := m.get("method") != nil, m.get("result") != nil, m.get("error") != nil
	switch {
	case m.text("jsonrpc") != "2.0":
		return invalid(`"jsonrpc" must be "2.0"`)
	case hasMethod && (m.method == "" || hasResult || hasError):
		return invalid(`"method" must be a name, and excludes "result" and "error"`)
	case !hasMethod && (hasResult == hasError || m.id == nil):
		return invalid(`a message needs a "method", or an "id" with either "result" or "error"`)
	case m.id != nil && !isID(m.id):
		return invalid(`"id" must be a whole number of up to 18 digits, or a string of up to %d bytes`, maxIDBytes)
	case hasMethod && isAlias(m.id):
		return invalid("an id may not start with %q", aliasPrefix)
	case !isObjectOrNull(m.find("params")), !isObjectOrNull(m.params.find("_meta")):
		return invalid(`"params" and its "_meta" must be objects`)
	}
	return nil
}

func isObjectOrNull(m member) bool { return m.value == nil || m.opened != nil || m.value[0] == 'n' }

// checkSpelling refuses "Name", which a parser that ignores letter case takes
// for "name".
func checkSpelling(o *object, names ...string) *fault {
	if o == nil {
		return nil
	}
	for _, m := range o.members {
		for _, name := range names {
			if string(m.name) != name && bytes.EqualFold(m.name, []byte(name)) {
				return invalid("the member %q must be spelled %q", m.name, name)
			}
		}
	}
	return nil
}

// isID leaves out the numbers that a server would round into another's id.
func isID(id []byte) bool {
	if text := unquote(id); text != nil {
		return len(text) <= maxIDBytes
	}
	digits := bytes.TrimPrefix(id, []byte("-"))
	return len(digits) > 0 && len(digits) <= 18 && !bytes.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}

// idKey is equal for the ids that some server confuses: 1 and "1", and numbers
// that are the same double.
func idKey(id []byte) string {
	if text := unquote(id); text != nil {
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

// stripMeta removes what passes only between the guard and one side, and _meta
// itself if nothing else was in it.
func stripMeta(parent *object) {
	meta := parent.child("_meta")
	meta.removeIf(func(name []byte) bool {
		return string(name) == receipt.MetaKey || bytes.EqualFold(name[:min(len(name), len(binding.MetaPrefix))], []byte(binding.MetaPrefix))
	})
	if meta.changed() && meta.isEmpty() {
		parent.remove("_meta")
	}
}
