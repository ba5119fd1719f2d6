package verifier

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/sdjwt"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/trust"
)

const maxAttestationBytes = 65536

func attestationKind(name string) *credentialKind {
	return &credentialKind{
		name: name, malformed: mandate.AttestationInvalid, invalid: mandate.AttestationInvalid,
		untrusted: mandate.AttestationUntrusted, unverifiable: mandate.AttestationUntrusted,
		revoked: mandate.AttestationRevoked, badList: mandate.AttestationRevoked,
	}
}

// readAttestation verifies a credential that was presented together with pid.
func (k *credentialKind) readAttestation(compact string, issuers *trust.Issuers, pid *presented, now time.Time) (*presented, error) {
	presentation, err := parseAttestation(compact, pid.nonce)
	if err != nil {
		return nil, k.refuse("%v", err)
	}
	p, err := k.verify(presentation, issuers, now)
	if err != nil {
		return nil, err
	}
	if p.audience != pid.audience {
		return nil, k.refuse("its key binding must have the same aud as the PID's")
	}
	return p, nil
}

// parseAttestation finds the faults that the profile reports ahead of an
// untrusted issuer.
func parseAttestation(compact, nonce string) (*sdjwt.Presentation, error) {
	if len(compact) > maxAttestationBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxAttestationBytes)
	}
	presentation, err := sdjwt.Parse(compact)
	if err != nil {
		return nil, err
	}
	if _, err := presentation.Disclose(alwaysInClear...); err != nil {
		return nil, err
	}
	if !presentation.Answers(nonce) {
		return nil, errors.New("it must have a key binding with the same nonce as the PID's")
	}
	return presentation, nil
}

// The ways in which an attestation can be tied to the PID's holder.
const (
	tiedByKey      = "cnf"
	tiedByClaims   = "claims"
	tiedByResponse = "same_response"
)

// tieTo says what shows that p and pid are one person's, or "" if nothing does.
// identity is where p has the claims that are named.
func (p *presented) tieTo(pid *presented, identity *jsontree.Node, names []string) string {
	if p.holder == pid.holder {
		return tiedByKey
	}
	personal := pid.personalClaims()
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !sameClaim(identity.Get(name), personal.Get(name)) }) {
		return tiedByClaims
	}
	return ""
}

func sameClaim(a, b *jsontree.Node) bool {
	if a == nil || b == nil || a.Is(jsontree.Null) {
		return false
	}
	x, errX := a.Canonical()
	y, errY := b.Canonical()
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

const untied = "it must be bound to the PID's key, or disclose the same identity claims as the PID"
