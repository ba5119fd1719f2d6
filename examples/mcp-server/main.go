// Command mcp-server is an MCP server on the Go SDK that guards its own tools, at
// /mcp. Its file says whom to trust and where the ledger and the audit log are.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/procura/procura/service"
)

func main() {
	file := flag.String("config", "procura.yaml", "the configuration `file`")
	flag.Parse()
	if err := service.Run(context.Background(), *file, guardedTools); err != nil {
		log.Fatal(err)
	}
}
