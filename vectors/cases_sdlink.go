package vectors

import (
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

func sdDelegate(s *scene) {
	s.Extensions.DelegateSDJWT = &struct{}{}
	s.DelegateSDJWT()
}

func sdLink(change func(*forge.SDLink)) edit {
	return func(s *scene) { change(s.SDLinks[len(s.Links)-1]) }
}

func body(path string, value any) edit {
	return sdLink(func(l *forge.SDLink) { l.Body.Set(path, value) })
}

func wire(change func(string) string) edit {
	return sdLink(func(l *forge.SDLink) { l.EditLink = change })
}

func disclosureText(change func(string) string) edit {
	return sdLink(func(l *forge.SDLink) { l.EditDisclosure = change })
}

func appending(tail string) func(string) string { return func(s string) string { return s + tail } }

func nested(levels int) (value any) {
	value = 1
	for range levels {
		value = list{value}
	}
	return value
}

// after makes every case of an outcome start with the same edits.
func (o outcome) after(first ...edit) outcome {
	return func(id, description string, edits ...edit) testCase {
		return o(id, description, all(first...), all(edits...))
	}
}

func sdLinkCases() []testCase {
	ok, malformed := allowed.after(sdDelegate), deniedAt(1, "MALFORMED").after(sdDelegate)
	forged, orphan := deniedAt(1, "DELEGATION_SIGNATURE_INVALID").after(sdDelegate), deniedAt(1, "DELEGATION_PARENT_MISMATCH").after(sdDelegate)
	wider := deniedAt(1, "ATTENUATION_VIOLATION").after(sdDelegate)
	digest := object{"...": b64.Hash("other")}
	return []testCase{
		ok("sd-link", "One Delegate SD-JWT link."),
		ok("sd-mixed", "The two formats alternate.", delegate, sdDelegate, delegate),
		ok("sd-typ-alias", "The draft's other spelling, with a prefix and capitals.", link.header("typ", "application/KB-SD-JWT+KB")),
		ok("sd-no-alg", "_sd_alg may be left out.", link.claim("_sd_alg", omit)),
		ok("sd-iat-ahead", "iat is never compared with the clock.", link.claim("iat", now+day)),
		ok("sd-short-salt", "Any non-empty salt does.", sdLink(func(l *forge.SDLink) { l.Salt = "x" })),
		ok("sd-header-key", "A key in the header is ignored.", link.header("jwk", forge.JWK(forge.Key("stranger")))),
		ok("sd-depth-16", "A value lies 16 below the body.", leaf("agent.jwk.extra", nested(12))),

		malformed("sd-off", "The extension is off.", func(s *scene) { s.Extensions.DelegateSDJWT = nil }),
		malformed("sd-too-long", "The link is longer than 65536.", link.header("pad", strings.Repeat("x", 49200))),
		malformed("sd-no-last-tilde", "The link does not end in a tilde.", wire(func(l string) string { return l[:len(l)-1] })),
		malformed("sd-double-tilde", "The link ends in two.", wire(appending("~"))),
		malformed("sd-key-binding", "A KB-JWT follows.", wire(appending("e30.e30.e30"))),
		malformed("sd-two-disclosures", "A second disclosure follows.", wire(appending("e30~"))),

		forged("sd-wrong-signer", "The child signed, and put its key in the header.", link.signedBy("agent 1"), link.header("jwk", forge.JWK(forge.Key("agent 1")))),
		forged("sd-other-alg", "alg is ES384.", link.header("alg", "ES384")),
		forged("sd-payload-not-json", "The payload is not JSON.", link.payload(becomes("nonsense"))),
		forged("sd-crit", "The header has crit.", link.header("crit", list{"x"})),
		forged("sd-b64", "The header has b64.", link.header("b64", true)),
		forged("sd-final-typ", "typ is that of a link that cannot be delegated.", link.header("typ", "kb+sd-jwt")),
		forged("sd-resalted", "The disclosure has another salt than was signed.", wire(replacing("~WyJjMkZz", "~WyJjMkZ0"))),

		malformed("sd-aud", "The payload has aud.", link.claim("aud", forge.Audience)),
		malformed("sd-nonce", "The payload has nonce.", link.claim("nonce", "n")),
		malformed("sd-hash", "The payload has sd_hash.", link.claim("sd_hash", b64.Hash(""))),
		malformed("sd-no-iat", "iat is missing.", link.claim("iat", omit)),
		malformed("sd-fractional-iat", "iat is no integer.", link.claim("iat", 1.5)),
		malformed("sd-other-hash", "_sd_alg is sha-384.", link.claim("_sd_alg", "sha-384")),
		malformed("sd-decoy", "delegate_payload has a decoy.", link.payload(replacing(`[{`, `[{"...":"AAAA"},{`))),
		malformed("sd-digest-beside", "The digest's object has another member.", link.claim("delegate_payload", list{object{"...": digest["..."], "x": 1}})),
		malformed("sd-digest-alphabet", "The digest is not base64url.", link.claim("delegate_payload", list{object{"...": "a+b="}})),
		forged("sd-other-digest", "The digest is another disclosure's.", link.claim("delegate_payload", list{digest})),

		malformed("sd-not-canonical", "The disclosure has a space.", disclosureText(replacing(",", ", "))),
		malformed("sd-named-disclosure", "The disclosure has a name.", disclosureText(replacing(",", `,"name",`))),
		malformed("sd-empty-salt", "The salt is empty.", sdLink(func(l *forge.SDLink) { l.Salt = "" })),
		malformed("sd-nested-sd", "_sd is inside the JWK.", leaf("agent.jwk._sd", list{})),
		malformed("sd-nested-alg", "_sd_alg is inside the JWK.", leaf("agent.jwk._sd_alg", "sha-256")),
		malformed("sd-nested-digest", "An item's digest is inside the JWK.", leaf("agent.jwk.extra", list{digest})),
		malformed("sd-depth-17", "A value lies 17 below the body.", leaf("agent.jwk.extra", nested(13))),
		malformed("sd-body-member", "The body has an unknown member.", body("aud", forge.Audience)),
		malformed("sd-child-not-object", "The child is a string.", body("plenipo_mandate", "x")),
		malformed("sd-child-no-key", "The child has no agent.jwk.", leaf("agent", object{}), body("cnf.jwk", forge.JWK(forge.Key("agent 1")))),
		malformed("sd-no-cnf", "cnf is missing.", body("cnf", omit)),
		malformed("sd-cnf-kid", "cnf has more than jwk.", body("cnf.jwk", forge.JWK(forge.Key("agent 1"))), body("cnf.kid", "k")),
		malformed("sd-cnf-private", "cnf.jwk has d.", body("cnf.jwk", forge.JWK(forge.Key("agent 1"))), body("cnf.jwk.d", "AAAA")),
		malformed("sd-cnf-other", "cnf.jwk is not the child's key.", body("cnf.jwk", forge.JWK(forge.Key("stranger")))),
		malformed("sd-other-nbf", "The body's nbf is not the child's.", body("nbf", now)),
		malformed("sd-no-exp", "The body has no exp.", body("exp", omit)),

		orphan("sd-no-parent-id", "parent_id is missing.", body("parent_id", omit)),
		orphan("sd-other-parent-hash", "parent_hash is another mandate's.", body("parent_hash", b64.Hash("{}"))),
		deniedAt(1, "ATTENUATION_VIOLATION")("sd-repeats-principal", "The link repeats the root's principal.", forCompany, sdDelegate),
		malformed("sd-child-invalid", "The child has an unknown limit.", leaf("limits.daily", 1)),
		malformed("sd-child-over-90-days", "The child lasts too long.", leaf("exp", now+91*day)),
		deniedAt(1, "DELEGATION_NOT_ALLOWED")("sd-not-allowed", "The root allows no delegation.", root("delegation", omit), sdDelegate),
		wider("sd-wider", "The child's total is a cent higher.", leaf("limits.total", 300_01)),
		denied("INVOCATION_MANDATE_MISMATCH")("sd-reissued", "The call was signed while the link was a JWS.", sdDelegate, func(s *scene) {
			earlier := forge.New()
			earlier.Delegate()
			_, invocation := earlier.Build()
			s.Invocation.EditSigned = becomes(invocation)
		}),
		deniedAt(0, "TX_DATA_MISMATCH")("sd-delegate-root", "The draft's own transaction data is no root.", sdDelegate, envelope("type", "delegate")),
	}
}
