// Package directory holds what an operator knows about accounts and a mandate does
// not: whom each account pays, and who holds it. Either comes from a CSV file or
// from an HTTP service. Use them as a gateway.Guard's Payees and Owners.
package directory

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const maxValueBytes = 1024

// reformatted matches what spreadsheets make of a long number: 9.99E+13,
// 99,999,912,345,678 or 12345678.00.
var reformatted = regexp.MustCompile(`^(\d([.,]\d+)?[Ee]\+\d+|\d[.,]\d+[Ee]\d+|\d{1,3}(,\d{3})+|\d+[.,]0{1,2})$`)

// checkValue refuses text that can match no call, or the wrong one.
func checkValue(what, text string) error {
	switch {
	case text == "":
		return fmt.Errorf("the %s is missing", what)
	case len(text) > maxValueBytes:
		return fmt.Errorf("the %s is longer than %d bytes", what, maxValueBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("the %s is not UTF-8; save the file as CSV UTF-8", what)
	case strings.ContainsFunc(text, isInvisible):
		return fmt.Errorf("the %s %+q has an invisible character in it; type it again", what, text)
	case strings.ContainsAny(text, ".,+") && reformatted.MatchString(text), text[0] == '#' && strings.Trim(text, "#") == "":
		return fmt.Errorf("the %s %s was rewritten by a spreadsheet; format the column as text and enter it again", what, text)
	}
	return nil
}

func isInvisible(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r)
}

func readAccount(text string) (string, error) {
	if utf8.ValidString(text) {
		text = binding.NormalizeAccount(text)
	}
	return text, checkValue("account", text)
}

// readHost asks for a dot, without which a name or an account would pass for a host.
func readHost(text string) (string, error) {
	host := strings.ToLower(strings.TrimSpace(text))
	switch dot := strings.LastIndexByte(host, '.'); {
	case host == "":
		return "", errors.New("the counterparty is missing")
	case dot < 0 || !mandate.IsHost(host) || host[dot+1] < 'a':
		return "", fmt.Errorf("the counterparty must be a host name such as water.example, not %.80q", text)
	}
	return host, nil
}
