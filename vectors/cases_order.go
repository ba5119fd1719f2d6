package vectors

// orderCases have two faults each, and the check that comes first decides.
func orderCases() []testCase {
	otherIssuer, otherData := pid.claim("iss", "https://other.example"), binding.claim("transaction_data_hashes", list{})
	otherParent, otherAudience := link.claim("parent_id", "mandate-9"), call.claim("aud", "https://other.example")
	otherAction, otherPayee := call.claim("action", "cards.block"), call.claim("counterparty", "other.example")
	unknownLimit, tooMuch := root("limits.daily", 100), call.claim("amount.value", 300_01)
	return []testCase{
		deniedAt(0, "TX_DATA_MISMATCH")("order-type-before-issuer", "Another type of data, and an unknown issuer.", envelope("type", "payment"), otherIssuer),
		deniedAt(0, "MALFORMED")("order-principal-before-issuer", "A malformed principal, and an unknown issuer.", root("principal", 1), otherIssuer),
		deniedAt(0, "PID_ISSUER_UNTRUSTED")("order-issuer-before-pid", "An unknown issuer, and an expired PID.", otherIssuer, pid.claim("exp", now-day)),
		deniedAt(0, "ROOT_INVALID")("order-pid-before-approval", "An expired PID, and no approval.", pid.claim("exp", now-day), otherData),
		deniedAt(0, "ROOT_INVALID")("order-pid-before-link", "The PID has since expired, and a link is forged.",
			delegate, link.signedBy("stranger"), at(now+400*day)),
		deniedAt(0, "TX_DATA_MISMATCH")("order-approval-before-mandate", "No approval, and a malformed root.", otherData, unknownLimit),
		deniedAt(0, "LIFETIME_POLICY")("order-lifetime-before-syntax", "A root that is too long-lived, and malformed.", root("exp", now+91*day), unknownLimit),
		deniedAt(0, "MALFORMED")("order-syntax-before-pid-lifetime", "A malformed root that outlives the PID.", unknownLimit, pid.claim("exp", now+day)),
		deniedAt(1, "DELEGATION_SIGNATURE_INVALID")("order-link-signature-before-syntax", "A forged link with an unknown member.",
			delegate, link.signedBy("stranger"), link.claim("jti", "1")),
		deniedAt(1, "MALFORMED")("order-link-syntax-before-parent", "A link with an unknown member, and another parent.", delegate, link.claim("jti", "1"), otherParent),
		deniedAt(1, "DELEGATION_PARENT_MISMATCH")("order-parent-before-child", "Another parent, and a child with a principal.", child("principal", legalPerson), otherParent),
		deniedAt(1, "ATTENUATION_VIOLATION")("order-principal-before-child-syntax", "A child with a principal, and malformed.", child("principal", 1), leaf("v", "9")),
		deniedAt(1, "MALFORMED")("order-child-syntax-before-depth", "A malformed child of a root that allows none.", root("delegation", omit), child("v", "9")),
		deniedAt(1, "DELEGATION_NOT_ALLOWED")("order-depth-before-narrowing", "A wider child of a root that allows none.", root("delegation", omit), child("limits", omit)),
		deniedAt(1, "ATTENUATION_VIOLATION")("order-first-link-first", "A wider first link, and a forged second.", child("limits", omit), delegate, link.signedBy("stranger")),
		deniedAt(1, "ATTENUATION_VIOLATION")("order-links-before-windows", "A wider child of an expired root.", child("limits", omit), at(now+31*day)),
		deniedAt(0, "EXPIRED")("order-root-window-first", "Root and child have both ended.", child("exp", now+day), at(now+31*day)),
		deniedAt(0, "EXPIRED")("order-window-before-invocation", "An expired root, and a forged call.", at(now+31*day), call.signedBy("stranger")),
		denied("INVOCATION_SIGNATURE_INVALID")("order-signature-before-syntax", "A forged call with an unknown member.", call.signedBy("stranger"), call.claim("jti", "1")),
		denied("MALFORMED")("order-syntax-before-chain-hash", "A call with an unknown member, and no chain_hash.", call.claim("jti", "1"), call.claim("chain_hash", omit)),
		denied("INVOCATION_MANDATE_MISMATCH")("order-chain-hash-before-audience", "chain_hash is a number, and the audience another.", call.claim("chain_hash", 1), otherAudience),
		denied("AUDIENCE_MISMATCH")("order-audience-before-age", "An old call to another service.", otherAudience, call.claim("iat", now-day)),
		denied("INVOCATION_STALE")("order-age-before-statement", "An old call for another action.", call.claim("iat", now-day), statesAction("accounts.read")),
		denied("INVOCATION_MISMATCH")("order-statement-before-scope", "An action that is neither the call's nor listed.", otherAction, statesAction("accounts.read")),
		deniedAt(0, "ACTION_NOT_PERMITTED")("order-action-before-payee", "Neither the action nor the payee is listed.", otherAction, otherPayee),
		deniedAt(0, "COUNTERPARTY_NOT_PERMITTED")("order-payee-before-amount", "Too much, to an unlisted payee.", otherPayee, tooMuch),
		deniedAt(0, "CURRENCY_MISMATCH")("order-currency-before-limit", "Too much, in another currency.", tooMuch, call.claim("amount.currency", "USD")),
		deniedAt(0, "LIMIT_PER_OPERATION")("order-root-scope-first", "Over the root's limits, and outside the child's actions.", child("actions", list{"accounts.read"}), tooMuch),
		deniedAt(0, "ACTION_NOT_PERMITTED")("order-scope-before-idem", "An unlisted action, with an unsupported idem.", otherAction, withIdem),
		denied("CONFIGURATION")("order-idem-before-total", "An unsupported idem, and over the total.", withIdem, root("limits.total", 1)),
	}
}

func departureCases() []testCase {
	status := statusAt("https://platform.example/status")
	return []testCase{
		deniedAt(0, "STATUS_UNTRUSTED")("status-unlisted-origin", "No list is trusted for the root's status. Plenipo: CONFIGURATION.", root("status", status)),
		deniedAt(1, "STATUS_UNTRUSTED")("status-child-unlisted-origin", "No list is trusted for the child's status. Plenipo: CONFIGURATION.", child("status", status)),
		deniedAt(0, "ROOT_POLICY")("legal-person-off", "A legal person's root, while that extension is off. Plenipo: CONFIGURATION.", root("principal", legalPerson)),
		denied("MALFORMED")("repeated-in-invocation", "The invocation has two values. Plenipo takes the last.", call.payload(replacing(`"value":`, `"value":1,"value":`))),
		deniedAt(1, "MALFORMED")("repeated-in-link", "The child has two totals. Plenipo takes the last.", delegate, link.payload(replacing(`"total":`, `"total":1,"total":`))),
		deniedAt(0, "MALFORMED")("repeated-in-pid", "The PID has two exp. Plenipo takes the last.", pid.payload(replacing(`"exp":`, `"exp":1,"exp":`))),
		deniedAt(0, "MALFORMED")("repeated-in-binding", "The key binding has two iat. Plenipo takes the last.", binding.payload(replacing(`"iat":`, `"iat":1,"iat":`))),
		deniedAt(1, "MALFORMED")("repeated-id", "The child has its parent's id. Plenipo allows it.", child("id", "mandate-0")),
		deniedAt(2, "MALFORMED")("repeated-id-of-grandparent", "The grandchild has the root's id. Plenipo allows it.", delegate, child("id", "mandate-0")),
		denied("MALFORMED")("extra-in-amount", "The amount has a third member. Plenipo ignores it.", call.claim("amount.fee", 1)),
		deniedAt(0, "MALFORMED")("extra-in-data", "The transaction data has words beside the mandate. Plenipo ignores them.", envelope("note", "At most 1 EUR")),
		allowed("algorithm-as-list", `The hash algorithm is ["sha-256"]. Plenipo: TX_DATA_MISMATCH.`, binding.claim("transaction_data_hashes_alg", list{"sha-256"})),
		deniedAt(0, "MALFORMED")("member-named-lifetime", "An unknown member is malformed whatever its name. Plenipo: LIFETIME_POLICY.", root("lifetime", 1)),
	}
}
