package mandate

import (
	"bytes"
	"errors"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// The types of OpenID4VP transaction data that can carry a root.
const (
	TransactionType = "plenipo_mandate"
	EMandateType    = "urn:eudi:sca:emandate:1"
)

// TransactionData returns m as the OpenID4VP transaction data that a wallet
// shows and signs, or the refusal that m would get as a root.
func (m *Mandate) TransactionData() (string, error) {
	if _, err := m.Check(0); err != nil {
		return "", err
	}
	data, err := canonical(struct {
		Type          string   `json:"type"`
		CredentialIDs []string `json:"credential_ids"`
		Mandate       *Mandate `json:"mandate"`
	}{TransactionType, []string{PIDCredential}, m})
	return b64.Encode(data), err
}

// An Approval is a root's transaction data, read as far as the profile reads it
// before it looks at the PID.
type Approval struct {
	// Type is that of the transaction data: [TransactionType], or an e-mandate's.
	Type string
	// Hash is what the key binding of Credential must list.
	Hash string
	// Credential is [PIDCredential] or [SCACredential].
	Credential string
	// Principal is set if the person acts for a legal person.
	Principal *Principal

	mandate *jsontree.Node
	accepts Extensions
}

// Approval reads a root's transaction data. It must be canonical, so that the
// wallet and the verifier cannot have read different things in it.
func (x Extensions) Approval(r Root) (*Approval, error) {
	envelope, err := readTransactionData(r.TransactionData)
	if err != nil {
		return nil, err
	}
	kind, _ := envelope.Get("type").Str()
	approval := &Approval{
		Type: strings.Clone(kind), Hash: b64.Hash(r.TransactionData), Credential: PIDCredential,
		mandate: envelope.Get("mandate"), accepts: x,
	}
	var f faults
	switch {
	case kind == TransactionType && r.Mandate != nil:
		return nil, Malformed.RefuseAt(0, "root.mandate must be left out when the transaction data holds the mandate")
	case kind == TransactionType && approval.mandate != nil:
		f.closed(envelope, "the transaction data", "type", "credential_ids", "mandate", "transaction_data_hashes_alg")
	case x.takesAsEMandate(kind, r):
		if err := x.readEMandate(approval, envelope, r); err != nil {
			return nil, err
		}
	default:
		return nil, TxDataMismatch.RefuseAt(0, "the transaction data must be of type %s and hold a mandate", TransactionType)
	}
	if n := approval.mandate.Get("principal"); n != nil {
		approval.Principal = f.principal(n)
	}
	if f.first != nil {
		return nil, Malformed.RefuseAt(0, "%v", f.first)
	}
	if approval.Principal != nil && !x.LegalPerson {
		return nil, RootPolicy.RefuseAt(0, "this service does not accept mandates on behalf of a legal person")
	}
	return approval, nil
}

// Mandate parses the mandate that was put to the person.
func (a *Approval) Mandate() (*Received, error) { return a.accepts.receive(a.mandate, 0) }

func readTransactionData(encoded string) (*jsontree.Node, error) {
	envelope, err := readCanonical(encoded)
	if err != nil {
		return nil, Malformed.RefuseAt(0, "the transaction data: %v", err)
	}
	return envelope, nil
}

func readCanonical(encoded string) (*jsontree.Node, error) {
	data, err := b64.Decode(encoded)
	if err != nil {
		return nil, errors.New("it must be unpadded base64url")
	}
	node, err := jsontree.Parse(data)
	if err != nil {
		return nil, err
	}
	if form, err := node.Canonical(); err != nil || !bytes.Equal(form, data) {
		return nil, errors.New("it must be canonical JSON (RFC 8785)")
	}
	return node, nil
}
