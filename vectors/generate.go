package vectors

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/mandate"
)

//go:generate sh -c "go run ../cmd/procura vectors generate > core.json"
//go:generate sh -c "go run ../cmd/procura vectors generate --departures > departures.json"
//go:generate sh -c "go run ../cmd/procura vectors generate --extensions > extensions.json"

const howToRun = "Verify each vector at verifier.now with the trusted issuers below, fresh stores, no idempotency store, " +
	"no trust for mandates' status lists, no extension and no network. A refusal without expect.at has no depth. " +
	"Anyone can derive the keys: never trust them outside a test."

// revocableIssuer is trusted too, but its PIDs must have a status.
const revocableIssuer = "https://revocable.example"

// Core returns the vectors that any implementation of the profile should pass.
// They are the same, byte for byte, on every call.
func Core() *File {
	return generate(howToRun, slices.Concat(chainCases(), pidCases(), mandateCases(), delegationCases(),
		invocationCases(), scopeCases(), orderCases()))
}

// Departures returns the vectors on which Procura decides otherwise than Plenipo.
func Departures() *File {
	return generate("These decisions are Procura's own: Plenipo gives others. "+howToRun, departureCases())
}

// Extensions returns the vectors for the profile's extensions and for Procura's
// constraints. Each says under verifier.extensions which are on.
func Extensions() *File {
	return generate(strings.Replace(howToRun, "no extension", "only the extensions that it names", 1), slices.Concat(
		sdLinkCases(), eMandateCases(), eMandateShapeCases(), eMandateDisplayCases(), scaCases(), legalPersonCases(), constraintCases(), argumentCases()))
}

func generate(notes string, cases []testCase) *File {
	file := &File{Profile: profile, Notes: notes, Issuers: []Issuer{
		{Name: forge.Issuer, JWK: raw(forge.JWK(forge.Key("issuer"))), WithoutStatus: true},
		{Name: revocableIssuer, JWK: raw(forge.JWK(forge.Key("revocable issuer")))},
	}}
	for _, c := range cases {
		s := &scene{Draft: forge.New(), Audience: forge.Audience, Now: now}
		all(c.edits...)(s)
		chain, invocation := s.Build()
		if s.chainText != nil {
			chain = s.chainText
		}
		file.Vectors = append(file.Vectors, Vector{
			ID: c.id, Description: c.description, Chain: chain, Invocation: &invocation, Service: s.Service, Expect: c.expect,
		})
	}
	return file
}

// A testCase is a valid payment with a few edits. Its decision is written down
// from the profile, and never taken from a verifier.
type testCase struct {
	id, description string
	expect          Decision
	edits           []edit
}

// An outcome makes the cases that share one decision.
type outcome func(id, description string, edits ...edit) testCase

func expecting(decision Decision) outcome {
	return func(id, description string, edits ...edit) testCase {
		return testCase{id, description, decision, edits}
	}
}

var allowed = expecting(Decision{Verdict: Allow})

func denied(code mandate.Code) outcome { return expecting(Decision{Verdict: Deny, Code: code}) }

func deniedAt(depth int, code mandate.Code) outcome {
	return expecting(Decision{Verdict: Deny, Code: code, At: &depth})
}

type scene struct {
	*forge.Draft
	Service
	// chainText replaces the whole chain.
	chainText jsontext.Value
}

type (
	edit   func(*scene)
	object = forge.Object
	list   = []any
)

const now, day = forge.Now, forge.Day

var omit = forge.Omit

func all(edits ...edit) edit {
	return func(s *scene) {
		for _, edit := range edits {
			edit(s)
		}
	}
}

func root(path string, value any) edit     { return func(s *scene) { s.Mandates[0].Set(path, value) } }
func leaf(path string, value any) edit     { return func(s *scene) { s.Leaf().Set(path, value) } }
func envelope(path string, value any) edit { return func(s *scene) { s.Envelope.Set(path, value) } }
func inRoot(path string, value any) edit   { return func(s *scene) { s.Root.Set(path, value) } }
func inChain(path string, value any) edit  { return func(s *scene) { s.Chain.Set(path, value) } }

func delegate(s *scene) { s.Delegate() }

// child adds a delegation that differs from its parent in one member.
func child(path string, value any) edit { return all(delegate, leaf(path, value)) }

func envelopeText(old, replacement string) edit {
	return func(s *scene) { s.EditEnvelope = replacing(old, replacement) }
}

func replacing(old, replacement string) func(string) string {
	return func(text string) string { return strings.Replace(text, old, replacement, 1) }
}

func at(time int64) edit { return all(func(s *scene) { s.Now = time }, call.claim("iat", time)) }

func statesAction(action string) edit { return func(s *scene) { s.States.Action = action } }
func statesPayee(payee any) edit      { return func(s *scene) { s.States.Counterparty = raw(payee) } }
func statesAmount(amount any) edit    { return func(s *scene) { s.States.Amount = raw(amount) } }

func euro(cents int64) object { return object{"value": cents, "currency": "EUR"} }

func statusAt(uri string) object { return object{"status_list": object{"uri": uri, "idx": 7}} }

// A token picks one of a scene's signed parts.
type token func(*scene) *forge.Token

var (
	pid     token = func(s *scene) *forge.Token { return &s.PID }
	binding token = func(s *scene) *forge.Token { return &s.KeyBinding }
	link    token = func(s *scene) *forge.Token { return &s.Links[len(s.Links)-1] }
	call    token = func(s *scene) *forge.Token { return &s.Invocation }
)

func (t token) claim(path string, value any) edit {
	return func(s *scene) { t(s).Claims.Set(path, value) }
}

func (t token) header(name string, value any) edit {
	return func(s *scene) { t(s).Header.Set(name, value) }
}

func (t token) signedBy(name string) edit { return func(s *scene) { t(s).Key = forge.Key(name) } }

func (t token) payload(change func(string) string) edit {
	return func(s *scene) { t(s).EditPayload = change }
}

func (t token) signed(change func(string) string) edit {
	return func(s *scene) { t(s).EditSigned = change }
}

func (t token) unsigned() edit {
	return all(t.header("alg", "none"), t.signed(func(jws string) string { return jws[:strings.LastIndexByte(jws, '.')+1] }))
}

func becomes(text string) func(string) string { return func(string) string { return text } }

func raw(value any) jsontext.Value {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Every value is a literal in this package.
	}
	return text
}
