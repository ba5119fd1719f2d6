package mandate_test

import (
	"strings"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

func sdLink() (parent *mandate.Received, link string) {
	parent, child := received(nil), received(object{"id": "the-child", "delegation": forge.Omit})
	return parent, must.Get(parent.DelegateSDJWT(forge.Key("agent 0"), child.Mandate, now))
}

func TestDelegateSDJWT(t *testing.T) {
	parent, link := sdLink()
	_, other := sdLink()
	parts := strings.Split(link, "~")
	token, salt := must.Get(jws.Parse(parts[0])), must.Get(jsontree.Parse(must.Get(b64.Decode(parts[1])))).Children[0].Text
	if !token.Header.Get("typ").Equals("kb+sd-jwt+kb") || len(must.Get(b64.Decode(salt))) != 16 || strings.Contains(other, parts[1]) {
		t.Errorf("the header is %s, and the salt %q", token.Header.Append(nil), salt)
	}
	if child := must.Get(openLink(parent, link, now)); child.ID != "the-child" || child.Depth != 1 {
		t.Errorf("the child is %+v", child)
	}
	_, err := parent.DelegateSDJWT(forge.Key("agent 0"), received(object{"id": "the-child"}).Mandate, now)
	wantCode(t, "a child as deep as its parent", err, mandate.AttenuationViolation, 1)
}

// Whatever disclosure the parent signs, no child comes of it that is wider.
func FuzzSDJWTLink(f *testing.F) {
	parent, link := sdLink()
	f.Add(must.Get(b64.Decode(strings.Split(link, "~")[1])))
	key := forge.Key("agent 0")
	f.Fuzz(func(t *testing.T, text []byte) {
		disclosure := b64.Encode(text)
		token := must.Get(jws.Sign(key, jws.Header{Type: "kb+sd-jwt+kb"}, []byte(`{"iat":1,"delegate_payload":[{"...":"`+b64.Hash(disclosure)+`"}]}`)))
		if child, err := openLink(parent, token+"~"+disclosure+"~", now); err == nil && (parent.CheckChild(child) != nil || child.AgentKey == nil) {
			t.Fatalf("accepted %s", text)
		}
	})
}
