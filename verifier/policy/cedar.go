package policy

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"

	"github.com/procura/procura/verifier"
)

// Cedar is a set of Cedar policies, evaluated in process.
type Cedar struct {
	name     string
	policies *cedar.PolicySet
}

// cedarPosition is how the parser says where a fault is. Its errors have no type.
var cedarPosition = regexp.MustCompile(`(?s)<input>:(\d+:\d+):? ?(.*)`)

// lineEnds are made alike, since the parser would let a comment run on past a
// bare carriage return, and over any forbid after it.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// maxCedarDepth keeps the parser, which has no bound of its own, from overflowing
// the stack and ending a gateway at a reload.
const maxCedarDepth = 256

// cedarBracket also finds strings and comments, whose brackets do not count.
var cedarBracket = regexp.MustCompile(`"(?:\\.|[^"\\])*"|//.*|/\*(?s:.*?)\*/|[][(){}]`)

// tooDeepAt returns the line on which maxCedarDepth is passed, or 0.
func tooDeepAt(source string) int {
	depth := 0
	for _, at := range cedarBracket.FindAllStringIndex(source, -1) {
		switch source[at[0]] {
		case '(', '[', '{':
			if depth++; depth > maxCedarDepth {
				return 1 + strings.Count(source[:at[0]], "\n")
			}
		case ')', ']', '}':
			depth--
		}
	}
	return 0
}

// ParseCedar reads policies. name is their file's, for errors.
func ParseCedar(name string, text []byte) (*Cedar, error) {
	source := lineEnds.Replace(strings.TrimPrefix(string(text), "\ufeff"))
	if line := tooDeepAt(source); line > 0 {
		return nil, fmt.Errorf("%s:%d: brackets are nested more than %d deep", name, line, maxCedarDepth)
	}
	policies, err := cedar.NewPolicySetFromBytes(name, []byte(source))
	if err != nil {
		if where := cedarPosition.FindStringSubmatch(err.Error()); where != nil {
			return nil, fmt.Errorf("%s:%s: %s", name, where[1], where[2])
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, p := range policies.All() {
		if p.Effect() == cedar.Permit {
			return &Cedar{name, policies}, nil
		}
	}
	return nil, fmt.Errorf(`%s has no permit, so Cedar would refuse every call: to forbid only some, add "permit (principal, action, resource);"`, name)
}

// An EvaluationError is a Cedar policy that could not be evaluated for a call.
type EvaluationError struct {
	File string
	Line int
	// Detail may quote the person's claims, so Error leaves it out.
	Detail string
}

func (e *EvaluationError) Error() string {
	return fmt.Sprintf("%s:%d: the policy cannot be evaluated for this call", e.File, e.Line)
}

// Allow returns nil if a policy permits the call, none forbids it and none fails.
// Cedar itself skips one that fails, which would turn a broken forbid into a yes.
func (c *Cedar) Allow(_ context.Context, call *verifier.Verified) error {
	r, err := NewCedarRequest(call)
	if err != nil {
		return err
	}
	decision, found := cedar.Authorize(c.policies, r.Entities, cedar.Request{
		Principal: cedar.EntityUID(r.Principal), Action: cedar.EntityUID(r.Action), Resource: cedar.EntityUID(r.Resource), Context: r.Context,
	})
	// Policies are evaluated in no fixed order, so name the first in the file.
	switch {
	case len(found.Errors) > 0:
		first := slices.MinFunc(found.Errors, func(a, b cedar.DiagnosticError) int { return cmp.Compare(a.Position.Offset, b.Position.Offset) })
		return &EvaluationError{c.name, first.Position.Line, first.Message}
	case decision == cedar.Allow:
		return nil
	case len(found.Reasons) == 0:
		return fmt.Errorf("%w: nothing in %s permits it", verifier.ErrDenied, c.name)
	}
	first := slices.MinFunc(found.Reasons, func(a, b cedar.DiagnosticReason) int { return cmp.Compare(a.Position.Offset, b.Position.Offset) })
	return fmt.Errorf("%w: %s:%d forbids it", verifier.ErrDenied, c.name, first.Position.Line)
}
