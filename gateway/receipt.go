package gateway

import (
	"net/http"
	"strings"

	"github.com/procura/procura/receipt"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

func prefersReceipt(header http.Header) bool {
	for _, line := range header["Prefer"] {
		for preference := range strings.SplitSeq(line, ",") {
			name, _, _ := strings.Cut(preference, ";")
			if strings.EqualFold(strings.TrimSpace(name), receipt.Preference) {
				return true
			}
		}
	}
	return false
}

// Receipt returns the receipt of a call that has ended, or "" if it gets none.
// The answer is delivered even if the key cannot sign.
func (o *Operation) Receipt(call *verifier.Verified, outcome ledger.Outcome) string {
	signed, err := call.Receipt(outcome)
	if err != nil {
		o.complain("a receipt could not be signed", err, "decision", call.ID())
	}
	return signed
}
