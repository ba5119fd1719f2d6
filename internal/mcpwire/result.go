package mcpwire

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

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
	case CodeParse, CodeInvalidRequest, CodeTransport, CodeNoSession, CodeHeaderMismatch, CodeUnknownRevision:
		return true
	}
	return false
}
