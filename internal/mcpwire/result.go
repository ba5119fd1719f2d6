package mcpwire

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"slices"
	"strconv"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

// Denial returns the result of a refused tool call, which a model can read.
func Denial(refusal *mandate.Refusal, hasOutputSchema bool) *Object {
	decision, _ := json.Marshal(binding.Decision{Decision: "DENY", Code: refusal.Code, Reason: refusal.Detail}, Lenient...)
	text := Quote("plenipo: DENY " + string(refusal.Code) + ": " + refusal.Detail)
	result := new(Object)
	result.Set("isError", []byte("true"))
	result.Set("content", slices.Concat([]byte(`[{"type":"text","text":`), text, []byte("}]")))
	result.Open("_meta").Set(binding.MetaDecision, decision)
	// The TypeScript client checks even an error's against the schema.
	if !hasOutputSchema {
		result.Open("structuredContent").Set("plenipo", decision)
	}
	return result
}

// Respond returns the response that answers the request m with a final result.
func (m *Message) Respond(result *Object) []byte {
	if m.IsStateless() {
		result.Set("resultType", []byte(`"complete"`))
	}
	return Response(m.ID, "result", result.Bytes())
}

// ErrorCode returns 0 unless m is an error.
func (m *Message) ErrorCode() int {
	code, _ := strconv.Atoi(string(m.Child("error").Get("code")))
	return code
}

// IsTransportError reports whether m is an error of the kind that a transport
// gives before a tool runs.
func (m *Message) IsTransportError() bool {
	switch m.ErrorCode() {
	case codeParse, codeInvalidRequest, codeTransport, codeNoSession, codeHeaderMismatch, CodeUnknownRevision:
		return true
	}
	return false
}

// Tools yields the entries in a page of tools/list, but none that cannot be read.
func Tools(result *Object, entry Shape) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		var listed []jsontext.Value
		_ = json.Unmarshal(result.Get("tools"), &listed, Lenient...)
		for _, raw := range listed {
			if o, err := ReadObject(raw, entry, Lenient...); err == nil && !yield(o) {
				return
			}
		}
	}
}

// SetList makes a member the array of these values.
func (o *Object) SetList(name string, values [][]byte) {
	o.Set(name, slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]")))
}
