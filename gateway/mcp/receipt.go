package mcp

import "github.com/procura/procura/receipt"

func putReceipt(result *object, signed string) {
	if signed != "" {
		result.open("_meta").set(receipt.MetaKey, quote(signed))
	}
}

// receiptData is the data of a JSON-RPC error, which has no _meta.
func receiptData(signed string) []byte {
	data := new(object)
	data.set(receipt.MetaKey, quote(signed))
	return data.bytes()
}

func (f *fault) withReceipt(signed string) *fault {
	if signed != "" {
		f.Data = receiptData(signed)
	}
	return f
}
