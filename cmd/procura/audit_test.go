package main

import (
	"errors"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/keyref"
)

type loggedPayment struct {
	Amount int `json:"amount"`
}

func (loggedPayment) EventName() string { return "payment" }

// writeLog is the transcripts' "writelog DIR KEY N": it adds N records to a log.
func writeLog() {
	key, err := keyref.Open(os.Args[2])
	cobra.CheckErr(err)
	log, err := audit.Open(os.Args[1], audit.Options{Signer: key})
	cobra.CheckErr(err)
	n, err := strconv.Atoi(os.Args[3])
	for i := 0; i < n && err == nil; i++ {
		_, err = log.Commit(loggedPayment{i})
	}
	cobra.CheckErr(errors.Join(err, log.Close()))
}
