// Package statuslist implements the JWT form of the IETF Token Status List
// (draft-ietf-oauth-status-list), by which PIDs and mandates are revoked.
//
// A verifier calls [Client.Check]. Whoever issues mandates runs a [Publisher].
// [List] and [Token] are the format itself.
package statuslist

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// MediaType is that of a status list token.
const MediaType = "application/" + tokenType

// Every error of [Client.Check] matches exactly one of these. The text around
// them names the list's origin, never its path or the index.
var (
	ErrRevoked     = errors.New("revoked or suspended")
	ErrUnavailable = errors.New("status list unavailable")
	ErrUntrusted   = errors.New("status list not trusted")
)

// ErrOrigin is the [ErrUntrusted] of a list that was not even fetched.
var ErrOrigin = fmt.Errorf("%w: its origin is not among those configured", ErrUntrusted)

// A Ref names one entry of one list, as a token's status claim does.
type Ref struct {
	URI   string `json:"uri"`
	Index int64  `json:"idx"`
}

// A Status is the value of an entry.
type Status uint8

// The statuses that the draft defines. Only Valid lets a call through.
const (
	Valid Status = iota
	Revoked
	Suspended
)

func (s Status) String() string {
	switch s {
	case Valid:
		return "valid"
	case Revoked:
		return "revoked"
	case Suspended:
		return "suspended"
	}
	return "status " + strconv.Itoa(int(s))
}

// Origin returns the origin of an https URL in its one spelling: in lower case,
// without port 443.
func Origin(uri string) (string, error) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return "", errors.New("it is not an https URL with a host and without credentials")
	}
	host := strings.TrimSuffix(strings.TrimSuffix(u.Host, ":"), ":443")
	return "https://" + strings.ToLower(host), nil
}
