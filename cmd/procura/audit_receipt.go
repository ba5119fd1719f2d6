package main

import (
	"crypto"
	"fmt"
	"io"
	"strings"

	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/receipt"
)

func publicKeys(refs []string) (keys []crypto.PublicKey, err error) {
	keys = make([]crypto.PublicKey, len(refs))
	for i, ref := range refs {
		if keys[i], err = keyref.Public(ref); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// loadReceipts reads files that each hold a receipt, bare or as its header line.
func loadReceipts(paths, keyRefs []string) (receipts []*receipt.Receipt, err error) {
	keys, err := publicKeys(keyRefs)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := textfile.Read(path, 16<<10)
		if err != nil {
			return nil, fmt.Errorf("receipt %s: %w", path, err)
		}
		text := string(data)
		r, err := receipt.Open(strings.TrimSpace(text[strings.IndexByte(text, ':')+1:]), keys...)
		if err != nil {
			return nil, failure{fmt.Errorf("receipt %s: %w", path, err)}
		}
		receipts = append(receipts, r)
	}
	return receipts, nil
}

func printReceipt(w io.Writer, path string, r *receipt.Receipt) {
	what := r.Action
	if r.Amount != nil {
		what += " of " + r.Amount.String()
	}
	fmt.Fprintf(w, "it holds record %d of the receipt %s: %s\n", r.Audit.Seq, path, printable(fmt.Sprintf("%s, %s %s%s", what, r.Decision, r.Code, r.Outcome)))
}
