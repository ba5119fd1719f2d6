package verifier

import (
	"cmp"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/receipt"
	"github.com/procura/procura/verifier/ledger"
)

// countedReceiptsPerSecond bounds the receipts for refusals that no signer's rate
// bounds: anyone who holds a copy of a call can have it refused again.
const countedReceiptsPerSecond = 100

// Receipt returns the signed receipt of a call that has ended with outcome, or
// "" unless the request asked for one and the verifier has a key for them.
func (c *Verified) Receipt(outcome ledger.Outcome) (string, error) {
	if c.receipts == nil {
		return "", nil
	}
	r := c.receipt(c.ID(), c.position)
	r.Decision, r.Outcome = receipt.Allow, string(cmp.Or(outcome, ledger.OutcomeUnknown))
	return r.Sign(c.receipts.ReceiptKey)
}

// attachReceipt signs a refusal that is recorded at a position, or only counted.
// The refusal stands whether or not it gets its receipt.
func (v *Verifier) attachReceipt(call *Verified, refusal *mandate.Refusal, at audit.Position) {
	if call.receipts == nil || at.Hash == "" && !v.countedReceipts.Allow() {
		return
	}
	r := call.receipt(refusal.Decision, at)
	r.Decision, r.Code = receipt.Deny, refusal.Code
	refusal.Receipt, _ = r.Sign(v.config.ReceiptKey)
}

func (c *Verified) receipt(id string, at audit.Position) *receipt.Receipt {
	r := &receipt.Receipt{
		Issuer: c.request.Audience, IssuedAt: c.time.Unix(), ID: id, InvocationHash: c.invocationHash,
		Action: c.invocation.Action, Counterparty: c.invocation.Counterparty, Amount: c.invocation.Amount,
	}
	if at.Hash != "" {
		r.Audit = &receipt.Place{Log: c.receipts.Ledger.ID(), Position: at}
	}
	return r
}
