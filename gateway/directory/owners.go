package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// A Claim names the PID attribute by which account holders are known. The zero
// value is personal_administrative_number.
type Claim struct{ name string }

// shared matches the attributes that two people can have in common, or that pass
// from one person to another.
var shared = regexp.MustCompile(`(?i)name|birth|address|resident|street|locality|region|postal|countr|national(ity|ities)|` +
	`mail|phone|msisdn|picture|portrait|issuing|issuance|expiry|trust_anchor|attestation|(^|[_.])(age|sex|gender|date|city|title)([_.]|$)`)

// ParseClaim refuses a claim that does not identify one person, such as a name.
func ParseClaim(name string) (Claim, error) {
	if shared.MatchString(name) {
		return Claim{}, fmt.Errorf("two people can have the same %s, and either could then use the other's accounts; "+
			"name an identifier, such as %s", name, Claim{})
	}
	return Claim{name}, nil
}

func (c Claim) String() string { return cmp.Or(c.name, "personal_administrative_number") }

// A holding says that a person holds an account. The issuer is part of who the
// person is, since two countries can issue the same number.
type holding struct {
	Issuer  string `json:"issuer"`
	Claim   string `json:"claim"`
	ID      string `json:"id"`
	Account string `json:"account"`
}

// key is unambiguous, since what is stored has no control character.
func (h holding) key() string { return h.Issuer + "\x00" + h.ID + "\x00" + h.Account }

func (c Claim) holding(person *verifier.Principal, account string) (holding, error) {
	id, ok := person.Claim(c.String())
	if !ok {
		return holding{}, mandate.AccountNotOwned.Refuse("this service knows account holders by the PID claim %s; approve a mandate that discloses it", c)
	}
	return holding{person.Issuer, c.String(), id, account}, nil
}

// Owners is a register of account holders in memory.
type Owners struct {
	claim Claim
	table table
}

// ReadOwners reads a CSV file with the columns issuer, id and account. issuer
// stands for a row that names none. An error names the file and the line.
func ReadOwners(path string, claim Claim, issuer string) (*Owners, error) {
	owners := layout{
		columns: []column{
			{titles: []string{"issuer", "iss", "pidissuer"}, optional: true},
			{titles: []string{strings.Map(titleLetter, claim.String()), "identifier", "id"}},
			accountColumn,
		},
		isRow: func(cells []string) bool {
			return strings.ContainsAny(cells[1], digits) && strings.ContainsAny(cells[2], digits)
		},
		expected: "it needs a header with the columns id and account, and issuer unless that is set for the whole file",
	}
	o := &Owners{claim: claim}
	err := owners.read(path, func(line int, cells []string) error {
		account, err := readAccount(cells[2])
		h := holding{Issuer: cmp.Or(cells[0], issuer), ID: cells[1], Account: account}
		if err := cmp.Or(checkValue("id", h.ID), err); err != nil {
			return err
		}
		if h.Issuer == "" {
			return errors.New("the issuer is missing, and two countries can issue the same number; name the PID provider in a column issuer, or set issuer for the whole file")
		}
		if err := checkValue("issuer", h.Issuer); err != nil {
			return err
		}
		o.table.add(h.key(), "", line)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

// Owns fails only with a refusal, if the person did not disclose the claim.
func (o *Owners) Owns(_ context.Context, person *verifier.Principal, account string) (bool, error) {
	h, err := o.claim.holding(person, account)
	if err != nil {
		return false, err
	}
	_, owns := o.table.find(h.key())
	return owns, nil
}
