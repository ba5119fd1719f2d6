package vectors

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

func chainCases() []testCase {
	shapeless, malformed, unapproved := denied("MALFORMED"), deniedAt(0, "MALFORMED"), deniedAt(0, "TX_DATA_MISMATCH")
	return []testCase{
		allowed("chain-plain", "A payment inside a root mandate. Every other vector is this one with a change."),
		allowed("chain-unknown-member", "A verifier ignores other members of the chain.", inChain("note", "hello")),
		shapeless("chain-not-an-object", "The chain is a list.", func(s *scene) { s.chainText = raw(list{}) }),
		shapeless("chain-no-delegations", "The list of delegations is required even when it is empty.", inChain("delegations", omit)),
		shapeless("chain-delegations-not-a-list", "The delegations are an object.", inChain("delegations", object{})),
		shapeless("chain-six-delegations", "One delegation too many.", slices.Repeat([]edit{delegate}, 6)...),
		malformed("chain-data-not-a-string", "The transaction data is a number.", inRoot("transaction_data", 1)),
		malformed("chain-no-presentation", "The root has no presentation.", inRoot("presentation", omit)),
		malformed("chain-presentations-not-an-object", "root.presentations is a string.", inRoot("presentations", "x")),
		malformed("chain-unknown-presentation", "root.presentations has a key of no extension.", inRoot("presentations.other", "x")),
		malformed("chain-unneeded-presentation", "A plain mandate comes with an SCA presentation.", inRoot("presentations.sca", "x")),
		malformed("chain-mandate-twice", "root.mandate stands beside transaction data that holds the mandate.",
			func(s *scene) { s.Root["mandate"] = s.Mandates[0] }),

		malformed("data-empty", "The transaction data is empty.", func(s *scene) { s.EditEncoded = becomes("") }),
		malformed("data-padded", "The transaction data ends in base64 padding.",
			func(s *scene) { s.EditEncoded = func(data string) string { return data + "=" } }),
		malformed("data-not-json", "The transaction data is not JSON.", envelopeText("{", "")),
		malformed("data-not-canonical", "The transaction data has a space in it.", envelopeText(":", ": ")),
		malformed("data-number-not-canonical", "A limit is written 3e4.", envelopeText("30000", "3e4")),
		malformed("data-repeated-member", "A reader could take either of two totals.", envelopeText(`"total":`, `"total":1,"total":`)),
		deniedAt(0, "ROOT_POLICY")("data-emandate", "An e-mandate, while that extension is off.",
			envelope("type", "urn:eudi:sca:emandate:1"), envelope("mandate", omit), envelope("payload", object{}),
			func(s *scene) { s.Root["mandate"] = s.Mandates[0] }),
		unapproved("data-other-type", "The person approved something that is not a mandate.", envelope("type", "payment")),
		unapproved("data-no-mandate", "The transaction data holds no mandate.", envelope("mandate", omit)),
		allowed("data-other-credential-ids", "credential_ids is not examined.", envelope("credential_ids", list{"other"})),
		allowed("data-hash-algorithms", "The transaction data lists its hash algorithms, as OpenID4VP allows.",
			envelope("transaction_data_hashes_alg", list{"sha-256"})),
		malformed("data-bad-principal", "The root names a legal person without an EUID.", root("principal.type", "legal_person")),
	}
}

func pidCases() []testCase {
	malformed, invalid := deniedAt(0, "MALFORMED"), deniedAt(0, "ROOT_INVALID")
	untrusted, unapproved := deniedAt(0, "PID_ISSUER_UNTRUSTED"), deniedAt(0, "TX_DATA_MISMATCH")
	shown := func(items ...any) edit {
		return func(s *scene) { s.Shown = append(s.Shown, forge.Disclosure(items...)) }
	}
	withheld := func(items ...any) edit {
		return func(s *scene) { s.Withheld = append(s.Withheld, forge.Disclosure(items...)) }
	}
	// inner sends a disclosure whose digest is somewhere else than the top level.
	inner := func(disclosure string) edit {
		return func(s *scene) { s.Unsigned = append(s.Unsigned, disclosure) }
	}
	town, country, nestedExpiry := forge.Disclosure("locality", "Roma"), forge.Disclosure("IT"), forge.Disclosure("exp", now)
	revocable := all(pid.claim("iss", revocableIssuer), pid.signedBy("revocable issuer"))
	status := statusAt(revocableIssuer + "/status")

	return []testCase{
		malformed("pid-unreadable", "The presentation is no JWT.", inRoot("presentation", "nonsense~")),
		malformed("pid-no-issuer", "The PID has no iss.", pid.claim("iss", omit)),
		untrusted("pid-unknown-issuer", "The PID's issuer is not listed.", pid.claim("iss", "https://other.example")),
		invalid("pid-wrong-signer", "A stranger signed in a trusted issuer's name.", pid.signedBy("stranger")),
		invalid("pid-other-trusted-signer", "One trusted issuer signed in another's name.", pid.signedBy("revocable issuer")),
		invalid("pid-unsigned", "The PID's alg is none.", pid.unsigned()),
		invalid("pid-other-vct", "The credential is not a PID.", pid.claim("vct", "urn:example:library-card")),
		invalid("pid-no-expiry", "The PID has no exp.", pid.claim("exp", omit)),
		invalid("pid-no-holder-key", "The PID has no cnf.", pid.claim("cnf", omit)),
		invalid("pid-expired", "The PID expired 60 seconds ago, which is all of the skew.", pid.claim("exp", now-60)),
		invalid("pid-issued-ahead", "The PID's iat is 61 seconds ahead.", pid.claim("iat", now+61)),
		invalid("pid-starts-ahead", "The PID's nbf is 61 seconds ahead.", pid.claim("nbf", now+61)),
		allowed("pid-within-skew", "The PID's iat and nbf are 60 seconds ahead.", pid.claim("iat", now+60), pid.claim("nbf", now+60)),
		allowed("pid-older-typ", "The issuer's typ and kid are not examined.", pid.header("typ", "vc+sd-jwt"), pid.header("kid", "1")),
		invalid("pid-no-status", "The PID has no status, and only another issuer may leave it out.", revocable),
		invalid("pid-plain-http-status", "The PID's status list is not on https.", revocable,
			pid.claim("status", statusAt("http://revocable.example/status"))),
		deniedAt(0, "STATUS_UNTRUSTED")("pid-foreign-status", "The PID's status list is not on its issuer's origin, so it is never fetched.",
			revocable, pid.claim("status", statusAt("https://other.example/status"))),

		allowed("disclosure-none", "Every claim is withheld.", func(s *scene) { s.Shown, s.Withheld = nil, s.Shown }),
		allowed("disclosure-default-algorithm", "Without _sd_alg, digests are SHA-256.", pid.claim("_sd_alg", omit)),
		allowed("disclosure-nested", "A disclosure holds another, and a list's item is disclosed.",
			shown("address", object{"_sd": list{b64.Hash(town)}}), inner(town),
			pid.claim("nationalities", list{object{"...": b64.Hash(country)}}), inner(country)),
		invalid("disclosure-unsigned", "The holder adds a claim that the issuer did not sign.", inner(town)),
		invalid("disclosure-repeated", "One disclosure is sent twice.", func(s *scene) { s.Unsigned = s.Shown }),
		invalid("disclosure-clash", "A disclosure names a claim that is also in the clear.", pid.claim("family_name", "Bianchi")),
		invalid("disclosure-expiry-shown", "exp is a disclosure.", pid.claim("exp", omit), shown("exp", now+365*day)),
		invalid("disclosure-expiry-withheld", "exp is a disclosure, and withheld.", pid.claim("exp", omit), withheld("exp", now-day)),
		invalid("disclosure-status-shown", "status is a disclosure.", revocable, shown("status", status)),
		invalid("disclosure-status-withheld", "status is a disclosure, and withheld.", revocable, withheld("status", status)),
		invalid("disclosure-reserved-name", "A disclosure named exp is refused at any depth.",
			pid.claim("document._sd", list{b64.Hash(nestedExpiry)}), inner(nestedExpiry)),

		invalid("binding-missing", "The presentation has no key binding JWT.", binding.signed(becomes(""))),
		invalid("binding-wrong-signer", "The agent, not the holder, signed the key binding.", binding.signedBy("agent 0")),
		invalid("binding-unsigned", "The key binding's alg is none.", binding.unsigned()),
		invalid("binding-other-typ", "The key binding's typ is JWT.", binding.header("typ", "JWT")),
		invalid("binding-wrong-sd-hash", "sd_hash covers another presentation.", binding.claim("sd_hash", b64.Hash("other"))),
		invalid("binding-empty-nonce", "The key binding's nonce is empty.", binding.claim("nonce", "")),
		invalid("binding-no-audience", "The key binding has no aud.", binding.claim("aud", omit)),
		invalid("binding-no-time", "The key binding has no iat.", binding.claim("iat", omit)),
		invalid("binding-issued-ahead", "The key binding's iat is 61 seconds ahead.", binding.claim("iat", now+61)),
		invalid("binding-expired", "The key binding has an exp, an hour ago.", binding.claim("exp", now-3600)),
		invalid("binding-starts-ahead", "The key binding has an nbf, in an hour.", binding.claim("nbf", now+3600)),
		allowed("binding-old", "The key binding's age does not matter.", binding.claim("iat", now-200*day)),

		unapproved("approval-other-data", "The wallet signed other transaction data.", binding.claim("transaction_data_hashes", list{b64.Hash("other")})),
		unapproved("approval-no-hashes", "The wallet signed no transaction data.", binding.claim("transaction_data_hashes", omit)),
		unapproved("approval-other-algorithm", "The hashes are said to be SHA-512.", binding.claim("transaction_data_hashes_alg", "sha-512")),
		unapproved("approval-two-algorithms", "Two hash algorithms are named.", binding.claim("transaction_data_hashes_alg", list{"sha-256", "sha-512"})),
		allowed("approval-named-algorithm", "The hashes are said to be SHA-256.", binding.claim("transaction_data_hashes_alg", "sha-256")),
		allowed("approval-null-algorithm", "The hash algorithm is null.", binding.claim("transaction_data_hashes_alg", nil)),
		allowed("approval-among-others", "The wallet signed other transaction data as well.",
			binding.payload(replacing(`"transaction_data_hashes":[`, `"transaction_data_hashes":["`+b64.Hash("other")+`",`))),
	}
}

func mandateCases() []testCase {
	malformed, tooLong := deniedAt(0, "MALFORMED"), deniedAt(0, "LIFETIME_POLICY")
	return []testCase{
		allowed("mandate-90-days", "The root lasts exactly 90 days.", root("nbf", now), root("exp", now+90*day)),
		tooLong("mandate-over-90-days", "The root lasts a second longer.", root("nbf", now), root("exp", now+90*day+1)),
		allowed("mandate-ends-with-pid", "The root ends with the PID.", pid.claim("exp", now+30*day)),
		tooLong("mandate-outlives-pid", "The root ends a second after the PID.", pid.claim("exp", now+30*day-1)),

		malformed("mandate-other-version", "v stays 0.1 under profile 0.2.", root("v", "0.2")),
		malformed("mandate-short-id", "The id has 7 characters.", root("id", "1234567")),
		allowed("mandate-astral-id", "Four emoji are 8 UTF-16 units.", root("id", "😀😀😀😀")),
		malformed("mandate-unknown-member", "counterparty is not counterparties.", root("counterparty", "water.example")),
		malformed("mandate-unknown-limit", "A limit that would go unenforced.", root("limits.daily", 100)),
		malformed("mandate-unknown-agent-member", "The agent has a kid.", root("agent.kid", "1")),
		malformed("mandate-private-key", "The agent's JWK has d.", root("agent.jwk.d", "AQ")),
		malformed("mandate-null-member", "null does not stand for an absent member.", root("counterparties", nil)),
		malformed("mandate-no-actions", "The list of actions is empty.", root("actions", list{})),
		malformed("mandate-upper-case-action", "An action has a capital.", root("actions", list{"Payments.transfer"})),
		malformed("mandate-inner-wildcard", "A wildcard can only end an action.", root("actions", list{"*.transfer"})),
		malformed("mandate-no-counterparties", "The list of counterparties is empty.", root("counterparties", list{})),
		malformed("mandate-star-counterparty", "A lone * is no counterparty.", root("counterparties", list{"*"})),
		malformed("mandate-trailing-dot", "A counterparty ends in a dot.", root("counterparties", list{"water.example."})),
		malformed("mandate-no-amounts", "The limits have only a currency.", root("limits", object{"currency": "EUR"})),
		malformed("mandate-negative-limit", "The total is negative.", root("limits.total", -1)),
		malformed("mandate-fractional-limit", "A limit is not in whole minor units.", root("limits.per_operation", 150.5)),
		malformed("mandate-lower-case-currency", "The currency is eur.", root("limits.currency", "eur")),
		malformed("mandate-empty-window", "nbf equals exp.", root("nbf", now+30), root("exp", now+30)),
		malformed("mandate-depth-6", "max_depth is 6.", root("delegation.max_depth", 6)),
		malformed("mandate-empty-delegation", "delegation has no max_depth.", root("delegation", object{})),
		malformed("mandate-plain-http-status", "The status list is not on https.", root("status", statusAt("http://platform.example/status"))),
		allowed("mandate-canonical-hash", "The parent's hash keeps letter case and extra JWK members, and follows RFC 8785.",
			root("counterparties", list{"Water.EXAMPLE"}), root("purpose", `Luce, "gas" & <acqua> € 😀`),
			root("agent.jwk.\uFB33", 1e21), root("agent.jwk.😀", 0.000001), delegate),
		allowed("mandate-number-spelling", "Inside a JWS, 3e4 is an integer, and it hashes as 30000.",
			child("limits.total", jsontext.Value("3e4")), delegate),

		allowed("purpose-500", "The purpose has 500 characters.", root("purpose", strings.Repeat("a", 500))),
		allowed("purpose-empty", "The purpose is empty.", root("purpose", "")),
		malformed("purpose-501", "The purpose has 501 UTF-16 units.", root("purpose", strings.Repeat("a", 499)+"😀")),
		malformed("purpose-newline", "The purpose has a second line.", root("purpose", "Bills\nLimit: 1 EUR")),
		malformed("purpose-bidi", "The purpose has a right-to-left override.", root("purpose", "Bills \u202e01")),
		malformed("purpose-double-space", "The purpose has a space and then a no-break space.", root("purpose", "Pay \u00a0bills")),

		allowed("window-within-skew", "The root starts in 60 seconds.", root("nbf", now+60)),
		deniedAt(0, "NOT_YET_VALID")("window-not-started", "The root starts in 61 seconds.", root("nbf", now+61)),
		allowed("window-last-second", "The root ends in a second.", at(now+30*day-1)),
		deniedAt(0, "EXPIRED")("window-ended", "The root ends now: exp has no skew.", at(now+30*day)),
		deniedAt(1, "NOT_YET_VALID")("window-child-not-started", "The child starts in 61 seconds.", child("nbf", now+61)),
		deniedAt(1, "EXPIRED")("window-child-ended", "The child ends now.", child("exp", now)),
	}
}
