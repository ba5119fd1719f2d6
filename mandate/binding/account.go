package binding

import (
	"slices"
	"strings"
	"unicode"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

const (
	partSeparator   = ":"
	maxAccountBytes = 256
	digits          = "0123456789"
	capitals        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// NormalizeAccount returns the form in which accounts are compared. Space around
// it is dropped. An IBAN, also as one part of SCHEME:ACCOUNT:SECONDARY, loses its
// spaces and is put in capitals. Any other id keeps its case.
func NormalizeAccount(account string) string {
	account = strings.TrimSpace(account)
	if !strings.Contains(account, partSeparator) {
		normal, _ := asIBAN(account)
		return normal
	}
	parts := strings.Split(account, partSeparator)
	for i, part := range parts {
		parts[i], _ = asIBAN(part)
	}
	return strings.Join(parts, partSeparator)
}

// MistypedIBAN reports whether an account, or a part of it, has the form of an
// IBAN and the wrong check digits. The account is in the form of [NormalizeAccount].
func MistypedIBAN(account string) bool {
	for part := range strings.SplitSeq(account, partSeparator) {
		if hasIBANForm(part) && mod97(part[4:]+part[:4]) != 1 {
			return true
		}
	}
	return false
}

func hasIBANForm(s string) bool {
	return len(s) >= 15 && len(s) <= 34 && only(s[:2], capitals) && only(s[2:4], digits) && only(s, digits+capitals)
}

// asIBAN returns s in the electronic form of ISO 13616, or else unchanged.
func asIBAN(s string) (string, bool) {
	iban := upperASCII(strings.Map(dropSpace, s))
	if !hasIBANForm(iban) {
		return s, false
	}
	// An id with more letters could be a case-sensitive token of the same
	// shape, so it must prove itself by its check digits.
	if !only(iban[4:], digits) && mod97(iban[4:]+iban[:4]) != 1 {
		return s, false
	}
	return iban, true
}

func dropSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return -1
	}
	return r
}

func only(s, alphabet string) bool { return strings.Trim(s, alphabet) == "" }

func mod97(s string) (remainder int) {
	for _, c := range s {
		if c <= '9' {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c-'A') + 10) % 97
		}
	}
	return remainder
}

// account returns an account, or one part of it.
func (s source) account(node *jsontree.Node) (string, error) {
	text, err := s.text(node)
	if err != nil {
		return "", err
	}
	if len(text) > maxAccountBytes {
		return "", mandate.RequestUnmapped.Refuse("%s is longer than %d bytes", s, maxAccountBytes)
	}
	if iban, ok := asIBAN(text); ok {
		return iban, nil
	}
	// The service may or may not trim an id, or round a number.
	if text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return "", mandate.RequestUnmapped.Refuse("%s has a control character, or space around it", s)
	}
	if node.Kind == jsontree.Number && !only(text, digits) {
		return "", mandate.RequestUnmapped.Refuse("%s must be a string or plain digits", s)
	}
	return text, nil
}

func distinct(accounts []string) []string {
	for i, account := range accounts {
		if strings.Contains(account, partSeparator) {
			accounts[i] = NormalizeAccount(account)
		}
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

func (c *compiler) owner(o Owner) source {
	switch {
	case o == Owner{None: true}, o == Owner{Upstream: true}:
		return source{}
	case o.None || o.Upstream || o.Account == "":
		c.fail("/owner", "write "+ownerExample)
	case o.Check != Enrolment && o.Check != Claim:
		c.fail("/owner/check", "write enrolment if the bank links approvals to accounts, or claim to look up an identifier from the PID")
	}
	if account, ok := strings.CutPrefix(o.Account, "fixed:"); ok && NormalizeAccount(account) != "" {
		return source{Pointer: Pointer{o.Account, []string{NormalizeAccount(account)}}, in: inMapping}
	}
	return c.value("/owner/account", o.Account)
}

func readOwners(c *call, owner source) ([]string, error) {
	if owner.in == nowhere {
		return nil, nil
	}
	nodes, err := c.find(owner)
	if err != nil {
		return nil, err
	}
	accounts := make([]string, len(nodes))
	for i, node := range nodes {
		if accounts[i], err = owner.account(node); err != nil {
			return nil, err
		}
	}
	return distinct(accounts), nil
}
