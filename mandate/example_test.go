package mandate_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/procura/procura/mandate"
)

func Example() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	agent, err := mandate.NewAgent(key.Public())
	if err != nil {
		log.Fatal(err)
	}
	start := time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)
	bills := mandate.Mandate{
		Version:        mandate.Version,
		ID:             rand.Text(),
		Agent:          agent,
		Purpose:        "Pay the water bills",
		Actions:        []string{"payments.transfer"},
		Counterparties: []string{"water.example"},
		Limits:         &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
		NotBefore:      start.Unix(),
		Expires:        start.AddDate(0, 0, 30).Unix(),
		Delegation:     &mandate.Delegation{MaxDepth: 1},
	}
	for _, term := range bills.Terms() {
		fmt.Printf("%s: %s\n", term.Label, term.Text)
	}

	// An agent cannot pass on more than it was given.
	parent, err := bills.Check(0)
	if err != nil {
		log.Fatal(err)
	}
	child := bills
	child.ID, child.Delegation = rand.Text(), nil
	child.Counterparties = []string{"casino.example"}
	if _, err := parent.Delegate(key, child, start); errors.Is(err, mandate.AttenuationViolation) {
		fmt.Println(err)
	}
	// Output:
	// Purpose: Pay the water bills
	// May do: payments.transfer
	// May pay: water.example
	// Each payment: no limit
	// In total: at most 300.00 EUR
	// Valid: from 1 March 2027, 09:00 UTC until 31 March 2027, 09:00 UTC
	// Sub-agents: allowed, within these limits; they cannot pass it on
	// ATTENUATION_VIOLATION at depth 1: counterparties must be covered by the parent's
}

func ExampleParseDecimal() {
	decimals, _ := mandate.Decimals("KWD")
	fils, err := mandate.ParseDecimal("15.25", decimals)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fils, "minor units are", mandate.Amount{Value: fils, Currency: "KWD"})
	// Output: 15250 minor units are 15.250 KWD
}
