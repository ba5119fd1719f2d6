package binding

import (
	"strings"

	"github.com/procura/procura/mandate"
)

const (
	// ProblemMediaType is the Content-Type of a refusal.
	ProblemMediaType = "application/problem+json"

	problemTypePrefix = "https://plenipo.net/problems/"
)

// A Problem is a refusal as HTTP carries it (RFC 9457).
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	// At is the depth of the failing mandate, if one failed.
	At     *int   `json:"at,omitzero"`
	Detail string `json:"detail,omitempty"`
}

// NewProblem returns what a caller may see of a refusal.
func NewProblem(refusal *mandate.Refusal) Problem {
	code := refusal.Code.Lower()
	p := Problem{
		Type:   problemTypePrefix + code,
		Title:  refusal.Code.Title(),
		Status: refusal.Code.HTTPStatus(),
		Code:   code,
		Detail: refusal.Detail,
	}
	if refusal.At != mandate.NoDepth {
		p.At = new(refusal.At)
	}
	return p
}

// Refusal is the reverse of [NewProblem]. It returns nil for a problem of any
// other type, such as the guarded service's own.
func (p Problem) Refusal() *mandate.Refusal {
	if p.Code == "" || p.Type != problemTypePrefix+p.Code {
		return nil
	}
	refusal := &mandate.Refusal{Code: mandate.Code(strings.ToUpper(p.Code)), At: mandate.NoDepth, Detail: p.Detail}
	if p.At != nil {
		refusal.At = *p.At
	}
	return refusal
}
