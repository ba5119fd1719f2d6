package wallet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/verifier"
)

const (
	// credentialID is how the transaction data and the answer refer to the PID.
	credentialID = "pid"
	sdJWTFormat  = "dc+sd-jwt"
)

// A query is DCQL (OpenID4VP section 6).
type query struct {
	Credentials []credentialQuery `json:"credentials"`
}

type credentialQuery struct {
	ID     string `json:"id"`
	Format string `json:"format"`
	Meta   struct {
		Types []string `json:"vct_values"`
	} `json:"meta"`
	Claims []claimQuery `json:"claims"`
}

type claimQuery struct {
	Path []string `json:"path"`
}

// DefaultClaims returns what is asked of a PID unless [Config.Claims] says otherwise.
func DefaultClaims() []string { return []string{"given_name", "family_name"} }

func newQuery(types, claims []string) (query, error) {
	if len(types) == 0 {
		types = []string{verifier.PIDType}
	}
	if len(claims) == 0 {
		claims = DefaultClaims()
	}
	pid := credentialQuery{ID: credentialID, Format: sdJWTFormat}
	pid.Meta.Types = types
	for i, claim := range claims {
		path := strings.Split(claim, ".")
		if slices.Contains(path, "") || strings.ContainsAny(claim, " ,") {
			return query{}, fmt.Errorf("%q is not a claim name such as given_name or address.country", claim)
		}
		if !slices.Contains(claims[:i], claim) {
			pid.Claims = append(pid.Claims, claimQuery{path})
		}
	}
	return query{Credentials: []credentialQuery{pid}}, nil
}
