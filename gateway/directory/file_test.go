package directory_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/procura/procura/gateway/directory"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/verifier"
)

const (
	waterIBAN = "DE66999999990000000002"
	rows      = "water.example," + waterIBAN + "\npower.example,00123\n"
	clean     = "counterparty,account\n" + rows
)

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "list.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestPayeesHoweverTheyAreSaved(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":              clean,
		"BOM and CRLF":       "\ufeff" + replace("\n", "\r\n"),
		"CR":                 replace("\n", "\r"),
		"UTF-16 and tabs":    must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t"))),
		"semicolons":         "sep=;\n" + replace(",", ";"),
		"title rows":         "The \"approved\" payees,\nSource,bank.example\n,\n" + clean,
		"title, no header":   "Approved payees\n\n" + rows,
		"blank rows":         replace("\n", "\n\n , \n"),
		"comments":           "# kept by treasury\n" + clean + "# gas.example,1\n",
		"another header":     " HOST , Iban \n" + rows,
		"no header":          strings.TrimSpace(rows),
		"no header, swapped": waterIBAN + ";water.example\n00123;power.example\n",
		"more columns":       "#,Payee,Account No.,Domain,\n1,\"Water, Inc\"," + waterIBAN + ",water.example,\n2,M\xfcller,00123,power.example\n",
		"as typed":           replace(waterIBAN, " de66 9999\u00a09999 0000 0000 02 ", "water", "Water"),
		"quoted":             replace(waterIBAN, ` "`+waterIBAN+`"`, "00123", `"=""00123"""`),
		"kept as text":       replace("00123", "'00123"),
		"two files joined":   clean + "\ufeff" + clean,
	} {
		payees, err := directory.ReadPayees(file(t, text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		for account, want := range map[string]string{waterIBAN: "water.example", "00123": "power.example", "123": "", "account": "", "1": "", "": ""} {
			if got := must.Get(payees.Counterparty(t.Context(), account)); got != want {
				t.Errorf("%s: %q is paid to %q, want %q", name, account, got, want)
			}
		}
	}
}

func TestFaultsInAPayeeFile(t *testing.T) {
	for row, want := range map[string]string{
		"gas.example,9.99E+13":                      "the account 9.99E+13 was rewritten by a spreadsheet",
		`gas.example,"9,99E+13"`:                    "the account 9,99E+13 was rewritten",
		"gas.example,12345678.0":                    "the account 12345678.0 was rewritten",
		`gas.example,"12,345,678"`:                  "the account 12,345,678 was rewritten",
		"gas.example,########":                      "the account ######## was rewritten",
		"gas.example," + strings.ToLower(waterIBAN): "the account " + waterIBAN + " belongs to gas.example here and to water.example on line 3",
		"gas.example,":                              "the account is missing",
		",7":                                        "the counterparty is missing",
		"Gas Company,7":                             "the counterparty must be a host name",
		"gas.example,7" + strings.Repeat(",", 256<<10): "this row is longer than",
		"gas.example,7,8":                           "this row has 3 cells",
		"gas.example,\"7\nmore.example,8":           "extraneous or missing \"",
		"gas.example,7\u200b":                       `the account "7\u200b" has an invisible character`,
		"gas.example,DE66\xa09999":                  "the account is not UTF-8",
		"gas.example," + strings.Repeat("7", 70000): "the account is longer than",
	} {
		_, err := directory.ReadPayees(file(t, "Payees\n"+clean+row+"\n"))
		wantError(t, err, "list.csv:5: "+want)
	}
	for text, want := range map[string]string{
		" \n":                               "empty",
		"Payees\ncounterparty,account\n,\n": "list.csv:2: there is no row under the header",
		"Payees\nacme.example,7\n" + clean:  "list.csv:2: this row comes before the header on line 3",
		"PK\x03\x04":                        "save the sheet as CSV",
		"Water,water.example,7\n":           "no table was found",
		"Gas Company,7\n" + rows:            "list.csv:1: the counterparty must be",
		"gas.example,\n" + rows:             "list.csv:1: the account is missing",
		"gas.example;7\n" + rows:            "list.csv:2:",
		"Water,water.example,7\n" + rows:    "list.csv:1:",
	} {
		_, err := directory.ReadPayees(file(t, text))
		wantError(t, err, want)
	}
}

func TestBlankLinesAreNoLongRow(t *testing.T) {
	for _, blank := range []string{"\n", "\r\n", "\r\r\n"} {
		payees := must.Get(directory.ReadPayees(file(t, clean+strings.Repeat(blank, 300_000)+"gas.example,7\n")))
		if must.Get(payees.Counterparty(t.Context(), "7")) != "gas.example" {
			t.Errorf("the row after %q is lost", blank)
		}
	}
}

func TestWrongCheckDigitsAreCountedAndKept(t *testing.T) {
	const mistyped = "DE67999999990000000002"
	payees := must.Get(directory.ReadPayees(file(t, clean+"gas.example,"+mistyped+"\n")))
	if count, line := payees.Mistyped(); count != 1 || line != 4 || must.Get(payees.Counterparty(t.Context(), mistyped)) != "gas.example" {
		t.Fatalf("got %d on line %d", count, line)
	}
}

func TestPayeesAgreeWithAMap(t *testing.T) {
	random, payees, model := rand.New(rand.NewPCG(1, 2)), new(directory.Payees), map[string]string{}
	for line := range 50_000 {
		account, host := fmt.Sprint(random.IntN(40_000)), fmt.Sprintf("h%d.example", random.IntN(2))
		if got := must.Get(payees.Counterparty(t.Context(), account)); got != model[account] {
			t.Fatalf("%s is paid to %q, want %q", account, got, model[account])
		}
		if model[account] == "" {
			model[account] = host
		}
		if err := payees.Add(host, account, line); (err == nil) != (model[account] == host) {
			t.Fatalf("adding %s under %s: %v", account, host, err)
		}
	}
}

func FuzzPayees(f *testing.F) {
	f.Add(clean)
	f.Add("a\n\"b\";c.d\r\n'1;e.f")
	path := file(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := directory.ReadPayees(path); err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

func person(issuer, claims string) *verifier.Principal {
	return &verifier.Principal{Issuer: issuer, Claims: []byte(claims)}
}

func TestOwners(t *testing.T) {
	const italy, spain = "https://pid.it.example", "https://pid.es.example"
	claim := must.Get(directory.ParseClaim("tax_id"))
	owners := must.Get(directory.ReadOwners(file(t, "Account holders\nID;Tax ID;IBAN;Issuer\n1;007;joint;\n2;008;joint;\n3;007;spanish;"+spain+"\n"), claim, italy))
	for _, c := range []struct {
		issuer, id, account string
		want                bool
	}{
		{italy, `"007"`, "joint", true}, {italy, `"008"`, "joint", true}, {spain, `"007"`, "spanish", true},
		{spain, `"007"`, "joint", false}, {italy, `"007"`, "spanish", false}, {italy, `7`, "joint", false}, {italy, `"1"`, "joint", false},
	} {
		if got := must.Get(owners.Owns(t.Context(), person(c.issuer, `{"tax_id":`+c.id+`}`), c.account)); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
	_, err := owners.Owns(t.Context(), person(italy, `{"personal_administrative_number":"007"}`), "joint")
	wantError(t, err, "tax_id")

	for text, want := range map[string]string{
		"issuer,id,account\r\n":                "list.csv:1: there is no row under the header",
		"i,7,8\nissuer,id,account\nj,7,8\n":    "list.csv:1: this row comes before the header on line 2",
		"id,account\n7,a\n":                    "list.csv:2: the issuer is missing",
		"issuer,id,account\ni,9.99E+13,a\n":    "list.csv:2: the id 9.99E+13 was rewritten",
		"issuer,id,account\ni,,a\n":            "list.csv:2: the id is missing",
		"issuer,name,account\ni,Maria Rossi,a": "it needs a header",
	} {
		_, err := directory.ReadOwners(file(t, text), claim, "")
		wantError(t, err, want)
	}
}

func TestANameIsNoIdentifier(t *testing.T) {
	for name := range strings.FieldsSeq("family_name given_name familyName birthdate place_of_birth address email phone_number nationalities sex age_in_years issuing_authority date_of_expiry") {
		_, err := directory.ParseClaim(name)
		wantError(t, err, "two people can have the same "+name)
	}
	for name := range strings.FieldsSeq("personal_administrative_number document_number tax_id_code national_id bsn") {
		must.Get(directory.ParseClaim(name))
	}
}
