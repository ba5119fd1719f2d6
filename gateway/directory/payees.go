package directory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/mandate/binding"
)

// Payees is a payee directory in memory. The zero value is empty. Once filled, it
// is safe for concurrent use.
type Payees struct {
	table table
	// mistyped counts the IBANs whose check digits are wrong.
	mistyped, firstMistyped int
}

var accountColumn = column{titles: []string{"account", "iban", "accountnumber", "accountid", "accountno", "creditoraccount"}}

var payeeLayout = layout{
	columns: []column{{titles: []string{"counterparty", "host", "hostname", "domain", "payee"}}, accountColumn},
	guess:   guessPayeeColumns,
	isRow: func(cells []string) bool {
		_, err := readHost(cells[0])
		return err == nil && cells[1] != ""
	},
	expected: "it needs the columns counterparty and account, as in the row water.example,DE66999999990000000002, " +
		"and with more columns a header that names those two",
}

// guessPayeeColumns takes a row of two cells of which one is a host.
func guessPayeeColumns(cells []string) []int {
	var filled []int
	for place, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			filled = append(filled, place)
		}
	}
	if len(filled) != 2 {
		return nil
	}
	for range filled {
		if _, err := readHost(cells[filled[0]]); err == nil {
			return filled
		}
		slices.Reverse(filled)
	}
	return nil
}

// ReadPayees reads a CSV file with the columns counterparty and account. An error
// names the file and the line.
func ReadPayees(path string) (*Payees, error) {
	p := new(Payees)
	err := payeeLayout.read(path, func(line int, cells []string) error { return p.Add(cells[0], cells[1], line) })
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Add says that paying an account pays a counterparty. line is where the operator
// wrote that, for later errors to point to.
func (p *Payees) Add(counterparty, account string, line int) error {
	host, err := readHost(counterparty)
	if err != nil {
		return err
	}
	if account, err = readAccount(account); err != nil {
		return err
	}
	if e := p.table.add(account, host, line); p.table.value(e) != host {
		return fmt.Errorf("the account %s belongs to %s here and to %s on line %d; it can have only one counterparty",
			account, host, p.table.value(e), e.line)
	}
	if binding.MistypedIBAN(account) {
		if p.mistyped++; p.mistyped == 1 {
			p.firstMistyped = line
		}
	}
	return nil
}

// Mistyped returns how many IBANs have wrong check digits, and the line of the
// first. They are kept, since test systems use such numbers.
func (p *Payees) Mistyped() (count, firstLine int) { return p.mistyped, p.firstMistyped }

// Counterparty returns "" for an account that is not listed. It never fails.
func (p *Payees) Counterparty(_ context.Context, account string) (string, error) {
	e, _ := p.table.find(account)
	return p.table.value(e), nil
}
