package binding

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
)

// A Mapping says what a route or tool does, and where in a call to find it.
// A value is named by a [Pointer] into the body or arguments, by "path:NAME" or
// by "query:NAME". Action, Amount, Payee and Owner must all be set, so that
// forgetting one never switches a check off.
type Mapping struct {
	Action string `json:"action,omitzero"`
	Body   Format `json:"body,omitzero"`
	// Namespace is the one that an XML body must be in; by default, none.
	Namespace string `json:"namespace,omitzero"`
	Amount    Amount `json:"amount,omitzero"`
	Payee     Payee  `json:"payee,omitzero"`
	Owner     Owner  `json:"owner,omitzero"`
	Require   []Rule `json:"require,omitzero"`
	// Fields, unless nil, are the only parts of the body allowed beside those
	// that are read. Each pointer allows everything beneath it.
	Fields []string `json:"fields,omitzero"`
	// Query, unless nil, are the only query parameters allowed beside those
	// that are read.
	Query []string `json:"query,omitzero"`
}

// An Amount says where a call's amount is, or with None that it moves no money.
type Amount struct {
	None  bool   `json:"-"`
	Value string `json:"value,omitzero"`
	Unit  Unit   `json:"unit,omitzero"`
	// Currency names a value, or is itself a code such as EUR.
	Currency string `json:"currency,omitzero"`
	// Exponents gives the API's number of decimals for the currencies in which
	// its minor unit is not that of ISO 4217.
	Exponents map[string]int `json:"exponents,omitzero"`
	// MaxItems bounds how many amounts a "*" may sum. The default is 1,000.
	MaxItems int `json:"max_items,omitzero"`
}

// A Unit is how an API writes amounts.
type Unit string

// The units.
const (
	Decimal Unit = "decimal" // 42.50
	Minor   Unit = "minor"   // 4250
)

// A Payee says who is paid: the holder of an Account, a Host that the call
// names, always the same Fixed host, or None. Beside Account, Fixed is who is
// paid when the call names no account.
type Payee struct {
	None    bool   `json:"-"`
	Account string `json:"account,omitzero"`
	// Scheme and Secondary name further parts of the account, which is then
	// SCHEME:ACCOUNT:SECONDARY. A call may leave Secondary out.
	Scheme    string `json:"scheme,omitzero"`
	Secondary string `json:"secondary,omitzero"`
	Host      string `json:"host,omitzero"`
	Fixed     string `json:"fixed,omitzero"`
}

// An Owner says who makes sure that the account acted on is the signer's: the
// guard, by a Check of Account; the Upstream service; or None, if no account is
// involved. Account may be "fixed:NAME" if calls draw on one that they do not name.
type Owner struct {
	None     bool   `json:"-"`
	Upstream bool   `json:"-"`
	Account  string `json:"account,omitzero"`
	Check    Check  `json:"check,omitzero"`
}

// A Check is how a guard learns whose account it is.
type Check string

// The checks.
const (
	Enrolment Check = "enrolment"
	Claim     Check = "claim"
)

// A Rule is a condition on the value At, given by one of Is, In and Equals.
type Rule struct {
	At string   `json:"at"`
	Is Presence `json:"is,omitzero"`
	// In lists the allowed values, as text.
	In []string `json:"in,omitzero"`
	// Equals names another value of the same call.
	Equals string `json:"equals,omitzero"`
	// Optional lets a call without the value pass In or Equals.
	Optional bool `json:"optional,omitzero"`
	// Reason is told to a caller who breaks the rule.
	Reason string `json:"reason,omitzero"`
}

// A Presence says whether a value must be there. JSON's null counts as absent.
type Presence string

// The presences.
const (
	Present Presence = "present"
	Absent  Presence = "absent"
)

// The same members without the methods below.
type (
	amountMembers Amount
	payeeMembers  Payee
	ownerMembers  Owner
)

// MarshalJSONTo writes "none" or an object.
func (a Amount) MarshalJSONTo(out *jsontext.Encoder) error {
	return marshalSetting(out, amountMembers(a), word{"none", &a.None})
}

// UnmarshalJSONFrom reads "none" or an object.
func (a *Amount) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*a = Amount{}
	return unmarshalSetting(in, (*amountMembers)(a), amountExample, word{"none", &a.None})
}

// MarshalJSONTo writes "none" or an object.
func (p Payee) MarshalJSONTo(out *jsontext.Encoder) error {
	return marshalSetting(out, payeeMembers(p), word{"none", &p.None})
}

// UnmarshalJSONFrom reads "none" or an object.
func (p *Payee) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*p = Payee{}
	return unmarshalSetting(in, (*payeeMembers)(p), payeeExample, word{"none", &p.None})
}

// MarshalJSONTo writes "none", "upstream" or an object.
func (o Owner) MarshalJSONTo(out *jsontext.Encoder) error {
	return marshalSetting(out, ownerMembers(o), word{"none", &o.None}, word{"upstream", &o.Upstream})
}

// UnmarshalJSONFrom reads "none", "upstream" or an object.
func (o *Owner) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*o = Owner{}
	return unmarshalSetting(in, (*ownerMembers)(o), ownerExample, word{"none", &o.None}, word{"upstream", &o.Upstream})
}

const (
	amountExample = "{value: /amount, unit: decimal, currency: /currency}, or none if the call moves no money"
	payeeExample  = "{account: /creditor/iban}, {host: /payee}, {fixed: shop.example}, or none if the call pays nobody"
	ownerExample  = "{account: /debtor/iban, check: enrolment}, upstream if the API checks whose account it is, or none if no account is involved"
)

// A word can stand in place of a setting's object.
type word struct {
	text string
	set  *bool
}

func marshalSetting(out *jsontext.Encoder, members any, words ...word) error {
	if i := slices.IndexFunc(words, func(w word) bool { return *w.set }); i >= 0 {
		return out.WriteToken(jsontext.String(words[i].text))
	}
	return json.MarshalEncode(out, members)
}

func unmarshalSetting(in *jsontext.Decoder, members any, example string, words ...word) error {
	if in.PeekKind() == '{' {
		return json.UnmarshalDecode(in, members)
	}
	value, err := in.ReadValue()
	if err != nil {
		return err
	}
	for _, w := range words {
		if strings.EqualFold(string(value), `"`+w.text+`"`) {
			*w.set = true
			return nil
		}
	}
	return fmt.Errorf("write %s", example)
}
