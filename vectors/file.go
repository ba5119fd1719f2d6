// Package vectors reads, runs and writes conformance vectors in the file format
// of Plenipo profile 0.2. Start with [Parse] and [File.Run].
package vectors

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/mandate"
)

const (
	profile      = "plenipo-0.2"
	maxFileBytes = 16 << 20
)

// A File is a list of vectors and the PID providers that they trust.
type File struct {
	Profile   string   `json:"profile"`
	Generated string   `json:"generated,omitempty"`
	Notes     string   `json:"notes,omitempty"`
	Issuers   []Issuer `json:"trustedIssuers"`
	Vectors   []Vector `json:"vectors"`
}

// An Issuer is a provider of credentials that is trusted by its key.
type Issuer struct {
	Name          string         `json:"iss"`
	JWK           jsontext.Value `json:"jwk"`
	WithoutStatus bool           `json:"withoutStatusList,omitzero"`
	// Types, if set, replace the usual vct. They are Procura's addition.
	Types []string `json:"vct,omitzero"`
}

// A Vector is one call and the decision that it must get.
type Vector struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	// Chain is kept as written, since it may be malformed on purpose.
	Chain      jsontext.Value `json:"chain"`
	Invocation *string        `json:"invocation"`
	Service    Service        `json:"verifier"`
	Expect     Decision       `json:"expect"`
}

// A Service is the verifier's side of a vector.
type Service struct {
	Audience string `json:"audience"`
	// Now is in Unix seconds.
	Now        int64     `json:"now"`
	States     Statement `json:"expected,omitzero"`
	Extensions Settings  `json:"extensions,omitzero"`
}

// A Statement is what the service reads in the call. A part that is null is one
// that the call does not have; for one that is left out, the agent's word is taken.
type Statement struct {
	Action       string         `json:"action,omitempty"`
	Counterparty jsontext.Value `json:"counterparty,omitzero"`
	Amount       jsontext.Value `json:"amount,omitzero"`
	// Arguments are a tool call's. They are Procura's addition.
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

func (s Statement) call() (mandate.Call, error) {
	counterparty, err := part[string](s.Counterparty)
	if err != nil {
		return mandate.Call{}, errors.New("verifier.expected.counterparty must be a string or null")
	}
	amount, err := part[mandate.Amount](s.Amount)
	members, _ := jsontree.Parse(s.Amount)
	if _, stated := amount.Value(); err != nil || stated && (!members.Get("value").Is(jsontree.Number) || !members.Get("currency").Is(jsontree.String)) {
		return mandate.Call{}, errors.New("verifier.expected.amount must be null, or have a whole value and a currency")
	}
	return mandate.Call{Action: cmp.Or(s.Action, mandate.Unchecked), Counterparty: counterparty, Amount: amount, ArgsHash: mandate.Unchecked}, nil
}

func part[T comparable](text jsontext.Value) (mandate.Part[T], error) {
	switch {
	case text == nil:
		return mandate.Unstated[T](), nil
	case text.Kind() == 'n':
		return mandate.None[T](), nil
	}
	var value T
	err := json.Unmarshal(text, &value, json.RejectUnknownMembers(true))
	return mandate.Stated(value), err
}

// The two verdicts.
const (
	Allow = "ALLOW"
	Deny  = "DENY"
)

// A Decision is a verdict and, for a refusal, its code and depth. An expected
// decision may leave out either, which is then not compared.
type Decision struct {
	Verdict string       `json:"decision"`
	Code    mandate.Code `json:"code,omitempty"`
	At      *int         `json:"at,omitzero"`
}

func (d Decision) String() string {
	text := d.Verdict
	if d.Code != "" {
		text += " " + string(d.Code)
	}
	if d.At != nil {
		text += " at " + strconv.Itoa(*d.At)
	}
	return text
}

func (d Decision) meets(want Decision) bool {
	return d.Verdict == want.Verdict &&
		(want.Code == "" || d.Code == want.Code) &&
		(want.At == nil || d.At != nil && *d.At == *want.At)
}

// Parse reads a file of vectors. An unknown member is an error: it could be a
// condition or an expectation that would go unchecked.
func Parse(r io.Reader) (*File, error) {
	data, err := textfile.ReadAll(r, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file := new(File)
	if err := json.Unmarshal(data, file, json.RejectUnknownMembers(true)); err != nil {
		return nil, locate(data, err)
	}
	if err := file.check(); err != nil {
		return nil, err
	}
	return file, nil
}

// locate says where a file is wrong in its own terms, not in those of Go's types.
func locate(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", line(syntax.ByteOffset), syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("line %d: unknown member %.200q", line(semantic.ByteOffset), semantic.JSONPointer)
	case semantic.JSONPointer == "":
		return errors.New("the file must hold one JSON object")
	}
	return fmt.Errorf("line %d: %.200q has the wrong type of value", line(semantic.ByteOffset), semantic.JSONPointer)
}

func (f *File) check() error {
	switch {
	case f.Profile != profile:
		return fmt.Errorf("profile must be %q, not %.40q", profile, f.Profile)
	case len(f.Issuers) == 0:
		return errors.New("trustedIssuers must list at least one PID provider")
	case len(f.Vectors) == 0:
		return errors.New("vectors must list at least one vector")
	}
	seen := make(map[string]bool, len(f.Vectors))
	for i, vector := range f.Vectors {
		err := vector.check()
		if seen[vector.ID] {
			err = errors.New("an earlier vector has the same id")
		}
		if err != nil {
			return fmt.Errorf("vector %d (%.80q): %w", i+1, vector.ID, err)
		}
		seen[vector.ID] = true
	}
	return nil
}

func (v *Vector) check() error {
	switch {
	case v.ID == "" || v.Chain == nil || v.Invocation == nil:
		return errors.New("id, chain and invocation are required")
	case strings.ContainsFunc(v.ID+string(v.Expect.Code), func(r rune) bool { return !strconv.IsPrint(r) }):
		return errors.New("id and expect.code must be printable text on one line")
	case v.Service.Audience == "" || v.Service.Now <= 0 || v.Service.Now >= 1<<33:
		return errors.New("verifier must have an audience, and now in Unix seconds")
	case v.Expect.Verdict != Allow && v.Expect.Verdict != Deny:
		return errors.New("expect.decision must be ALLOW or DENY")
	case v.Expect.Verdict == Allow && (v.Expect.Code != "" || v.Expect.At != nil):
		return errors.New("expect.code and expect.at belong only with DENY")
	}
	_, err := v.Service.States.call()
	return err
}
