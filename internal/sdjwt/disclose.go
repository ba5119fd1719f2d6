package sdjwt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
)

// Disclose returns the claims with each disclosure in place of its digest, and
// without _sd, _sd_alg and whatever was withheld (RFC 9901 section 7.1).
//
// It refuses a disclosure, at any depth, of a claim named in neverDisclosed:
// one that the holder could just as well have withheld.
func (p *Presentation) Disclose(neverDisclosed ...string) (*jsontree.Node, error) {
	if p.bound == "" {
		return nil, errors.New(`the issuer's JWT must be followed by "~"`)
	}
	unused, err := p.readDisclosures(neverDisclosed)
	if err != nil {
		return nil, err
	}
	e := expansion{unused: unused, seen: make(map[string]struct{}, len(unused))}
	claims, err := e.value(*p.Signed, 0)
	if err != nil {
		return nil, err
	}
	if len(e.unused) > 0 {
		return nil, errors.New("a disclosure matches no digest that the issuer signed")
	}
	claims.Children = slices.DeleteFunc(claims.Children, func(n jsontree.Node) bool { return n.Name == "_sd_alg" })
	return &claims, nil
}

type disclosure struct {
	// value carries the claim's name, if named.
	value jsontree.Node
	named bool
}

func (p *Presentation) readDisclosures(neverDisclosed []string) (map[string]disclosure, error) {
	digest, err := p.digester()
	if err != nil {
		return nil, err
	}
	byDigest := make(map[string]disclosure)
	for text := range strings.SplitAfterSeq(p.disclosures, "~") {
		text, terminated := strings.CutSuffix(text, "~")
		if !terminated {
			break
		}
		d, err := readDisclosure(text)
		if err != nil {
			return nil, err
		}
		if name := d.value.Name; d.named && (name == "_sd" || name == "..." || name == "_sd_alg" || slices.Contains(neverDisclosed, name)) {
			return nil, fmt.Errorf("%s must not be a disclosure", name)
		}
		key := digest(text)
		if _, repeated := byDigest[key]; repeated {
			return nil, errors.New("a disclosure is repeated")
		}
		byDigest[key] = d
	}
	return byDigest, nil
}

func readDisclosure(text string) (disclosure, error) {
	data, err := b64.DecodeLoosely(text)
	if err != nil {
		return disclosure{}, errors.New("a disclosure is not unpadded base64url")
	}
	node, err := parseJSON(data)
	if err != nil {
		return disclosure{}, fmt.Errorf("a disclosure: %w", err)
	}
	if items := node.Children; node.Is(jsontree.Array) && len(items) >= 2 && items[0].Is(jsontree.String) {
		switch {
		case len(items) == 2:
			return disclosure{value: items[1]}, nil
		case len(items) == 3 && items[1].Is(jsontree.String):
			items[2].Name = items[1].Text
			return disclosure{value: items[2], named: true}, nil
		}
	}
	return disclosure{}, errors.New("a disclosure must be [salt, name, value] or [salt, value]")
}

// An expansion uses each digest once, so its work is linear in the token's size.
type expansion struct {
	unused map[string]disclosure
	seen   map[string]struct{}
}

func (e *expansion) value(node jsontree.Node, depth int) (jsontree.Node, error) {
	var err error
	switch {
	case node.Kind != jsontree.Object && node.Kind != jsontree.Array:
	case depth >= jsontree.MaxDepth:
		err = fmt.Errorf("the disclosed claims: %w", jsontree.ErrDepth)
	case node.Kind == jsontree.Object:
		node.Children, err = e.members(&node)
	default:
		node.Children, err = e.items(node.Children)
	}
	for i := 0; err == nil && i < len(node.Children); i++ {
		node.Children[i], err = e.value(node.Children[i], depth+1)
	}
	return node, err
}

// members returns a new list of an object's clear and disclosed members.
func (e *expansion) members(node *jsontree.Node) ([]jsontree.Node, error) {
	digests := node.Get("_sd")
	members := slices.DeleteFunc(slices.Clone(node.Children), func(n jsontree.Node) bool { return n.Name == "_sd" })
	if digests == nil {
		return members, nil
	}
	if !digests.Is(jsontree.Array) {
		return nil, errors.New("_sd must be a list of digests")
	}
	taken := make(map[string]bool, len(members))
	for i := range members {
		taken[members[i].Name] = true
	}
	for i := range digests.Children {
		d, disclosed, err := e.take(&digests.Children[i])
		switch {
		case err != nil:
			return nil, err
		case !disclosed:
			continue
		case !d.named:
			return nil, errors.New("the disclosure of an object's member must have a name")
		case taken[d.value.Name]:
			return nil, errors.New("a disclosure names a claim that is already there")
		}
		taken[d.value.Name] = true
		members = append(members, d.value)
	}
	return members, nil
}

// items returns a new list of an array's clear and disclosed items.
func (e *expansion) items(signed []jsontree.Node) ([]jsontree.Node, error) {
	items := make([]jsontree.Node, 0, len(signed))
	for _, item := range signed {
		digest := item.Get("...")
		if digest == nil || len(item.Children) != 1 {
			items = append(items, item)
			continue
		}
		d, disclosed, err := e.take(digest)
		switch {
		case err != nil:
			return nil, err
		case d.named:
			return nil, errors.New("the disclosure of a list's item must have no name")
		case disclosed:
			items = append(items, d.value)
		}
	}
	return items, nil
}

func (e *expansion) take(node *jsontree.Node) (d disclosure, disclosed bool, err error) {
	digest, ok := node.Str()
	if !ok {
		return d, false, errors.New("a digest must be a string")
	}
	if _, repeated := e.seen[digest]; repeated {
		return d, false, errors.New("a digest is repeated")
	}
	e.seen[digest] = struct{}{}
	d, disclosed = e.unused[digest]
	delete(e.unused, digest)
	return d, disclosed, nil
}
