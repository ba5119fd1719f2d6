package mcp

import (
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/receipt"
)

func putReceipt(result *mcpwire.Object, signed string) {
	if signed != "" {
		result.Open("_meta").Set(receipt.MetaKey, mcpwire.Quote(signed))
	}
}

// putErrorReceipt leaves alone the data that a server put in its error.
func putErrorReceipt(answer *mcpwire.Message, signed string) {
	if failure := answer.Child("error"); signed != "" && failure != nil && !failure.Has("data") {
		failure.Set("data", receiptData(signed))
	}
}

// receiptData is the data of a JSON-RPC error, which has no _meta.
func receiptData(signed string) []byte {
	data := new(mcpwire.Object)
	data.Set(receipt.MetaKey, mcpwire.Quote(signed))
	return data.Bytes()
}

func withReceipt(f *mcpwire.Fault, signed string) *mcpwire.Fault {
	if signed != "" {
		f.Data = receiptData(signed)
	}
	return f
}
