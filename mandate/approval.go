package mandate

import (
	"bytes"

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
	}{TransactionType, []string{"pid"}, m})
	return b64.Encode(data), err
}

// An Approval is a root's transaction data, read as far as the profile reads it
// before it looks at the PID.
type Approval struct {
	// Hash is what the wallet's key binding must list.
	Hash string
	// Principal is set if the person acts for a legal person.
	Principal *Principal

	mandate *jsontree.Node
}

// Approval reads the root's transaction data. It must be canonical, so that the
// wallet and the verifier cannot have read different things in it.
func (r Root) Approval() (*Approval, error) {
	envelope, err := readTransactionData(r.TransactionData)
	if err != nil {
		return nil, err
	}
	approval := &Approval{Hash: b64.Hash(r.TransactionData), mandate: envelope.Get("mandate")}
	switch kind := envelope.Get("type"); {
	case kind.Equals(TransactionType) && r.Mandate != nil:
		return nil, Malformed.RefuseAt(0, "root.mandate must be left out when the transaction data holds the mandate")
	case kind.Equals(EMandateType):
		return nil, RootPolicy.RefuseAt(0, "this service does not accept e-mandates; ask for a %s", TransactionType)
	case !kind.Equals(TransactionType) || approval.mandate == nil:
		return nil, TxDataMismatch.RefuseAt(0, "the transaction data must be of type %s and hold a mandate", TransactionType)
	}
	var f faults
	f.closed(envelope, "the transaction data", "type", "credential_ids", "mandate", "transaction_data_hashes_alg")
	if n := approval.mandate.Get("principal"); n != nil {
		approval.Principal = f.principal(n)
	}
	if f.first != nil {
		return nil, Malformed.RefuseAt(0, "%v", f.first)
	}
	return approval, nil
}

// Mandate parses the mandate that was put to the person.
func (a *Approval) Mandate() (*Received, error) { return receive(a.mandate, 0) }

func readTransactionData(encoded string) (*jsontree.Node, error) {
	data, err := b64.Decode(encoded)
	if err != nil {
		return nil, Malformed.RefuseAt(0, "the transaction data must be unpadded base64url")
	}
	envelope, err := jsontree.Parse(data)
	if err != nil {
		return nil, Malformed.RefuseAt(0, "the transaction data: %v", err)
	}
	if form, err := envelope.Canonical(); err != nil || !bytes.Equal(form, data) {
		return nil, Malformed.RefuseAt(0, "the transaction data must be canonical JSON (RFC 8785)")
	}
	return envelope, nil
}
