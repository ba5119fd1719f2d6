package wallet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

const sdJWTFormat = "dc+sd-jwt"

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
	Claims []claimQuery `json:"claims,omitempty"`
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
	pid := credentialOf(mandate.PIDCredential, types)
	for _, claim := range claims {
		path := strings.Split(claim, ".")
		if slices.Contains(path, "") || strings.ContainsAny(claim, " ,") {
			return query{}, fmt.Errorf("%q is not a claim name such as given_name or address.country", claim)
		}
		pid.ask(path[:len(path)-1], path[len(path)-1])
	}
	return query{Credentials: []credentialQuery{pid}}, nil
}

func credentialOf(id string, types []string) credentialQuery {
	q := credentialQuery{ID: id, Format: sdJWTFormat}
	q.Meta.Types = types
	return q
}

// ask adds claims of the object at parent. DCQL forbids asking for one twice.
func (q *credentialQuery) ask(parent []string, names ...string) {
	for _, name := range names {
		path := append(slices.Clone(parent), name)
		if !slices.ContainsFunc(q.Claims, func(c claimQuery) bool { return slices.Equal(c.Path, path) }) {
			q.Claims = append(q.Claims, claimQuery{path})
		}
	}
}
