package mandate

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
)

// A Delegate SD-JWT link is the profile's closed subset of
// draft-gco-oauth-delegate-sd-jwt-00: a JWS that signs the digest of one
// disclosure, which holds the child.
const (
	maxSDLinkBytes = 65536
	maxSDBodyDepth = 16
)

var (
	sdLinkToken = tokenKind{"the delegation", "kb+sd-jwt+kb", DelegationSignatureInvalid}
	// The draft spells the type both ways.
	sdLinkTokenAlias = tokenKind{"the delegation", "kb-sd-jwt+kb", DelegationSignatureInvalid}
)

// DelegateSDJWT is [Received.Delegate] with a link in the Delegate SD-JWT format,
// which only services with that extension accept.
func (m *Received) DelegateSDJWT(key crypto.Signer, child Mandate, now time.Time) (string, error) {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt)
	text, err := canonical([]any{b64.Encode(salt), struct {
		Mandate      Mandate `json:"plenipo_mandate"`
		Confirmation Agent   `json:"cnf"`
		ParentID     string  `json:"parent_id"`
		ParentHash   string  `json:"parent_hash"`
		NotBefore    int64   `json:"nbf"`
		Expires      int64   `json:"exp"`
	}{child, child.Agent, m.ID, m.Hash, child.NotBefore, child.Expires}})
	if err != nil {
		return "", err
	}
	disclosure := b64.Encode(text)
	token, err := sign(sdLinkToken, key, struct {
		IssuedAt  int64               `json:"iat"`
		Algorithm string              `json:"_sd_alg"`
		Payload   []map[string]string `json:"delegate_payload"`
	}{now.Unix(), "sha-256", []map[string]string{{"...": b64.Hash(disclosure)}}})
	if err != nil {
		return "", err
	}
	return m.checked(token+"~"+disclosure+"~", now)
}

// openSDLink returns the body of a link that m's agent signed.
func (m *Received) openSDLink(link string) (*jsontree.Node, error) {
	depth := m.Depth + 1
	compact, rest, _ := strings.Cut(link, "~")
	disclosure, terminated := strings.CutSuffix(rest, "~")
	if len(link) > maxSDLinkBytes || !IsCompact(compact) || !terminated || disclosure == "" || !b64.InAlphabet(disclosure) {
		return nil, Malformed.RefuseAt(depth, "an SD-JWT delegation must be JWS~disclosure~ with nothing more, in at most %d bytes", maxSDLinkBytes)
	}
	signed, err := m.verifySDLink(compact)
	if err != nil {
		return nil, DelegationSignatureInvalid.RefuseAt(depth, "the delegation: %v", err)
	}
	payload, err := jsontree.Parse(signed)
	if errors.Is(err, jsontree.ErrSyntax) {
		return nil, DelegationSignatureInvalid.RefuseAt(depth, "the delegation: its payload is not JSON")
	}
	f := faults{first: err}
	digest := f.sdDigest(payload)
	if f.first != nil {
		return nil, Malformed.RefuseAt(depth, "%v", f.first)
	}
	if digest != b64.Hash(disclosure) {
		return nil, DelegationSignatureInvalid.RefuseAt(depth, "the delegation: its disclosure is not the one that was signed")
	}
	body := f.sdBody(disclosure)
	if f.first != nil {
		return nil, Malformed.RefuseAt(depth, "%v", f.first)
	}
	return body, nil
}

func (m *Received) verifySDLink(compact string) (payload []byte, err error) {
	token, err := jws.Parse(compact)
	if err != nil {
		return nil, err
	}
	if token.Header.Get("b64") != nil {
		return nil, errors.New("its header must not have b64")
	}
	kind := sdLinkToken
	if token.HasType(sdLinkTokenAlias.typ) {
		kind = sdLinkTokenAlias
	}
	return token.Payload, kind.verify(token, m)
}

func (f *faults) sdDigest(payload *jsontree.Node) string {
	f.closed(payload, "the delegation", "iat", "_sd_alg", "delegate_payload")
	f.instant(payload.Get("iat"), "iat")
	algorithm, list := payload.Get("_sd_alg"), payload.Get("delegate_payload")
	f.require(algorithm == nil || algorithm.Equals("sha-256"), "_sd_alg", "sha-256")
	if !f.require(list.Is(jsontree.Array) && len(list.Children) == 1, "delegate_payload", "a list of one digest") {
		return ""
	}
	f.closed(&list.Children[0], "the item of delegate_payload", "...")
	return f.text(list.Children[0].Get("..."), "the digest in delegate_payload", "base64url", func(s string) bool { return s != "" && b64.InAlphabet(s) })
}

func (f *faults) sdBody(disclosure string) *jsontree.Node {
	pair, err := readCanonical(disclosure)
	if !f.require(err == nil && pair.Is(jsontree.Array) && len(pair.Children) == 2, "the disclosure", "[salt, body] in canonical JSON (RFC 8785)") {
		return nil
	}
	f.text(&pair.Children[0], "the disclosure's salt", "a non-empty string", notEmpty)
	body := &pair.Children[1]
	f.require(!body.DeeperThan(maxSDBodyDepth), "the disclosure", "nested at most 16 deep")
	f.require(!body.HasMember("_sd", "_sd_alg", "..."), "the disclosure", `free of _sd, _sd_alg and "..."`)
	f.closed(body, "the disclosure's body", "plenipo_mandate", "cnf", "parent_id", "parent_hash", "nbf", "exp")

	child := body.Get("plenipo_mandate")
	key := thumbprintOf(child.Get("agent").Get("jwk"))
	f.require(key != "", "plenipo_mandate", "a mandate whose agent.jwk is a public key")
	f.closed(body.Get("cnf"), "cnf", "jwk")
	f.require(thumbprintOf(body.Get("cnf").Get("jwk")) == key, "cnf.jwk", "the public key in the mandate's agent.jwk")
	for _, name := range []string{"nbf", "exp"} {
		outer, inner := body.Get(name), child.Get(name)
		f.require(outer != nil && inner != nil && bytes.Equal(outer.Append(nil), inner.Append(nil)), name, "the same as the mandate's")
	}
	return body
}

// thumbprintOf returns "" for anything but a public key.
func thumbprintOf(jwk *jsontree.Node) string {
	if jwk == nil || jwk.Get("d") != nil {
		return ""
	}
	_, thumbprint, _ := jws.ReadJWK(jwk)
	return thumbprint
}
