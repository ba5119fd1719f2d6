package vectors

import (
	"encoding/json/jsontext"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

// withIdem is well-formed, but the vectors' verifier keeps no idempotency keys.
var withIdem = all(call.claim("idem", strings.Repeat("k", 16)), call.claim("args_hash", b64.Hash("{}")))

func invocationCases() []testCase {
	forged, malformed := denied("INVOCATION_SIGNATURE_INVALID"), denied("MALFORMED")
	moved, stale := denied("INVOCATION_MANDATE_MISMATCH"), denied("INVOCATION_STALE")
	// signedBefore keeps the invocation that was signed before the chain changed.
	signedBefore := func(change edit) edit {
		return func(s *scene) {
			_, invocation := s.Build()
			all(change, call.signed(becomes(invocation)))(s)
		}
	}
	return []testCase{
		forged("invocation-not-a-jws", "The invocation is not a JWS.", call.signed(becomes("nonsense"))),
		forged("invocation-wrong-signer", "A stranger signed the call.", call.signedBy("stranger")),
		forged("invocation-signed-by-parent", "The parent signed under its child's mandate.", delegate, call.signedBy("agent 0")),
		forged("invocation-own-key-in-header", "The header carries the signer's key.",
			call.signedBy("stranger"), call.header("jwk", forge.JWK(forge.Key("stranger")))),
		forged("invocation-unsigned", "The invocation's alg is none.", call.unsigned()),
		forged("invocation-other-alg", "The invocation's alg is HS256.", call.header("alg", "HS256")),
		forged("invocation-no-typ", "The invocation has no typ.", call.header("typ", omit)),
		forged("invocation-other-typ", "The invocation has a delegation's typ.", call.header("typ", "plenipo-delegation+jwt")),
		forged("invocation-unknown-crit", "The header has a critical extension.", call.header("crit", list{"x"}), call.header("x", 1)),
		forged("invocation-unusable-key", "The mandate's JWK is no key.", root("agent.jwk", object{"kty": "EC"})),
		forged("invocation-not-an-object", "The payload is a list.", call.payload(becomes("[]"))),
		forged("invocation-time-as-text", "iat is a string.", call.claim("iat", "now")),
		forged("invocation-past-expiry", "The invocation has an exp, an hour ago.", call.claim("exp", now-3600)),
		allowed("invocation-typ-spelling", "typ is a media type, and other header members are ignored.",
			call.header("typ", "application/Plenipo-Invocation+JWT"), call.header("kid", "1")),
		allowed("invocation-high-s", "Both signatures of an ES256 token are valid.", call.signed(forge.HighS)),

		malformed("invocation-unknown-member", "The invocation has a jti.", call.claim("jti", "1")),
		malformed("invocation-future-expiry", "The invocation has an exp, in an hour.", call.claim("exp", now+3600)),
		malformed("invocation-no-mandate", "The invocation names no mandate.", call.claim("mandate", omit)),
		malformed("invocation-wildcard-action", "The action is a pattern.", root("actions", list{"*"}), call.claim("action", "payments.*")),
		malformed("invocation-payee-with-path", "The payee only ends like a listed host.", call.claim("counterparty", "other.example/.energy.example")),
		malformed("invocation-upper-case-payee", "The payee has a capital.", call.claim("counterparty", "Water.example")),
		malformed("invocation-wildcard-payee", "The payee is a pattern.", call.claim("counterparty", "*.energy.example")),
		malformed("invocation-null-amount", "null does not stand for an absent amount.", call.claim("amount", nil)),
		malformed("invocation-no-value", "The amount has no value.", call.claim("amount.value", omit)),
		malformed("invocation-value-as-text", "The value is a string.", call.claim("amount.value", "4250")),
		malformed("invocation-negative-value", "The value is negative.", call.claim("amount.value", -1)),
		malformed("invocation-fractional-value", "The value is not in whole minor units.", call.claim("amount.value", 42.5)),
		malformed("invocation-unsafe-value", "The value is 2^53.", root("limits", omit), call.claim("amount.value", int64(1<<53))),
		allowed("invocation-largest-value", "The value is 2^53-1.", root("limits", omit), call.claim("amount.value", int64(1<<53-1))),
		allowed("invocation-zero-value", "The value is 0.", call.claim("amount.value", 0)),
		allowed("invocation-value-spelling", "4.25e3 is an integer.", call.claim("amount.value", jsontext.Value("4.25e3")), statesAmount(euro(42_50))),
		malformed("invocation-audience-list", "aud is a list.", call.claim("aud", list{forge.Audience})),
		malformed("invocation-no-nonce", "The invocation has no nonce.", call.claim("nonce", omit)),
		allowed("invocation-nonce-256", "The nonce has 256 characters.", call.claim("nonce", strings.Repeat("n", 256))),
		malformed("invocation-nonce-257", "The nonce has 257 characters.", call.claim("nonce", strings.Repeat("n", 257))),
		malformed("invocation-no-time", "The invocation has no iat.", call.claim("iat", omit)),
		malformed("invocation-short-idem", "idem has 15 characters.", withIdem, call.claim("idem", strings.Repeat("k", 15))),
		malformed("invocation-idem-alone", "idem needs args_hash.", withIdem, call.claim("args_hash", omit)),
		denied("CONFIGURATION")("invocation-idem-unsupported", "The verifier keeps no idempotency keys.", withIdem),
		allowed("invocation-arguments-unstated", "args_hash is not compared unless the service states arguments.", call.claim("args_hash", "anything")),

		moved("invocation-other-mandate", "The invocation names the root, not the last mandate.", delegate, call.claim("mandate", "mandate-0")),
		moved("invocation-no-chain-hash", "The invocation has no chain_hash.", call.claim("chain_hash", omit)),
		moved("invocation-second-approval", "The call comes with another approval of the same mandate.",
			signedBefore(binding.claim("nonce", "second-nonce"))),
		moved("invocation-other-person", "The call comes with another person's chain to the same key and id.", delegate,
			signedBefore(all(pid.claim("cnf.jwk", forge.JWK(forge.Key("neighbour"))), binding.signedBy("neighbour")))),
		moved("invocation-respelled-chain", "chain_hash covers each link as it is spelled.", delegate, signedBefore(link.signed(forge.HighS))),
		denied("AUDIENCE_MISMATCH")("invocation-other-audience", "aud differs by a slash.", call.claim("aud", forge.Audience+"/")),
		allowed("invocation-120-seconds-old", "The oldest invocation that is accepted.", call.claim("iat", now-120)),
		stale("invocation-121-seconds-old", "A second older.", call.claim("iat", now-121)),
		allowed("invocation-60-seconds-ahead", "The agent's clock is ahead by all of the skew.", call.claim("iat", now+60)),
		stale("invocation-61-seconds-ahead", "A second more.", call.claim("iat", now+61)),
	}
}

func scopeCases() []testCase {
	differs, overTotal := denied("INVOCATION_MISMATCH"), denied("LIMIT_TOTAL")
	action, payee := deniedAt(0, "ACTION_NOT_PERMITTED"), deniedAt(0, "COUNTERPARTY_NOT_PERMITTED")
	overLimit := deniedAt(0, "LIMIT_PER_OPERATION")
	noPayee, noAmount := call.claim("counterparty", omit), call.claim("amount", omit)
	pays := func(cents int) edit { return call.claim("amount.value", cents) }
	return []testCase{
		allowed("stated-all", "The service reads the same action, payee and amount.",
			statesAction("payments.transfer"), statesPayee("water.example"), statesAmount(euro(42_50))),
		differs("stated-other-action", "The service reads another action.", statesAction("accounts.read")),
		differs("stated-other-payee", "The service reads another payee.", statesPayee("energy.example")),
		differs("stated-other-value", "The service reads a cent more.", statesAmount(euro(42_51))),
		differs("stated-other-currency", "The service reads another currency.", statesAmount(object{"value": 42_50, "currency": "USD"})),
		differs("stated-payee-unsigned", "The service reads a payee, and the agent signed none.", statesPayee("water.example"), noPayee),
		differs("stated-zero-unsigned", "The service reads 0.00, and the agent signed no amount.", statesAmount(euro(0)), noAmount),
		differs("stated-no-payee-signed", "The call has no payee, and the agent signed one.", statesPayee(nil)),
		differs("stated-no-amount-signed", "The call has no amount, and the agent signed one.", statesAmount(nil)),
		allowed("stated-neither", "A call with no payee and no amount skips both restrictions.",
			statesPayee(nil), statesAmount(nil), noPayee, noAmount, root("limits.total", 0)),
		payee("stated-money-without-payee", "Money moves to no payee, under a list of payees.", statesPayee(nil), statesAmount(euro(42_50)), noPayee),
		payee("stated-no-payee-only", "The service says nothing of the amount, so the list of payees holds.", statesPayee(nil), noPayee, noAmount),
		overLimit("stated-no-payee-over-limit", "Without a payee the limits still hold.",
			root("counterparties", omit), statesPayee(nil), noPayee, pays(150_01)),
		allowed("stated-no-amount-only", "A call without an amount skips the limits.", statesAmount(nil), noAmount),
		payee("stated-no-amount-other-payee", "Without an amount the list of payees still holds.",
			statesAmount(nil), noAmount, call.claim("counterparty", "other.example")),

		action("scope-other-action", "The action is not listed.", call.claim("action", "cards.block")),
		action("scope-below-name", "A name does not cover what is below it.", call.claim("action", "payments.transfer.bulk")),
		action("scope-action-prefix", "pay.* does not cover payments.", root("actions", list{"pay.*"})),
		allowed("scope-action-tree", "A tree covers names at any depth.", root("actions", list{"payments.*"}), call.claim("action", "payments.sepa.instant")),
		deniedAt(1, "ACTION_NOT_PERMITTED")("scope-child-action", "Only the parent may pay.", child("actions", list{"accounts.read"})),
		payee("scope-other-payee", "The payee is not listed.", call.claim("counterparty", "other.example")),
		payee("scope-below-host", "A host does not cover what is below it.", call.claim("counterparty", "pay.water.example")),
		payee("scope-host-suffix", "*.energy.example does not cover myenergy.example.", call.claim("counterparty", "myenergy.example")),
		payee("scope-payee-left-out", "The agent cannot lift the list of payees by naming none.", noPayee),
		allowed("scope-host-tree", "A tree covers hosts at any depth.", call.claim("counterparty", "a.b.energy.example")),
		deniedAt(1, "COUNTERPARTY_NOT_PERMITTED")("scope-child-payee", "Only the parent lists the payee.", child("counterparties", list{"energy.example"})),
		overLimit("scope-amount-left-out", "The agent cannot lift even a lone total by naming no amount.", root("limits.per_operation", omit), noAmount),
		deniedAt(0, "CURRENCY_MISMATCH")("scope-other-currency", "The amount is in dollars.", call.claim("amount.currency", "USD")),
		allowed("scope-at-limit", "The amount equals the limit for one call.", pays(150_00)),
		overLimit("scope-over-limit", "The amount is a cent over it.", pays(150_01)),
		overLimit("scope-zero-limit", "A limit of 0 is a limit.", root("limits.per_operation", 0), pays(1)),
		allowed("scope-very-large-limit", "A limit has no upper bound.", root("limits.per_operation", 1e20)),
		deniedAt(1, "LIMIT_PER_OPERATION")("scope-child-limit", "The amount is over the child's limit only.", child("limits.per_operation", 42_49)),
		allowed("scope-unrestricted", "Without lists or limits, any payee, amount and currency pass.",
			root("limits", omit), root("counterparties", omit), call.claim("counterparty", "x"), call.claim("amount.currency", "QQQ")),

		allowed("total-reached", "The amount equals the total.", root("limits.total", 42_50)),
		overTotal("total-passed", "The amount is a cent over the total.", root("limits.total", 42_49)),
		overTotal("total-zero", "A total of 0 is a total.", root("limits.total", 0), pays(1)),
		overTotal("total-of-child", "The amount is over the child's total only.", child("limits.total", 42_49)),
		overTotal("total-of-child-alone", "Only the child has a total.", child("limits.total", 42_49), root("limits", omit)),
	}
}
