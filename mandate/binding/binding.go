// Package binding says how an HTTP request or an MCP tool call maps to an
// invocation: where the chain travels, how the arguments are hashed, and how
// the amount, payee and account are read from the bytes that will be forwarded.
//
// [ReadHTTP] and [ReadTool] parse a call once. A [Mapping], compiled to a
// [Reader], then says what the call does. Whatever two common parsers could
// read differently is refused, since the guard would check one reading and the
// service act on the other.
//
// It does no I/O. Errors about a call are of type [*mandate.Refusal].
package binding

// The profile's HTTP headers.
const (
	HeaderChain      = "Plenipo-Chain"
	HeaderInvocation = "Plenipo-Invocation"
	HeaderOutcome    = "Plenipo-Outcome"
	HeaderReplay     = "Plenipo-Replay"
)

// HeaderDecision is Procura's own. It tells the caller the id under which its call
// is in the audit log and in the guard's own log. A refusal that is only counted has none.
const HeaderDecision = "Procura-Decision"

// The keys of MCP's _meta. All but MetaMapping start with MetaPrefix.
const (
	MetaPrefix        = "plenipo/"
	MetaAuthorization = MetaPrefix + "authorization"
	MetaOutcome       = MetaPrefix + "outcome"
	MetaReplay        = MetaPrefix + "replay"
	MetaDecision      = MetaPrefix + "decision"
	MetaBinding       = MetaPrefix + "binding"
	// MetaMapping holds a [Mapping] that MetaBinding cannot express.
	MetaMapping = "procura/binding"
)

// MaxBodyBytes is the profile's bound on a guarded request's body.
const MaxBodyBytes = 1 << 20
