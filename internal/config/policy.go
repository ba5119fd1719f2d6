package config

import (
	"crypto/sha256"
	"fmt"

	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/policy"
)

// Policy names the operator's own rules: a Cedar file, or a rule on an OPA server.
type Policy struct {
	Cedar string `json:"cedar"`
	OPA   string `json:"opa"`
	// TLSCA holds the only roots that OPA's certificate may lead to.
	TLSCA string `json:"tls_ca"`
}

const maxPolicyBytes = 1 << 20

// OpenPolicy returns the file's policy, or nil, and the SHA-256 of a Cedar file.
// Close a [*policy.OPA] when done.
func (g *Gateway) OpenPolicy() (rules verifier.Policy, digest string, err error) {
	switch p := g.Policy; {
	case p == nil:
		return nil, "", nil
	case (p.Cedar == "") == (p.OPA == ""):
		return nil, "", g.File.Errorf("/policy", "needs either cedar: FILE or opa: URL")
	case p.OPA != "":
		rules, err = g.openOPA()
		return rules, "", err
	case p.TLSCA != "":
		return nil, "", g.File.Errorf("/policy/tls_ca", "goes only with opa")
	}
	rules, err = load(&g.Service, "/policy/cedar", g.Policy.Cedar, g.File.Path, func(path string) (verifier.Policy, error) {
		text, err := textfile.Read(path, maxPolicyBytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		digest = fmt.Sprintf("%x", sha256.Sum256(text))
		return policy.ParseCedar(path, text)
	})
	return rules, digest, err
}

func (g *Gateway) openOPA() (verifier.Policy, error) {
	config, err := g.clientTLS("/policy", g.Policy.TLSCA)
	if err != nil {
		return nil, err
	}
	opa, err := policy.NewOPA(g.Policy.OPA, config)
	if err != nil {
		return nil, g.File.Errorf("/policy/opa", "%w", err)
	}
	return opa, nil
}
