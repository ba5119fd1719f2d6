package wallet

import (
	"slices"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// Root returns what a wallet is to sign for m, for [Requester.AskRoot]. eMandate
// is empty, or the credential with which to sign m as a TS12 e-mandate. What the
// verifier would refuse once signed is refused now, as a [*mandate.Refusal].
func (r *Requester) Root(m *mandate.Mandate, eMandate string) (root mandate.Root, err error) {
	if eMandate == "" {
		root.TransactionData, err = m.TransactionData()
	} else {
		form := mandate.EMandate{Credential: eMandate}
		if settings := r.config.Verifier.Extensions().EMandate; settings != nil && len(settings.Types) > 0 {
			form.Type = settings.Types[0]
		}
		root, err = form.Root(m)
	}
	if err != nil {
		return root, err
	}
	_, _, err = r.config.Verifier.Preview(root)
	return root, err
}

// queryFor adds to the query the attestations that an approval needs, and asks
// the PID too for the claims that tie them to it.
func (r *Requester) queryFor(approval *mandate.Approval) query {
	extensions := r.config.Verifier.Extensions()
	var attestations []credentialQuery
	var identity []string
	if e := extensions.EMandate; approval.Credential == mandate.SCACredential {
		sca := credentialOf(mandate.SCACredential, e.SCA.Types())
		sca.ask(nil, e.IdentityClaims...)
		attestations, identity = append(attestations, sca), append(identity, e.IdentityClaims...)
	}
	if l := extensions.LegalPerson; approval.Principal != nil {
		role := credentialOf(mandate.RepresentationCredential, l.Registers.Types())
		role.ask(nil, "legal_person_id", "legal_person_name", "role", "powers")
		role.ask([]string{"representative"}, l.IdentityClaims...)
		attestations, identity = append(attestations, role), append(identity, l.IdentityClaims...)
	}
	pid := r.query.Credentials[0]
	pid.Claims = slices.Clone(pid.Claims)
	pid.ask(nil, identity...)
	return query{Credentials: append([]credentialQuery{pid}, attestations...)}
}

// checkResponseMode applies TS12, in which the key binding says how it was sent.
func checkResponseMode(binding verifier.RootBinding) error {
	if binding.Credential == mandate.SCACredential && binding.ResponseMode != responseMode {
		return mandate.RootInvalid.Refuse("the SCA attestation's key binding must have the request's response_mode, %s", responseMode)
	}
	return nil
}
