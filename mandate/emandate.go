package mandate

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// The credentials of a root, as DCQL queries and root.presentations name them.
const (
	PIDCredential            = "pid"
	SCACredential            = "sca"
	RepresentationCredential = "representation"
)

// An EMandate says how to put a mandate to a wallet as a TS12 e-mandate. The
// zero value is the profile's default.
type EMandate struct {
	// Credential signs it: [SCACredential], the default, or [PIDCredential].
	Credential string
	// Type is [EMandateType], unless the attestation's issuer has its own name for it.
	Type string
	// Payee is shown as the one payee, and must cover all the counterparties. By
	// default a payee is shown only if the mandate has exactly one.
	Payee string
}

// The members of TS12's e-mandate and payment that the profile uses.
type (
	eMandatePayload struct {
		TransactionID string `json:"transaction_id"`
		Reference     string `json:"reference_number"`
		eMandateDates
		Purpose string           `json:"purpose"`
		Payment *eMandatePayment `json:"payment_payload,omitzero"`
	}
	eMandateDates struct {
		Start string `json:"start_date"`
		End   string `json:"end_date"`
	}
	eMandatePayment struct {
		TransactionID string `json:"transaction_id"`
		Payee         struct {
			ID      string `json:"id"`
			Name    string `json:"name"`
			Website string `json:"website,omitempty"`
		} `json:"payee"`
		Currency   string         `json:"currency"`
		Amount     jsontext.Value `json:"amount"`
		Estimated  bool           `json:"amount_estimated"`
		Recurrence struct {
			eMandateDates
			Frequency string `json:"frequency"`
			Options   struct {
				Variable bool           `json:"amount_variable"`
				Max      jsontext.Value `json:"max_amount,omitzero"`
				Total    jsontext.Value `json:"total_amount,omitzero"`
			} `json:"mit_options"`
		} `json:"recurrence"`
	}
)

// onDemand is TS12's frequency for payments that may come at any time.
const onDemand = "INDA"

// Root returns the root for m without its presentations: the transaction data
// that a wallet shows and signs, and the mandate that it stands for. It makes
// nothing that a verifier would refuse.
func (e EMandate) Root(m *Mandate) (Root, error) {
	received, err := m.Check(0)
	if err != nil {
		return Root{}, err
	}
	kind, dates := cmp.Or(e.Type, EMandateType), eMandateDates{utc(m.NotBefore), utc(m.Expires)}
	data, err := canonical(struct {
		Type          string          `json:"type"`
		CredentialIDs []string        `json:"credential_ids"`
		Algorithms    []string        `json:"transaction_data_hashes_alg"`
		Payload       eMandatePayload `json:"payload"`
	}{
		kind, []string{cmp.Or(e.Credential, SCACredential)}, []string{"sha-256"},
		eMandatePayload{m.ID, received.Hash, dates, m.EMandatePurpose(), e.payment(m, dates)},
	})
	if err != nil {
		return Root{}, Malformed.RefuseAt(0, "the e-mandate cannot be written as JSON").Because(err)
	}
	root := Root{TransactionData: b64.Encode(data)}
	if root.Mandate, err = json.Marshal(m); err != nil {
		return Root{}, err
	}
	strict := Extensions{EMandate: &EMandatePolicy{Types: []string{kind}}, LegalPerson: true}
	if _, err := strict.Approval(root); err != nil {
		return Root{}, err
	}
	return root, nil
}

func (e EMandate) payment(m *Mandate, dates eMandateDates) *eMandatePayment {
	payee := e.Payee
	if payee == "" && len(m.Counterparties) == 1 {
		payee = m.Counterparties[0]
	}
	if payee = lowerASCII(payee); payee == "" || m.Limits == nil {
		return nil
	}
	major := func(limit *int64) jsontext.Value {
		if limit == nil {
			return nil
		}
		return jsontext.Value(Amount{Value: *limit, Currency: m.Limits.Currency}.Decimal())
	}
	p := &eMandatePayment{
		TransactionID: m.ID, Currency: m.Limits.Currency,
		Amount: major(cmp.Or(m.Limits.PerOperation, m.Limits.Total)), Estimated: true,
	}
	p.Payee.ID, p.Payee.Name, p.Payee.Website = payee, payee, websiteOf(payee)
	p.Recurrence.eMandateDates, p.Recurrence.Frequency = dates, onDemand
	options := &p.Recurrence.Options
	options.Variable, options.Max, options.Total = true, major(m.Limits.PerOperation), major(m.Limits.Total)
	return p
}

func websiteOf(payee string) string {
	if strings.HasPrefix(payee, "*.") {
		return ""
	}
	return "https://" + payee
}

// EMandatePurpose returns the text in which a wallet shows m as an e-mandate.
// The profile fixes every character of it, so it cannot mention constraints.
func (m *Mandate) EMandatePurpose() string {
	var b strings.Builder
	if p := m.Principal; p != nil && p.Role != "" {
		fmt.Fprintf(&b, "On behalf of legal person %s as %s. ", p.EUID, p.Role)
	} else if p != nil {
		fmt.Fprintf(&b, "On behalf of legal person %s. ", p.EUID)
	}
	var limits []string
	if m.Limits != nil && m.Limits.PerOperation != nil {
		limits = append(limits, Amount{Value: *m.Limits.PerOperation, Currency: m.Limits.Currency}.String()+" per operation")
	}
	if total, ok := m.Total(); ok {
		limits = append(limits, total.String()+" in total")
	}
	fmt.Fprintf(&b, "Mandate for an AI agent. Actions: %s. Counterparties: %s. Limits: %s. Valid from %s to %s. Sub-delegation: ",
		strings.Join(m.Actions, ", "), cmp.Or(strings.Join(m.Counterparties, ", "), "any"),
		cmp.Or(strings.Join(limits, ", "), "none"), utc(m.NotBefore), utc(m.Expires))
	switch depth := m.MaxDepth(); depth {
	case 0:
		b.WriteString("not allowed.")
	case 1:
		b.WriteString("up to 1 level.")
	default:
		fmt.Fprintf(&b, "up to %d levels.", depth)
	}
	if m.Purpose != "" {
		b.WriteString(" Purpose: " + m.Purpose)
	}
	return b.String()
}

// ShownEMandate returns what a wallet, which never sees the mandate itself, reads
// in an e-mandate's transaction data: the credential to sign with, and the text
// to show.
func ShownEMandate(transactionData string) (credential, purpose string, err error) {
	envelope, err := readTransactionData(transactionData)
	if err != nil {
		return "", "", err
	}
	var f faults
	credential = f.eMandateEnvelope(envelope)
	shown := f.shown(envelope.Get("payload"))
	if f.require(shown.purpose.Is(jsontree.String), "payload.purpose", "there to be shown"); f.first != nil {
		return "", "", Malformed.RefuseAt(0, "%v", f.first)
	}
	return credential, shown.purpose.Text, nil
}
