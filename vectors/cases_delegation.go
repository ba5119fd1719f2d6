package vectors

import (
	"slices"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

var legalPerson = object{"type": "legal_person", "euid": "ITRI.12345678901"}

func delegationCases() []testCase {
	forged, malformed := deniedAt(1, "DELEGATION_SIGNATURE_INVALID"), deniedAt(1, "MALFORMED")
	orphan, wider := deniedAt(1, "DELEGATION_PARENT_MISMATCH"), deniedAt(1, "ATTENUATION_VIOLATION")
	return []testCase{
		allowed("link-equal", "A child may equal its parent in all but max_depth.", delegate),
		allowed("link-five", "The longest chain.", slices.Repeat([]edit{delegate}, 5)...),
		allowed("link-no-time", "A link's iat is not required.", delegate, link.claim("iat", omit)),
		allowed("link-high-s", "Both signatures of an ES256 token are valid.", delegate, link.signed(forge.HighS)),
		malformed("link-sd-jwt", "A Delegate SD-JWT, while that extension is off.", delegate,
			link.signed(func(jws string) string { return jws + "~" })),
		forged("link-not-a-jws", "The link is not a JWS.", delegate, link.signed(becomes("nonsense"))),
		forged("link-wrong-signer", "The child signed its own link.", delegate, link.signedBy("agent 1")),
		deniedAt(2, "DELEGATION_SIGNATURE_INVALID")("link-signed-by-grandparent", "The root's agent signed the second link.",
			delegate, delegate, link.signedBy("agent 0")),
		forged("link-unsigned", "The link's alg is none.", delegate, link.unsigned()),
		forged("link-other-alg", "The link's alg is ES384.", delegate, link.header("alg", "ES384")),
		forged("link-other-typ", "The link has an invocation's typ.", delegate, link.header("typ", "plenipo-invocation+jwt")),
		forged("link-unusable-parent-key", "The parent's JWK is no key.", root("agent.jwk", object{"kty": "EC"}), delegate),
		malformed("link-unknown-member", "The link has an aud.", delegate, link.claim("aud", forge.Audience)),
		orphan("link-other-parent-id", "parent_id names another mandate.", delegate, link.claim("parent_id", "mandate-9")),
		orphan("link-no-parent-id", "parent_id is missing.", delegate, link.claim("parent_id", omit)),
		orphan("link-other-parent-hash", "parent_hash is another mandate's.", delegate, link.claim("parent_hash", b64.Hash("{}"))),
		orphan("link-no-parent-hash", "parent_hash is missing.", delegate, link.claim("parent_hash", omit)),
		wider("link-principal", "Only a root may name a legal person.", child("principal", legalPerson)),
		malformed("link-no-mandate", "The link holds no mandate.", delegate, link.claim("mandate", omit)),
		malformed("link-unknown-limit", "The child has a limit that would go unenforced.", child("limits.daily", 100)),
		malformed("link-depth-6", "The child's max_depth is 6.", child("delegation.max_depth", 6)),
		malformed("link-over-90-days", "A child that lasts too long is malformed.", child("exp", now+91*day)),
		deniedAt(1, "DELEGATION_NOT_ALLOWED")("link-no-delegation", "The root does not mention delegation.",
			root("delegation", omit), child("delegation", omit)),
		deniedAt(2, "DELEGATION_NOT_ALLOWED")("link-depth-used-up", "The first child's max_depth is 0.",
			child("delegation.max_depth", 0), child("delegation", omit)),

		allowed("narrow-trees", "Subtrees and names are inside their trees.",
			root("actions", list{"payments.*"}), child("actions", list{"payments", "payments.transfer.*"}),
			leaf("counterparties", list{"energy.example", "*.EU.energy.example"}), call.claim("counterparty", "eu.energy.example")),
		allowed("narrow-adds-restrictions", "The child has limits and payees where its parent has none.",
			delegate, root("limits", omit), root("counterparties", omit)),
		wider("narrow-other-action", "The child adds an action.", child("actions", list{"payments.transfer", "cards.block"})),
		wider("narrow-action-to-tree", "A name does not cover its tree.", child("actions", list{"payments.transfer.*"})),
		wider("narrow-tree-to-star", "A tree does not cover *.", root("actions", list{"payments.*"}), child("actions", list{"*"})),
		wider("narrow-other-payee", "The child adds a payee.", child("counterparties", list{"water.example", "other.example"})),
		wider("narrow-host-to-tree", "A host does not cover its tree.", child("counterparties", list{"*.water.example"})),
		wider("narrow-drops-payees", "The child lists no payees.", child("counterparties", omit)),
		wider("narrow-drops-limits", "The child has no limits.", child("limits", omit)),
		wider("narrow-drops-total", "The child has no total.", child("limits.total", omit)),
		wider("narrow-drops-per-operation", "The child has no limit for one call.", child("limits.per_operation", omit)),
		wider("narrow-higher-total", "The child's total is a cent higher.", child("limits.total", 300_01)),
		wider("narrow-higher-per-operation", "The child's limit for one call is a cent higher.", child("limits.per_operation", 150_01)),
		wider("narrow-other-currency", "The child's limits are in another currency.", child("limits.currency", "USD")),
		wider("narrow-earlier-start", "The child starts a second earlier.", child("nbf", now-3601)),
		wider("narrow-later-end", "The child ends a second later.", child("exp", now+30*day+1)),
		wider("narrow-same-depth", "The child keeps its parent's max_depth.", child("delegation.max_depth", 5)),
		deniedAt(2, "ATTENUATION_VIOLATION")("narrow-then-widen", "The grandchild takes back what the child gave up.",
			child("limits.total", 100_00), child("limits.total", 300_00)),
	}
}
