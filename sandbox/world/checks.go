package world

import (
	"slices"

	"github.com/procura/procura/mandate"
)

// A Check is one of the gateway's questions about a call.
type Check struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
}

// A Result is how a call fared in a check.
type Result string

// The results.
const (
	Passed     Result = "passed"
	Stopped    Result = "stopped"
	NotReached Result = "not-reached"
)

// A step is a check, and the refusals by which it is known.
type step struct {
	name  string
	codes []mandate.Code
	// at, if set, is the depth that the refusal must name.
	at *int
	// authentic says that the caller is known by now, so its refusal gets a record.
	authentic bool
}

// steps lists the checks in the order in which the verifier makes them. A code
// that several of them can give counts as the earliest, so that no check is ever
// shown as passed without having been made. Most mandates have no constraints, so
// their checks are listed only if they refused the call.
func steps(mandates int, pays bool, refused mandate.Code) []step {
	var list []step
	authentic := false
	add := func(name string, at *int, codes ...mandate.Code) {
		list = append(list, step{name, codes, at, authentic})
	}
	add("Well-formed", nil, mandate.Malformed, mandate.MalformedAuthorization, mandate.MalformedTarget, mandate.MalformedBody,
		mandate.BodyNotAllowed, mandate.RequestUnmapped, mandate.AuthorizationRequired, mandate.NoRoute, mandate.BodyTooLarge,
		mandate.UnsupportedMediaType, mandate.HeaderTooLarge)
	add("Person’s approval", nil, mandate.RootInvalid, mandate.PIDIssuerUntrusted, mandate.TxDataMismatch, mandate.DisplayMismatch,
		mandate.LifetimePolicy, mandate.RootPolicy, mandate.AttestationUntrusted, mandate.AttestationInvalid, mandate.RoleExceeded)
	if mandates > 1 {
		add("Delegation", nil, mandate.DelegationSignatureInvalid, mandate.DelegationParentMismatch, mandate.DelegationNotAllowed, mandate.AttenuationViolation)
	}
	add("In date", nil, mandate.NotYetValid, mandate.Expired)
	add("Agent’s signature", nil, mandate.InvocationSignatureInvalid, mandate.InvocationMandateMismatch, mandate.InvocationStale, mandate.AudienceMismatch)
	authentic = true
	// The only refusal of a payee that names no mandate is the directory's.
	add("Request as signed", new(mandate.NoDepth), mandate.InvocationMismatch, mandate.CounterpartyNotPermitted)
	for depth := range mandates {
		whose := ""
		if depth > 0 {
			whose = " (sub-agent)"
		}
		add("Action"+whose, &depth, mandate.ActionNotPermitted)
		if pays {
			add("Payee"+whose, &depth, mandate.CounterpartyNotPermitted)
			add("Payment limit"+whose, &depth, mandate.CurrencyMismatch, mandate.LimitPerOperation)
		}
	}
	if refused == mandate.ArgumentNotPermitted {
		add("Arguments", nil, refused)
	}
	add("Still in force", nil, mandate.PIDRevoked, mandate.Revoked, mandate.AttestationRevoked, mandate.StatusUntrusted, mandate.StatusUnavailable)
	add("Own account", nil, mandate.AccountNotOwned)
	add("First use", nil, mandate.Replay)
	if pays {
		add("Not yet paid", nil, mandate.IdempotencyInProgress, mandate.IdempotencyUnresolved, mandate.AlreadyExecuted, mandate.IdempotencyConflict)
	}
	if refused == mandate.LimitUses || refused == mandate.LimitPeriod {
		add("Uses and periods", nil, refused)
	}
	if pays {
		add("Total", nil, mandate.LimitTotal)
	}
	add("Recorded", nil, mandate.AuditUnavailable)
	return list
}

// checksOf reads from a refusal, or from the lack of one, how far a call came. It
// returns no checks for a refusal that does not say.
func checksOf(refusal *mandate.Refusal, mandates int, pays bool) (checks []Check, audited bool) {
	list := steps(mandates, pays, "")
	stop, audited := len(list), true
	if refusal != nil {
		list = steps(mandates, pays, refusal.Code)
		stop = slices.IndexFunc(list, func(s step) bool {
			return slices.Contains(s.codes, refusal.Code) && (s.at == nil || *s.at == refusal.At || refusal.Code == mandate.InvocationMismatch)
		})
		if stop < 0 {
			return nil, false
		}
		audited = list[stop].authentic && refusal.Code != mandate.Replay && refusal.Code != mandate.AuditUnavailable
	}
	checks = make([]Check, len(list))
	for i, s := range list {
		checks[i] = Check{s.name, NotReached}
		if i < stop {
			checks[i].Result = Passed
		} else if i == stop {
			checks[i].Result = Stopped
		}
	}
	return checks, audited
}
