// Command bank is a payment API with the guard inside it, as net/http middleware.
// Its file says whom to trust and where the ledger and the audit log are.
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
	if err := service.Run(context.Background(), *file, newBooks().guardedAPI); err != nil {
		log.Fatal(err)
	}
}
