package forge

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
)

// What drafts with attestations assume.
const (
	Bank     = "https://issuing-bank.example"
	SCAType  = "https://issuing-bank.example/sca"
	Register = "https://register.example"
	EUID     = "ITRI.12345678901"
)

// An Attestation is a credential that is presented beside the PID.
type Attestation struct {
	Credential, KeyBinding Token
	Shown                  []string
}

func (d *Draft) attest(name, issuer, vct string, claims Object) *Attestation {
	a := &Attestation{
		Credential: newToken("dc+sd-jwt", Key(issuer), claims.over(Object{"iss": issuer, "vct": vct}).over(d.PID.Claims)),
		KeyBinding: newToken("kb+jwt", Key("holder"), Object{"transaction_data_hashes": Omit}.over(d.KeyBinding.Claims)),
	}
	d.Attestations[name] = a
	return a
}

// AsEMandate makes the root a TS12 e-mandate that "pid" or "sca" signs.
func (d *Draft) AsEMandate(credential string) {
	d.Envelope = Object{
		"type": "urn:eudi:sca:emandate:1", "credential_ids": []string{credential},
		"transaction_data_hashes_alg": []string{"sha-256"}, "mandate": Omit,
	}
	d.Payload = Object{}
	if credential != "sca" {
		return
	}
	binding := d.attest("sca", Bank, SCAType, nil).KeyBinding.Claims
	delete(binding, "transaction_data_hashes")
	binding["jti"], binding["response_mode"] = "authentication-code-1", "direct_post.jwt"
	binding["amr"] = []Object{{"knowledge": "pin_6_or_more_digits"}, {"possession": "key_in_local_native_wscd"}}
	d.KeyBinding.Claims["transaction_data_hashes"] = Omit
}

// ShowPayment narrows an e-mandate to water.example, and shows that payee and the limits.
func (d *Draft) ShowPayment() {
	d.Mandates[0]["counterparties"] = []string{"water.example"}
	d.Payload["payment_payload"] = Object{
		"transaction_id": "mandate-0", "currency": "EUR", "amount": 150, "amount_estimated": true,
		"payee": Object{"id": "water.example", "name": "water.example", "website": "https://water.example"},
		"recurrence": Object{
			"start_date": Date(Now - 3600), "end_date": Date(Now + 30*Day), "frequency": "INDA",
			"mit_options": Object{"amount_variable": true, "max_amount": 150, "total_amount": 300},
		},
	}
}

// ForCompany makes the root one on behalf of [EUID], by a director whose powers
// are exactly those of a new draft's mandate.
func (d *Draft) ForCompany() {
	d.Mandates[0]["principal"] = Object{"type": "legal_person", "euid": EUID, "role": "director"}
	role := d.attest("representation", Register, "urn:plenipo:representation:1", Object{
		"role": Object{"code": "director", "basis": "legal_representation"},
		"powers": Object{
			"actions": []string{"payments.transfer", "accounts.read"}, "counterparties": []string{"water.example", "*.energy.example"},
			"limits": Object{"currency": "EUR", "per_operation": 150_00, "total": 300_00}, "max_delegation_depth": 5,
		},
	})
	role.Shown = []string{Disclosure("legal_person_id", EUID), Disclosure("representative", Object{"family_name": "Rossi"})}
}

// Date writes Unix seconds as e-mandates do.
func Date(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02T15:04:05Z") }

// terms are what an e-mandate repeats of a draft's mandate.
type terms struct {
	Actions        []string `json:"actions"`
	Counterparties []string `json:"counterparties"`
	Limits         struct {
		Currency     string  `json:"currency"`
		PerOperation float64 `json:"per_operation"`
		Total        float64 `json:"total"`
	} `json:"limits"`
	NotBefore  int64             `json:"nbf"`
	Expires    int64             `json:"exp"`
	Delegation map[string]int    `json:"delegation"`
	Principal  map[string]string `json:"principal"`
}

// payload fills in an e-mandate. Its purpose is right for the mandates that drafts
// have: in euros, with no purpose of their own, and with a depth of 0 or above 1.
func (d *Draft) payload() Object {
	var m terms
	must.Get(0, json.Unmarshal(text(d.Mandates[0]), &m))
	var limits []string
	if m.Limits.PerOperation > 0 {
		limits = append(limits, fmt.Sprintf("%.2f %s per operation", m.Limits.PerOperation/100, m.Limits.Currency))
	}
	if m.Limits.Total > 0 {
		limits = append(limits, fmt.Sprintf("%.2f %s in total", m.Limits.Total/100, m.Limits.Currency))
	}
	purpose := fmt.Sprintf("Mandate for an AI agent. Actions: %s. Counterparties: %s. Limits: %s. Valid from %s to %s. Sub-delegation: up to %d levels.",
		strings.Join(m.Actions, ", "), cmp.Or(strings.Join(m.Counterparties, ", "), "any"), cmp.Or(strings.Join(limits, ", "), "none"),
		Date(m.NotBefore), Date(m.Expires), m.Delegation["max_depth"])
	if m.Principal != nil {
		purpose = fmt.Sprintf("On behalf of legal person %s as %s. %s", m.Principal["euid"], m.Principal["role"], purpose)
	}
	return d.Payload.over(Object{
		"transaction_id": d.Mandates[0]["id"], "reference_number": Hash(d.Mandates[0]),
		"start_date": Date(m.NotBefore), "end_date": Date(m.Expires),
		"purpose": strings.Replace(purpose, "up to 0 levels", "not allowed", 1),
	})
}

// extendedRoot returns the members that extensions add to a root.
func (d *Draft) extendedRoot(transactionData string) Object {
	root, presentations := Object{}, Object{}
	if d.Payload != nil {
		root["mandate"] = d.Mandates[0]
	}
	for name, a := range d.Attestations {
		holder := Draft{PID: a.Credential, KeyBinding: a.KeyBinding, Shown: a.Shown}
		presentations[name], root["presentations"] = holder.present(transactionData), presentations
	}
	return root
}

// An SDLink is what a Delegate SD-JWT has beside its JWS.
type SDLink struct {
	Salt any
	Body Object
	// EditDisclosure changes its JSON before it is signed for, and EditLink
	// changes the finished link.
	EditDisclosure, EditLink func(string) string
}

// DelegateSDJWT is [Draft.Delegate] with a link in that format.
func (d *Draft) DelegateSDJWT() {
	d.Delegate()
	last := len(d.Links) - 1
	d.Links[last].Header["typ"], d.Links[last].Claims["_sd_alg"] = "kb+sd-jwt+kb", "sha-256"
	d.SDLinks[last] = &SDLink{Salt: "c2FsdHNhbHRzYWx0c2FsdA", Body: Object{}}
}

func (l *SDLink) sign(token Token, parent, child Object) string {
	body := l.Body.over(Object{
		"plenipo_mandate": child, "cnf": child["agent"], "nbf": child["nbf"], "exp": child["exp"],
		"parent_id": parent["id"], "parent_hash": Hash(parent),
	})
	disclosure := b64.Encode([]byte(apply(l.EditDisclosure, string(canonical([]any{l.Salt, body})))))
	return apply(l.EditLink, token.sign(Object{"delegate_payload": []Object{{"...": b64.Hash(disclosure)}}})+"~"+disclosure+"~")
}
