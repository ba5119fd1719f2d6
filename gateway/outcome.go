package gateway

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
)

// An OutcomeRule says what an answer means for the money. It matches if the
// status is one of Status, and the value At a pointer into the body is one of In.
// Either test may be left out; At without In asks only that a value is there.
type OutcomeRule struct {
	Status Statuses       `json:"status,omitzero"`
	At     string         `json:"at,omitzero"`
	In     []string       `json:"in,omitzero"`
	Is     ledger.Outcome `json:"is"`
	// Accepted marks an unknown outcome as taken and not settled yet.
	Accepted bool `json:"accepted,omitzero"`
	// Reference points to the service's own id for the call.
	Reference string `json:"reference,omitzero"`
	// Conceal overwrites the text At with asterisks, wherever the answer has it. It
	// is for a secret with which the caller could still complete a released payment.
	Conceal bool `json:"conceal,omitzero"`
}

// Statuses are HTTP status codes. In a file, one needs no list around it, and
// 2xx stands for all from 200 to 299.
type Statuses []int

// UnmarshalJSONFrom reads a number, a class such as "2xx", or a list of them.
func (s *Statuses) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*s = nil
	switch in.PeekKind() {
	case '[':
		var items []Statuses
		err := json.UnmarshalDecode(in, &items)
		*s = slices.Concat(items...)
		return err
	case '"':
		var class string
		if err := json.UnmarshalDecode(in, &class); err != nil {
			return err
		}
		if len(class) != 3 || !strings.EqualFold(class[1:], "xx") {
			return errors.New("must be a status such as 200, a class such as 2xx, or a list of them")
		}
		for i := range 100 {
			*s = append(*s, int(class[0]-'0')*100+i)
		}
		return nil
	}
	*s = make(Statuses, 1)
	return json.UnmarshalDecode(in, &(*s)[0])
}

type outcomeRule struct {
	OutcomeRule
	at, reference binding.Pointer
}

type outcomeRules []outcomeRule

func compileOutcomes(rules []OutcomeRule) (outcomeRules, error) {
	compiled := make(outcomeRules, len(rules))
	for i, rule := range rules {
		compiled[i].OutcomeRule = rule
		if err := compiled[i].compile(); err != nil {
			return nil, within("/outcome", i, err)
		}
	}
	return compiled, nil
}

func (r *outcomeRule) compile() (err error) {
	_, known := statedOutcome(string(r.Is))
	switch {
	case !known || string(r.Is) != strings.ToLower(strings.TrimSpace(string(r.Is))):
		return setting("/is", "must be executed, not-executed or unknown")
	case len(r.Status) == 0 && r.At == "":
		return setting("", "a rule needs status, at or both, or it would match every answer")
	case slices.ContainsFunc(r.Status, func(status int) bool { return status < 200 || status > 599 }):
		return setting("/status", "must be from 200 to 599")
	case r.In != nil && (r.At == "" || len(r.In) == 0):
		return setting("/in", "must list one or more values, and needs at to say where they are")
	case r.Accepted && r.Is != ledger.OutcomeUnknown:
		return setting("/accepted", "goes only with is: unknown")
	case r.Conceal && r.At == "":
		return setting("/conceal", "needs at, to say what to conceal")
	}
	if r.At != "" {
		if r.at, err = binding.ParsePointer(r.At); err != nil {
			return setting("/at", err.Error())
		}
	}
	if r.Reference != "" {
		if r.reference, err = binding.ParsePointer(r.Reference); err != nil {
			return setting("/reference", err.Error())
		}
	}
	return nil
}

func (r *outcomeRule) coversStatus(status int) bool {
	return len(r.Status) == 0 || slices.Contains(r.Status, status)
}

// needBody reports whether judging an answer with this status reads its body.
func (rules outcomeRules) needBody(status int) bool {
	i := slices.IndexFunc(rules, func(r outcomeRule) bool { return r.coversStatus(status) })
	return i >= 0 && (rules[i].At != "" || rules[i].Reference != "")
}

// maxReferenceBytes keeps an upstream from filling the ledger.
const maxReferenceBytes = 200

// Judge applies the operation's outcome rules to an answer, and reports whether
// one decided. body is nil if it could not be had whole. A rule that conceals
// changes it in place.
func (o *Operation) Judge(status int, body []byte) (ledger.Result, bool) {
	var response *binding.Response
	if o.outcomes.needBody(status) {
		response, _ = binding.ReadResponse(body)
	}
	unreadable := ledger.Result{Outcome: ledger.OutcomeUnknown, Status: status, Reason: "unreadable answer"}
	for i := range o.outcomes {
		rule := &o.outcomes[i]
		if !rule.coversStatus(status) {
			continue
		}
		if rule.At != "" {
			if response == nil {
				return unreadable, true
			}
			value, found, err := response.Text(rule.at)
			if err != nil {
				return unreadable, true
			}
			if !found || rule.In != nil && !slices.Contains(rule.In, value) {
				continue
			}
			if rule.Conceal && !o.shadow && !conceal(body, rule.at, value) {
				return unreadable, true
			}
		}
		result := ledger.Result{Outcome: rule.Is, Status: status, Reason: "rule", Accepted: rule.Accepted}
		if rule.Reference != "" && response != nil {
			reference, _, _ := response.Text(rule.reference)
			result.Reference = strings.Clone(reference[:min(len(reference), maxReferenceBytes)])
		}
		return result, true
	}
	return ledger.Result{}, false
}

// conceal keeps the body's length, and reports whether the secret is gone. It is
// not if the service wrote it with escapes.
func conceal(body []byte, at binding.Pointer, secret string) bool {
	mask := strings.Repeat("*", len(secret))
	concealed := bytes.ReplaceAll(body, []byte(secret), []byte(mask))
	response, err := binding.ReadResponse(concealed)
	if err != nil {
		return false
	}
	if left, _, _ := response.Text(at); left != mask {
		return false
	}
	copy(body, concealed)
	return true
}

// statedOutcome reads a service's own word on what became of a call.
func statedOutcome(value string) (ledger.Outcome, bool) {
	outcome := ledger.Outcome(strings.ToLower(strings.TrimSpace(value)))
	return outcome, outcome == ledger.Executed || outcome == ledger.NotExecuted || outcome == ledger.OutcomeUnknown
}

// DefaultOutcome judges an answer by its HTTP status. It releases only on those
// that say the request was not acted on. A 408 or a 409 can follow a payment that ran.
func DefaultOutcome(status int) ledger.Outcome {
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
		http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusTooManyRequests:
		return ledger.NotExecuted
	}
	if status/100 == 2 {
		return ledger.Executed
	}
	return ledger.OutcomeUnknown
}
