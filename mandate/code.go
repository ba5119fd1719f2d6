package mandate

import "strings"

// A Code names a reason for refusing. It is an error, so that
// errors.Is(err, mandate.LimitTotal) tells refusals apart.
type Code string

// The profile's codes.
const (
	Malformed                  Code = "MALFORMED"
	RootInvalid                Code = "ROOT_INVALID"
	PIDIssuerUntrusted         Code = "PID_ISSUER_UNTRUSTED"
	PIDRevoked                 Code = "PID_REVOKED"
	TxDataMismatch             Code = "TX_DATA_MISMATCH"
	DisplayMismatch            Code = "DISPLAY_MISMATCH"
	DelegationSignatureInvalid Code = "DELEGATION_SIGNATURE_INVALID"
	DelegationParentMismatch   Code = "DELEGATION_PARENT_MISMATCH"
	NotYetValid                Code = "NOT_YET_VALID"
	Expired                    Code = "EXPIRED"
	Revoked                    Code = "REVOKED"
	StatusUntrusted            Code = "STATUS_UNTRUSTED"
	InvocationSignatureInvalid Code = "INVOCATION_SIGNATURE_INVALID"
	InvocationMandateMismatch  Code = "INVOCATION_MANDATE_MISMATCH"
	InvocationStale            Code = "INVOCATION_STALE"
	AudienceMismatch           Code = "AUDIENCE_MISMATCH"
	AttestationUntrusted       Code = "ATTESTATION_UNTRUSTED"
	AttestationInvalid         Code = "ATTESTATION_INVALID"
	AttestationRevoked         Code = "ATTESTATION_REVOKED"
	LifetimePolicy             Code = "LIFETIME_POLICY"
	DelegationNotAllowed       Code = "DELEGATION_NOT_ALLOWED"
	AttenuationViolation       Code = "ATTENUATION_VIOLATION"
	ActionNotPermitted         Code = "ACTION_NOT_PERMITTED"
	CounterpartyNotPermitted   Code = "COUNTERPARTY_NOT_PERMITTED"
	CurrencyMismatch           Code = "CURRENCY_MISMATCH"
	LimitPerOperation          Code = "LIMIT_PER_OPERATION"
	LimitTotal                 Code = "LIMIT_TOTAL"
	RootPolicy                 Code = "ROOT_POLICY"
	RoleExceeded               Code = "ROLE_EXCEEDED"
	Replay                     Code = "REPLAY"
	IdempotencyInProgress      Code = "IDEMPOTENCY_IN_PROGRESS"
	IdempotencyUnresolved      Code = "IDEMPOTENCY_UNRESOLVED"
	AlreadyExecuted            Code = "ALREADY_EXECUTED"
	InvocationMismatch         Code = "INVOCATION_MISMATCH"
	IdempotencyConflict        Code = "IDEMPOTENCY_CONFLICT"
	Configuration              Code = "CONFIGURATION"
	Internal                   Code = "INTERNAL"
	StatusUnavailable          Code = "STATUS_UNAVAILABLE"
)

// The codes of [Constraints].
const (
	LimitUses            Code = "LIMIT_USES"
	LimitPeriod          Code = "LIMIT_PERIOD"
	ArgumentNotPermitted Code = "ARGUMENT_NOT_PERMITTED"
)

// The codes of a guard in front of a service.
const (
	MalformedAuthorization Code = "MALFORMED_AUTHORIZATION"
	MalformedTarget        Code = "MALFORMED_TARGET"
	MalformedBody          Code = "MALFORMED_BODY"
	BodyNotAllowed         Code = "BODY_NOT_ALLOWED"
	RequestUnmapped        Code = "REQUEST_UNMAPPED"
	AuthorizationRequired  Code = "AUTHORIZATION_REQUIRED"
	PolicyDenied           Code = "POLICY_DENIED"
	AccountNotOwned        Code = "ACCOUNT_NOT_OWNED"
	NoRoute                Code = "NO_ROUTE"
	BodyTooLarge           Code = "BODY_TOO_LARGE"
	UnsupportedMediaType   Code = "UNSUPPORTED_MEDIA_TYPE"
	RateLimited            Code = "RATE_LIMITED"
	HeaderTooLarge         Code = "HEADER_TOO_LARGE"
	ProcessingError        Code = "PROCESSING_ERROR"
	AuditUnavailable       Code = "AUDIT_UNAVAILABLE"
)

func (c Code) Error() string { return string(c) }

// Lower returns the code as HTTP answers spell it.
func (c Code) Lower() string { return strings.ToLower(string(c)) }

// HTTPStatus returns the status of an answer that carries the code.
func (c Code) HTTPStatus() int { return c.describe().status }

// Title says what the code means in a few fixed words.
func (c Code) Title() string { return c.describe().title }

func (c Code) describe() description {
	if d, ok := descriptions[c]; ok {
		return d
	}
	return description{500, "The call was refused"}
}

type description struct {
	status int
	title  string
}

var descriptions = map[Code]description{
	Malformed:                  {400, "The chain or invocation is malformed"},
	RootInvalid:                {401, "The person's approval is not valid"},
	PIDIssuerUntrusted:         {401, "The PID's issuer is not trusted"},
	PIDRevoked:                 {401, "The PID is revoked or suspended"},
	TxDataMismatch:             {401, "The person did not approve this mandate"},
	DisplayMismatch:            {401, "The mandate grants more than the wallet showed"},
	DelegationSignatureInvalid: {401, "A delegation is not signed by its parent's agent"},
	DelegationParentMismatch:   {401, "A delegation names another parent"},
	NotYetValid:                {401, "The mandate is not valid yet"},
	Expired:                    {401, "The mandate has expired"},
	Revoked:                    {401, "The mandate is revoked or suspended"},
	StatusUntrusted:            {401, "A status list cannot be trusted"},
	InvocationSignatureInvalid: {401, "The call is not signed by the mandate's agent"},
	InvocationMandateMismatch:  {401, "The call was signed for another chain"},
	InvocationStale:            {401, "The call was signed too long ago, or in the future"},
	AudienceMismatch:           {401, "The call is meant for another service"},
	AttestationUntrusted:       {401, "An attestation's issuer is not trusted"},
	AttestationInvalid:         {401, "An attestation is not valid"},
	AttestationRevoked:         {401, "An attestation is revoked or suspended"},
	LifetimePolicy:             {403, "The mandate lasts too long"},
	DelegationNotAllowed:       {403, "The mandate cannot be delegated further"},
	AttenuationViolation:       {403, "A delegation is wider than its parent"},
	ActionNotPermitted:         {403, "The mandate does not allow this action"},
	CounterpartyNotPermitted:   {403, "The mandate does not allow this payee"},
	CurrencyMismatch:           {403, "The mandate is for another currency"},
	LimitPerOperation:          {403, "The amount is over the limit for one call"},
	LimitTotal:                 {403, "The amount is over what is left of the total"},
	RootPolicy:                 {403, "This service does not accept this kind of mandate"},
	RoleExceeded:               {403, "The mandate exceeds the representative's powers"},
	Replay:                     {409, "This signed call was already used"},
	IdempotencyInProgress:      {409, "An earlier attempt is still running"},
	IdempotencyUnresolved:      {409, "The outcome of an earlier attempt is unknown"},
	AlreadyExecuted:            {409, "An earlier attempt was executed"},
	InvocationMismatch:         {422, "The call differs from what was signed"},
	IdempotencyConflict:        {422, "The idempotency key belongs to another call"},
	Configuration:              {500, "The service is not set up for this call"},
	Internal:                   {503, "The service cannot decide now"},
	StatusUnavailable:          {503, "Revocation cannot be checked now"},

	LimitUses:            {403, "The mandate's calls are used up"},
	LimitPeriod:          {403, "The call is over what is left for this period"},
	ArgumentNotPermitted: {403, "The mandate does not allow these arguments"},

	MalformedAuthorization: {400, "The chain or invocation header is malformed"},
	MalformedTarget:        {400, "The path or query is ambiguous"},
	MalformedBody:          {400, "The body is malformed or ambiguous"},
	BodyNotAllowed:         {400, "This method takes no body"},
	RequestUnmapped:        {400, "The amount, payee or account cannot be read from the call"},
	AuthorizationRequired:  {401, "This call needs a mandate"},
	PolicyDenied:           {403, "The service's policy refuses this call"},
	AccountNotOwned:        {403, "The account is not known to be the signer's"},
	NoRoute:                {404, "No such route"},
	BodyTooLarge:           {413, "The body is too large"},
	UnsupportedMediaType:   {415, "The body's type or encoding is not accepted"},
	RateLimited:            {429, "Too many calls"},
	HeaderTooLarge:         {431, "The chain or invocation header is too large"},
	ProcessingError:        {500, "The service behind the guard gave no answer"},
	AuditUnavailable:       {503, "The call cannot be recorded now"},
}
