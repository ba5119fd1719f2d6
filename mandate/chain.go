package mandate

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// The bounds on a chain in its two forms.
const (
	MaxChainBytes       = 256 << 10
	MaxChainHeaderBytes = 64 << 10
)

// A Chain is a person's approval and the delegations that lead from it to one
// agent. It carries personal data: keep it out of logs.
type Chain struct {
	Root Root `json:"root"`
	// Delegations are signed links, parent first.
	Delegations []string `json:"delegations"`
}

// A Root is what the wallet was shown and what it answered.
type Root struct {
	TransactionData string `json:"transaction_data"`
	// Presentation is the PID, as an SD-JWT VC with key binding.
	Presentation string `json:"presentation"`
	// Mandate and Presentations belong to the profile's extensions.
	Mandate       jsontext.Value    `json:"mandate,omitzero"`
	Presentations map[string]string `json:"presentations,omitzero"`
}

// With returns r with a wallet's presentations, which are keyed by credential.
func (r Root) With(presentations map[string]string) Root {
	r.Presentation, r.Presentations = presentations[PIDCredential], nil
	if len(presentations) > 1 {
		r.Presentations = maps.Clone(presentations)
		delete(r.Presentations, PIDCredential)
	}
	return r
}

// ParseChain reads a chain's JSON. As in the profile, it ignores unknown members
// of the chain and of its root, which no hash or signature covers.
func ParseChain(data []byte) (Chain, error) {
	if len(data) > MaxChainBytes {
		return Chain{}, Malformed.Refuse("the chain is longer than %d bytes", MaxChainBytes)
	}
	node, err := jsontree.Parse(data)
	if err != nil {
		return Chain{}, Malformed.Refuse("the chain: %v", err)
	}
	return readChain(node)
}

func readChain(node *jsontree.Node) (Chain, error) {
	links := node.Get("delegations")
	if !links.Is(jsontree.Array) || len(links.Children) > MaxDelegations {
		return Chain{}, Malformed.Refuse("the chain must be an object whose delegations are a list of at most %d", MaxDelegations)
	}
	chain := Chain{Delegations: make([]string, len(links.Children))}
	for i := range links.Children {
		// Anything but a string fails later, as a bad signature at its depth.
		chain.Delegations[i], _ = links.Children[i].Str()
	}

	var f faults
	root := node.Get("root")
	text := func(node *jsontree.Node, name string) string {
		s, ok := node.Str()
		f.require(ok, name, "a string")
		return s
	}
	chain.Root.TransactionData = text(root.Get("transaction_data"), "root.transaction_data")
	chain.Root.Presentation = text(root.Get("presentation"), "root.presentation")
	if n := root.Get("mandate"); n != nil {
		chain.Root.Mandate = n.Append(nil)
	}
	if n := root.Get("presentations"); n != nil {
		f.closed(n, "root.presentations", "sca", "representation")
		chain.Root.Presentations = make(map[string]string, 2)
		for i := range n.Children {
			chain.Root.Presentations[n.Children[i].Name] = text(&n.Children[i], "each of root.presentations")
		}
	}
	if f.first != nil {
		return Chain{}, Malformed.RefuseAt(0, "%v", f.first)
	}
	return chain, nil
}

// ParseChainHeader reads a chain in the stricter form that HTTP carries.
func ParseChainHeader(header string) (Chain, error) {
	if len(header) > MaxChainHeaderBytes {
		return Chain{}, HeaderTooLarge.Refuse("the chain header is longer than %d bytes", MaxChainHeaderBytes)
	}
	data, err := b64.Decode(header)
	if err != nil {
		return Chain{}, MalformedAuthorization.Refuse("the chain header must be the chain's JSON in unpadded base64url")
	}
	node, err := jsontree.Parse(data)
	if err != nil {
		return Chain{}, MalformedAuthorization.Refuse("the chain: %v", err)
	}
	chain, err := readChain(node)
	if err != nil {
		return Chain{}, MalformedAuthorization.Refuse("%s", AsRefusal(err).Detail)
	}

	var f faults
	f.closed(node, "the chain", "root", "delegations")
	f.closed(node.Get("root"), "root", "transaction_data", "presentation", "mandate", "presentations")
	f.require(chain.Root.Mandate == nil || chain.Root.Mandate.Kind() == '{', "root.mandate", "an object")
	f.require(chain.Root.Presentations == nil || len(chain.Root.Presentations) > 0, "root.presentations", "left out when empty")
	for _, presentation := range chain.Root.Presentations {
		f.require(presentation != "", "each of root.presentations", "a presentation")
	}
	for _, link := range chain.Delegations {
		token, _, _ := strings.Cut(link, "~")
		f.require(IsCompact(token), "each of delegations", "a compact JWS")
	}
	if f.first != nil {
		return Chain{}, MalformedAuthorization.Refuse("%v", f.first)
	}
	return chain, nil
}

// IsCompact reports whether s is three non-empty base64url segments joined by dots.
func IsCompact(s string) bool {
	return strings.Count(s, ".") == 2 && everyLabel(s, b64.InAlphabet)
}

// JSON returns the chain as MCP carries it and as files hold it. The bytes are
// the same each time, so that verifiers find them in their cache.
func (c Chain) JSON() ([]byte, error) { return json.Marshal(c, json.Deterministic(true)) }

// Header returns the chain as HTTP carries it.
func (c Chain) Header() (string, error) {
	data, err := c.JSON()
	return b64.Encode(data), err
}

// Hash returns the chain_hash that ties an invocation to exactly this chain.
func (c Chain) Hash() (string, error) {
	data, err := canonical(struct {
		Type string `json:"typ"`
		Chain
	}{"plenipo-chain", c})
	return b64.Hash(data), err
}

// Extend returns a copy of the chain with one more link.
func (c Chain) Extend(link string) Chain {
	c.Delegations = append(slices.Clip(c.Delegations), link)
	return c
}

// Mandates returns the chain's mandates, root first. It checks each delegation
// but not the person's approval, so it serves the chain's holder, not a guard.
func (c Chain) Mandates() ([]*Received, error) {
	approval, err := c.Root.Approval()
	if err != nil {
		return nil, err
	}
	root, err := approval.Mandate()
	if err != nil {
		return nil, err
	}
	return root.Follow(c.Delegations, time.Now())
}

func canonical[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = (*jsontext.Value)(&data).Canonicalize()
	return data, err
}
