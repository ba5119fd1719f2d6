package vectors

import (
	"slices"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
)

func trusting(name string, types ...string) []Issuer {
	return []Issuer{{Name: name, JWK: raw(forge.JWK(forge.Key(name))), WithoutStatus: true, Types: types}}
}

func withSCA(s *scene) {
	s.Extensions.EMandate = &EMandateSettings{SCA: trusting(forge.Bank, forge.SCAType)}
	s.AsEMandate("sca")
}

func forCompany(s *scene) {
	s.Extensions.LegalPerson = &LegalPersonSettings{Trust: trusting(forge.Register)}
	s.ForCompany()
}

// An attestation picks one of those in a scene.
type attestation string

const sca, role attestation = "sca", "representation"

func (a attestation) credential() token {
	return func(s *scene) *forge.Token { return &s.Attestations[string(a)].Credential }
}

func (a attestation) binding() token {
	return func(s *scene) *forge.Token { return &s.Attestations[string(a)].KeyBinding }
}

func (a attestation) claim(path string, value any) edit { return a.credential().claim(path, value) }

func (a attestation) shows(disclosures ...string) edit {
	return func(s *scene) { s.Attestations[string(a)].Shown = disclosures }
}

func (a attestation) ownKey() edit {
	return all(a.claim("cnf.jwk", forge.JWK(forge.Key("other holder"))), a.binding().signedBy("other holder"))
}

// attestationCases are the checks that both attestations share.
func attestationCases(a attestation, setUp edit, issuers func(*scene) *[]Issuer) []testCase {
	invalid, untrusted := deniedAt(0, "ATTESTATION_INVALID").after(setUp), deniedAt(0, "ATTESTATION_UNTRUSTED").after(setUp)
	id := func(name string) string { return string(a) + "-" + name }
	stranger := a.claim("iss", "https://stranger.example")
	return []testCase{
		allowed(id("valid"), "The attestation is bound to the PID's key.", setUp),
		invalid(id("empty"), "The presentation is empty.", inRoot("presentations", object{string(a): ""})),
		invalid(id("unparsable"), "The presentation is no SD-JWT.", inRoot("presentations", object{string(a): "nonsense"})),
		invalid(id("too-long"), "It is longer than 65536.", a.claim("pad", strings.Repeat("x", 49200))),
		untrusted(id("nobody-trusted"), "The list of issuers is empty.", func(s *scene) { *issuers(s) = []Issuer{} }),
		invalid(id("disclosable-status"), "status is a disclosure, which is reported ahead of the issuer.", stranger, a.shows(forge.Disclosure("status", object{}))),
		invalid(id("no-issuer"), "iss is missing.", a.claim("iss", omit)),
		invalid(id("other-nonce"), "The nonce is not the PID's, which is reported ahead of the issuer.", stranger, a.binding().claim("nonce", "other")),
		untrusted(id("unknown-issuer"), "The issuer is not trusted.", stranger),
		untrusted(id("by-pid-provider"), "The PID's provider is not trusted for it.", a.claim("iss", forge.Issuer), a.credential().signedBy("issuer")),
		invalid(id("forged"), "Another key signed it.", a.credential().signedBy("stranger")),
		invalid(id("forged-binding"), "Another key signed its key binding.", a.binding().signedBy("stranger")),
		invalid(id("expired"), "It expired a minute ago.", a.claim("exp", now-60)),
		invalid(id("not-yet-valid"), "It starts in 61 s.", a.claim("nbf", now+61)),
		invalid(id("other-audience"), "Its aud is not the PID's.", a.binding().claim("aud", "x509_san_dns:other.example")),
		invalid(id("other-type"), "Its vct is a PID's.", a.claim("vct", "urn:eudi:pid:1")),
		invalid(id("no-key"), "cnf is missing.", a.claim("cnf", omit)),
		invalid(id("no-expiry"), "exp is missing.", a.claim("exp", omit)),
		invalid(id("malformed-status"), "Its status names no list.", a.claim("status", object{})),
		invalid(id("no-status"), "It has no status, and its issuer's must.", func(s *scene) { (*issuers(s))[0].WithoutStatus = false }),
		invalid(id("other-holder"), "Nothing ties its key to the PID.", a.ownKey()),
		deniedAt(0, "STATUS_UNAVAILABLE")(id("list-unreachable"), "Its status list cannot be fetched.", setUp, func(s *scene) {
			a.claim("status", statusAt((*issuers(s))[0].Name+"/status"))(s)
		}),
		deniedAt(0, "STATUS_UNTRUSTED")(id("list-elsewhere"), "Its status list is at another origin. Plenipo answers ATTESTATION_REVOKED.",
			setUp, a.claim("status", statusAt("https://elsewhere.example/status"))),
	}
}

func scaCases() []testCase {
	ok, invalid := allowed.after(withSCA), deniedAt(0, "ATTESTATION_INVALID").after(withSCA)
	byName := policy(func(e *EMandateSettings) { e.IdentityClaims = []string{"family_name"} })
	sameResponse := policy(func(e *EMandateSettings) { e.SameResponse = true })
	pin, key := object{"knowledge": "pin"}, object{"possession": "key"}
	signs := sca.binding().claim
	return append(attestationCases(sca, withSCA, func(s *scene) *[]Issuer { return &s.Extensions.EMandate.SCA }),
		deniedAt(0, "ROOT_POLICY")("sca-not-set-up", "No SCA issuer is configured. Plenipo answers CONFIGURATION.", withSCA, policy(func(e *EMandateSettings) { e.SCA = nil })),
		deniedAt(0, "ROOT_INVALID")("sca-absent", "The attestation is missing.", withSCA, inRoot("presentations", omit)),
		deniedAt(0, "MALFORMED")("sca-unneeded", "The PID signs, and an attestation comes too.", eMandate, inRoot("presentations.sca", "x")),
		deniedAt(0, "MALFORMED")("sca-other-key", "presentations has an unknown key.", withSCA, inRoot("presentations.card", "x")),
		deniedAt(0, "MALFORMED")("sca-not-a-string", "The presentation is a number.", withSCA, inRoot("presentations.sca", 1)),
		deniedAt(0, "MALFORMED")("sca-in-a-list", "presentations is a list.", withSCA, inRoot("presentations", list{"x"})),
		deniedAt(0, "ROOT_INVALID")("sca-bad-pid", "The PID is verified all the same.", withSCA, binding.signedBy("stranger")),
		deniedAt(0, "TX_DATA_MISMATCH")("sca-hash-in-pid", "Only the PID's key binding lists the hash.", withSCA, signs("transaction_data_hashes", omit),
			func(s *scene) { delete(s.KeyBinding.Claims, "transaction_data_hashes") }),
		deniedAt(0, "TX_DATA_MISMATCH")("sca-other-hash", "It signed other data, which is reported ahead of its jti.", withSCA,
			signs("transaction_data_hashes", list{b64.Hash("x")}), signs("jti", omit)),
		ok("sca-outlived", "The mandate outlives the attestation.", sca.claim("exp", now+day)),
		ok("sca-within-skew", "It expired 59 s ago.", sca.claim("exp", now-59)),
		invalid("sca-short-jti", "jti has 15 characters.", signs("jti", strings.Repeat("a", 15))),
		invalid("sca-long-jti", "jti has 257 characters.", signs("jti", strings.Repeat("a", 257))),
		invalid("sca-no-response-mode", "response_mode is missing.", signs("response_mode", omit)),
		ok("sca-other-response-mode", "Only the platform compares response_mode.", signs("response_mode", "dc_api")),
		invalid("sca-no-amr", "amr is missing.", signs("amr", omit)),
		invalid("sca-one-factor", "Both methods are knowledge.", signs("amr", list{pin, pin})),
		invalid("sca-unknown-factor", "A method is of no known kind.", signs("amr", list{pin, key, object{"location": "home"}})),
		invalid("sca-joined-factors", "One object holds two methods.", signs("amr", list{pin, object{"possession": "key", "inherence": "face"}})),
		invalid("sca-factor-not-text", "A method is true.", signs("amr", list{pin, object{"possession": true}})),
		invalid("sca-eleven-methods", "amr has 11 methods.", signs("amr", append(slices.Repeat(list{pin}, 10), key))),
		ok("sca-same-claims", "Another key, and the same name.", sca.ownKey(), byName, sca.shows(forge.Disclosure("family_name", "Rossi"))),
		ok("sca-key-over-claims", "With the same key, claims are not compared.", byName, sca.shows(forge.Disclosure("family_name", "Bianchi"))),
		invalid("sca-other-claims", "Another key, and another name.", sca.ownKey(), byName, sca.shows(forge.Disclosure("family_name", "Bianchi"))),
		invalid("sca-claim-in-neither", "The identity claim is on neither side.", sca.ownKey(), byName, func(s *scene) { s.Shown = nil }),
		invalid("sca-tied-by-sub", "The PID's sub is no identity claim.", sca.ownKey(), sca.claim("sub", "1"), pid.claim("sub", "1"),
			policy(func(e *EMandateSettings) { e.IdentityClaims = []string{"sub"} })),
		ok("sca-same-response", "The service takes any attestation in the same response.", sca.ownKey(), sameResponse),
		invalid("sca-same-response-with-claims", "Not if it has identity claims.", sca.ownKey(), sameResponse, byName),
		invalid("sca-same-response-for-company", "Nor for a legal person.", forCompany, sca.ownKey(), sameResponse),
	)
}

func legalPersonCases() []testCase {
	ok, invalid := allowed.after(forCompany), deniedAt(0, "ATTESTATION_INVALID").after(forCompany)
	exceeded, malformed := deniedAt(0, "ROLE_EXCEEDED").after(forCompany), deniedAt(0, "MALFORMED").after(forCompany)
	untrusted := deniedAt(0, "ATTESTATION_UNTRUSTED").after(forCompany)
	setting := func(change func(*LegalPersonSettings)) edit {
		return func(s *scene) { change(s.Extensions.LegalPerson) }
	}
	scoped := func(register, entry string) edit {
		return setting(func(l *LegalPersonSettings) { l.EUIDs = map[string][]string{register: {entry}} })
	}
	byName := setting(func(l *LegalPersonSettings) { l.IdentityClaims = []string{"family_name"} })
	company, limits := forge.Disclosure("legal_person_id", forge.EUID), forge.Disclosure("limits", object{"currency": "EUR", "total": 300_00})
	return append(attestationCases(role, forCompany, func(s *scene) *[]Issuer { return &s.Extensions.LegalPerson.Trust }),
		ok("company-emandate", "An e-mandate for a legal person, with three credentials.", withSCA),
		ok("company-delegated", "The child does not repeat the principal.", child("principal", omit)),
		ok("company-any-role", "The mandate names no role.", root("principal.role", omit)),
		ok("company-unknown-claim", "An unknown claim beside role and powers is ignored.", role.claim("court", "Milano")),
		deniedAt(0, "ROOT_POLICY")("company-off", "The extension is off.", forCompany, func(s *scene) { s.Extensions.LegalPerson = nil }),
		malformed("company-other-type", "principal.type is natural_person.", root("principal.type", "natural_person")),
		malformed("company-bad-euid", "The EUID has no dot.", root("principal.euid", "IT12345678901")),
		malformed("company-bad-role", "The role has a space.", root("principal.role", "managing director")),
		malformed("company-principal-member", "principal has a name.", root("principal.name", "Rossi Srl")),
		malformed("company-unneeded", "The attestation comes without a principal.", root("principal", omit)),
		invalid("company-no-attestation", "The attestation is missing.", inRoot("presentations", omit)),

		invalid("role-disclosable", "role is a disclosure.", role.claim("role", omit),
			role.shows(company, forge.Disclosure("role", object{"code": "director", "basis": "legal_representation"}))),
		invalid("role-limits-withheld", "powers.limits is disclosable, and withheld.", role.claim("powers.limits", omit), role.claim("powers._sd", list{b64.Hash(limits)})),
		invalid("role-limits-disclosed", "powers.limits is disclosable, and disclosed.", role.claim("powers.limits", omit), role.claim("powers._sd", list{b64.Hash(limits)}),
			role.shows(company, limits), role.claim("_sd", list{b64.Hash(company)})),
		invalid("role-action-disclosable", "An action is disclosable.", role.claim("powers.actions", list{"*", object{"...": b64.Hash("x")}})),
		invalid("role-unknown-member", "role has an unknown member. Plenipo ignores it.", role.claim("role.joint_with", "another director")),
		invalid("role-unknown-power", "powers has an unknown member. Plenipo ignores it.", role.claim("powers.limits.daily", 1)),
		invalid("role-nested", "powers is nested beyond 32.", role.claim("powers.actions", nested(33))),
		invalid("role-no-company", "legal_person_id is not disclosed.", role.shows()),
		invalid("role-long-company-name", "legal_person_name has 501 characters.", role.claim("legal_person_name", strings.Repeat("a", 501))),
		invalid("role-representative-text", "representative is no object.", role.shows(company, forge.Disclosure("representative", "Rossi"))),
		invalid("role-no-code", "role.code is missing.", role.claim("role.code", omit), root("principal.role", omit)),
		invalid("role-unknown-basis", "role.basis is unknown.", role.claim("role.basis", "employment")),
		invalid("role-long-name", "role.name has 201 characters.", role.claim("role.name", strings.Repeat("a", 201))),
		invalid("role-date-text", "role.valid_from is a date.", role.claim("role.valid_from", "2026-01-01")),
		invalid("role-no-actions", "powers.actions is empty.", role.claim("powers.actions", list{})),
		invalid("role-101-actions", "powers.actions has 101 entries.", role.claim("powers.actions", slices.Repeat(list{"*"}, 101))),
		invalid("role-capital-payee", "A counterparty is in capitals.", role.claim("powers.counterparties", list{"*.EXAMPLE"})),
		invalid("role-currency-alone", "powers.limits has no amount.", role.claim("powers.limits", object{"currency": "EUR"})),
		invalid("role-unsafe-limit", "A limit is 2^53.", role.claim("powers.limits.total", 1<<53)),
		invalid("role-depth-6", "max_delegation_depth is 6.", role.claim("powers.max_delegation_depth", 6)),

		ok("role-scope-exact", "The register speaks for this EUID.", scoped(forge.Register, forge.EUID)),
		ok("role-scope-prefix", "The register speaks for its country.", scoped(forge.Register, "IT*")),
		untrusted("role-scope-other", "The register speaks for another country.", scoped(forge.Register, "DE*")),
		untrusted("role-scope-no-star", "An entry without * is no prefix.", scoped(forge.Register, "ITRI.1")),
		untrusted("role-scope-unlisted", "Only another register has a scope.", scoped("https://other.example", "*")),
		invalid("role-other-company", "The EUID differs in case.", root("principal.euid", "ITri.12345678901")),
		invalid("role-other-role", "The mandate names another role.", root("principal.role", "treasurer")),
		invalid("role-basis-refused", "The service takes only powers of attorney.", setting(func(l *LegalPersonSettings) { l.Bases = []string{"power_of_attorney"} })),
		ok("role-about-to-begin", "The role and the mandate begin in 60 s.", role.claim("role.valid_from", now+60), root("nbf", now+60)),
		invalid("role-not-begun", "The role begins in 61 s.", role.claim("role.valid_from", now+61)),
		invalid("role-ended", "The role has just ended.", role.claim("role.valid_until", now)),
		invalid("role-just-expired", "No skew applies to the attestation's exp.", role.claim("exp", now)),
		ok("role-same-claims", "Another key, and the same name.", role.ownKey(), byName),
		invalid("role-other-claims", "Another key, and another name.", role.ownKey(), byName, role.shows(company, forge.Disclosure("representative", object{"family_name": "Bianchi"}))),

		ok("powers-actions-alone", "The role bounds only actions.", role.claim("powers", object{"actions": list{"*"}}), root("limits", omit), root("counterparties", omit)),
		ok("powers-total-caps-each", "The role caps each payment at 100, and the mandate has only a total of 80.",
			role.claim("powers.limits", object{"currency": "EUR", "per_operation": 100_00}), root("limits", object{"currency": "EUR", "total": 80_00})),
		ok("powers-same-window", "The mandate lasts exactly as long as the role.", role.claim("role.valid_from", now-3600), role.claim("role.valid_until", now+30*day)),
		exceeded("powers-other-action", "The mandate adds an action.", role.claim("powers.actions", list{"payments.*"})),
		exceeded("powers-other-payee", "The mandate adds a payee.", role.claim("powers.counterparties", list{"water.example"})),
		exceeded("powers-any-payee", "The mandate lists no payees.", root("counterparties", omit)),
		exceeded("powers-no-limits", "The mandate has no limits.", root("limits", omit)),
		exceeded("powers-other-currency", "The role's limits are in dollars.", role.claim("powers.limits.currency", "USD")),
		exceeded("powers-per-operation", "The limit for one call is a cent higher.", root("limits.per_operation", 150_01)),
		exceeded("powers-total", "The total is a cent higher.", root("limits.total", 300_01)),
		exceeded("powers-no-total", "The mandate has no total.", root("limits.total", omit)),
		exceeded("powers-depth", "The mandate may be delegated further.", role.claim("powers.max_delegation_depth", 4)),
		exceeded("powers-earlier-start", "The mandate starts before the role.", role.claim("role.valid_from", now-3599)),
		exceeded("powers-outlives-role", "The mandate ends after the role.", role.claim("role.valid_until", now+30*day-1)),
		exceeded("powers-outlives-attestation", "The mandate ends after the attestation.", role.claim("exp", now+day)),
	)
}
