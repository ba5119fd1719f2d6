// Package forge writes chains and invocations that are right in every way but
// the ones that a test vector or a test changes.
//
// It uses neither package mandate nor the verifier's JOSE and canonical JSON
// code, so that it checks them. The same draft always gives the same bytes.
package forge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/internal/b64"
)

// What a new draft assumes.
const (
	Issuer   = "https://pid.example"
	Audience = "https://bank.example"
	// Now is 1 January 2027, 00:00 UTC.
	Now int64 = 1_798_761_600
	Day int64 = 86_400
)

// A Draft is one call before anything is signed. Members that depend on other
// parts, such as hashes, are filled in by Build unless the draft sets them.
type Draft struct {
	PID, KeyBinding Token
	// Shown and Withheld are disclosures whose digests the PID signs. Unsigned
	// are sent although it does not.
	Shown, Withheld, Unsigned []string

	// Envelope is the transaction data around the root mandate.
	Envelope Object
	// EditEnvelope changes its canonical JSON, and EditEncoded its base64url.
	EditEnvelope, EditEncoded func(string) string
	// Root overrides members of the chain's root, and Chain those of the chain.
	Root, Chain Object

	// Mandates are root first. Links[i] carries Mandates[i+1].
	Mandates []Object
	Links    []Token

	Invocation Token

	// Payload, if not nil, overrides members of an e-mandate's. SDLinks has the
	// rest of those Links that are Delegate SD-JWTs.
	Payload      Object
	Attestations map[string]*Attestation
	SDLinks      map[int]*SDLink
}

// New returns a payment of 42.50 EUR to water.example, under a root that allows
// payments.transfer and accounts.read, water.example and *.energy.example,
// 150.00 a call and 300.00 in all, from an hour ago for 30 days.
func New() *Draft {
	return &Draft{
		PID: newToken("dc+sd-jwt", Key("issuer"), Object{
			"iss": Issuer, "iat": Now - Day, "exp": Now + 365*Day, "vct": "urn:eudi:pid:1",
			"cnf": Object{"jwk": JWK(Key("holder"))}, "_sd_alg": "sha-256",
		}),
		Shown: []string{Disclosure("family_name", "Rossi")},
		KeyBinding: newToken("kb+jwt", Key("holder"), Object{
			"iat": Now - 3600, "aud": "x509_san_dns:platform.example", "nonce": "wallet-nonce",
		}),
		Envelope:     Object{"type": "plenipo_mandate", "credential_ids": []string{"pid"}},
		Root:         Object{},
		Chain:        Object{},
		Attestations: map[string]*Attestation{},
		SDLinks:      map[int]*SDLink{},
		Mandates: []Object{{
			"v": "0.1", "id": "mandate-0", "agent": Object{"jwk": JWK(Key("agent 0"))},
			"actions":        []string{"payments.transfer", "accounts.read"},
			"counterparties": []string{"water.example", "*.energy.example"},
			"limits":         Object{"currency": "EUR", "per_operation": 150_00, "total": 300_00},
			"nbf":            Now - 3600, "exp": Now + 30*Day,
			"delegation": Object{"max_depth": 5},
		}},
		Invocation: newToken("plenipo-invocation+jwt", Key("agent 0"), Object{
			"action": "payments.transfer", "counterparty": "water.example",
			"amount": Object{"value": 42_50, "currency": "EUR"},
			"aud":    Audience, "nonce": "call-nonce", "iat": Now,
		}),
	}
}

// Disclosure encodes a name and a value, or an array item's value alone.
func Disclosure(items ...any) string {
	return b64.Encode(text(append([]any{Hash(items)[:22]}, items...)))
}

// Leaf returns the last mandate.
func (d *Draft) Leaf() Object { return d.Mandates[len(d.Mandates)-1] }

// Delegate adds a copy of the last mandate for a new agent, who signs the call.
func (d *Draft) Delegate() {
	depth := len(d.Mandates)
	key := Key(fmt.Sprint("agent ", depth))
	child := Object{
		"id": fmt.Sprint("mandate-", depth), "agent": Object{"jwk": JWK(key)},
		"delegation": Object{"max_depth": max(5-depth, 0)},
	}
	d.Mandates = append(d.Mandates, child.over(d.Leaf()))
	d.Links = append(d.Links, newToken("plenipo-delegation+jwt", d.Invocation.Key, Object{"iat": Now - 60}))
	d.Invocation.Key = key
}

// Build returns the chain's JSON and the signed invocation.
func (d *Draft) Build() (chain []byte, invocation string) {
	contents := Object{"mandate": d.Mandates[0]}
	if d.Payload != nil {
		contents["payload"] = d.payload()
	}
	envelope := apply(d.EditEnvelope, string(canonical(d.Envelope.over(contents))))
	data := apply(d.EditEncoded, b64.Encode([]byte(envelope)))
	root := d.Root.over(Object{"transaction_data": data, "presentation": d.present(data)}).over(d.extendedRoot(data))
	links := []string{}
	for i, link := range d.Links {
		parent := d.Mandates[i]
		if sd := d.SDLinks[i]; sd != nil {
			links = append(links, sd.sign(link, parent, d.Mandates[i+1]))
			continue
		}
		links = append(links, link.sign(Object{"mandate": d.Mandates[i+1], "parent_id": parent["id"], "parent_hash": Hash(parent)}))
	}
	chainHash := Hash(Object{"typ": "plenipo-chain", "root": root, "delegations": links})
	return text(d.Chain.over(Object{"root": root, "delegations": links})),
		d.Invocation.sign(Object{"mandate": d.Leaf()["id"], "chain_hash": chainHash})
}

func (d *Draft) present(transactionData string) string {
	digests := []string{}
	for _, disclosure := range slices.Concat(d.Shown, d.Withheld) {
		digests = append(digests, b64.Hash(disclosure))
	}
	slices.Sort(digests)
	parts := slices.Concat([]string{d.PID.sign(Object{"_sd": digests})}, d.Shown, d.Unsigned)
	bound := strings.Join(parts, "~") + "~"
	return bound + d.KeyBinding.sign(Object{
		"sd_hash": b64.Hash(bound), "transaction_data_hashes": []string{b64.Hash(transactionData)},
	})
}
