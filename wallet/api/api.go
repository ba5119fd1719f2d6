// Package api is the HTTP API of a platform, as types and a [Client].
//
//	platform := &api.Client{URL: "https://platform.example", Token: token}
//	ticket, err := platform.Request(ctx, request) // show ticket.Page to the person
//	result, err := platform.Wait(ctx, ticket.ID)  // result.Chain, once approved
package api

import (
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
)

// A Ticket is a platform's receipt for a request.
type Ticket struct {
	// ID collects the result. It is for the agent alone.
	ID string `json:"id"`
	// Link opens the request in a wallet, and Page shows it in a browser. They
	// are for the person: whoever has either can answer.
	Link string `json:"link"`
	Page string `json:"page"`
	// Expires is the Unix second from which no answer is taken.
	Expires int64 `json:"expires"`
}

// A State says what has become of a request. Only [Pending] ever changes.
type State string

// The states of a request.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Refused  State = "refused"
	Expired  State = "expired"
)

// A Result is a request as it stands.
type Result struct {
	State   State           `json:"state"`
	Mandate mandate.Mandate `json:"mandate"`
	// Chain is there once approved, until a day after the mandate ends.
	Chain *mandate.Chain `json:"chain,omitzero"`
	// Reason is the wallet's error code if refused, such as "access_denied".
	Reason string `json:"reason,omitzero"`
}

// A Problem is a platform's answer to a call that failed (RFC 9457), as an
// error. It has the fields Status, Title, Code and Detail.
type Problem = httpapi.Problem
