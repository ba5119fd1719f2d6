package sdjwt_test

import (
	"bytes"
	"crypto/sha512"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/sdjwt"
	"github.com/procura/procura/internal/testvectors"
)

type example struct {
	ID              string         `json:"id"`
	Token           string         `json:"token"`
	IssuerJWK       jsontext.Value `json:"issuer_jwk"`
	HolderJWK       jsontext.Value `json:"holder_jwk"`
	Audience        string         `json:"aud"`
	Nonce           string         `json:"nonce"`
	Claims          jsontext.Value `json:"claims"`
	TransactionData []string       `json:"transaction_data"`
}

func read[T any](t *testing.T, name string) (value T) {
	if err := json.Unmarshal(testvectors.Read(t, name), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPublishedExamples(t *testing.T) {
	transactions := read[struct {
		Presentations []example `json:"presentations"`
		Hashes        []struct {
			Data string `json:"transaction_data"`
			Hash string `json:"hash"`
		} `json:"hashes"`
	}](t, "real/transaction-data.json")
	for _, entry := range transactions.Hashes {
		if got := b64.Hash(entry.Data); got != entry.Hash {
			t.Errorf("hash %s, want %s", got, entry.Hash)
		}
	}
	for _, examples := range [][]example{
		read[[]example](t, "sdjwt/examples.json"), read[[]example](t, "real/pids.json"), transactions.Presentations,
	} {
		if len(examples) == 0 {
			t.Fatal("a file has no examples")
		}
		for _, e := range examples {
			t.Run(e.ID, e.check)
		}
	}
}

func (e example) check(t *testing.T) {
	p := must.Get(sdjwt.Parse(e.Token))
	if err := p.Issuer.Verify(must.Get(jws.ParseJWK(e.IssuerJWK))); err != nil {
		t.Error(err)
	}
	claims := must.Get(p.Disclose())
	if got, want := must.Get(claims.Canonical()), must.Get(jsontree.Canonicalize(e.Claims)); !bytes.Equal(got, want) {
		t.Errorf("claims\n got %s\nwant %s", got, want)
	}
	if _, err := p.KeyBinding(forge.Key("stranger").Public()); err == nil {
		t.Error("a stranger's key passed for the holder's")
	}
	if e.Audience == "" {
		return
	}
	if e.HolderJWK == nil {
		e.HolderJWK = claims.Get("cnf").Get("jwk").Append(nil)
	}
	holder := must.Get(jws.ParseJWK(e.HolderJWK))
	binding := must.Get(p.KeyBinding(holder))
	if !binding.Get("aud").Equals(e.Audience) || !binding.Get("nonce").Equals(e.Nonce) {
		t.Errorf("key binding: %s", binding.Append(nil))
	}
	for i, data := range e.TransactionData {
		if !binding.Get("transaction_data_hashes").Children[i].Equals(b64.Hash(data)) {
			t.Errorf("transaction data %d is not listed", i)
		}
	}
	if parts := strings.Split(e.Token, "~"); len(parts) > 2 {
		fewer := strings.Replace(e.Token, parts[1]+"~", "", 1)
		if _, err := must.Get(sdjwt.Parse(fewer)).KeyBinding(holder); err == nil {
			t.Error("the key binding survived the removal of a disclosure")
		}
	}
}

// assemble returns an unsigned SD-JWT. In the payload and in each disclosure,
// $N stands for the digest of an earlier disclosure N.
func assemble(payload string, disclosures ...string) string {
	var digests []string
	encode := func(text string) string { return b64.Encode([]byte(strings.NewReplacer(digests...).Replace(text))) }
	tail := "~"
	for i, disclosure := range disclosures {
		encoded := encode(disclosure)
		digests, tail = append(digests, fmt.Sprint("$", i), `"`+b64.Hash(encoded)+`"`), tail+encoded+"~"
	}
	return unsigned(encode(payload)) + tail
}

func unsigned(payload string) string { return "e30." + payload + "." }

var refused = []struct{ token, want string }{
	{unsigned("e30"), `followed by "~"`},
	{unsigned("e30") + "~~", "not valid UTF-8 JSON"},
	{unsigned("e30") + "~e30=~", "base64url"},
	{assemble(`{}`, `["s","secret",1]`), "matches no digest"},
	{assemble(`{"_sd":["withheld"]}`, `["s","secret",1]`, `["s","b",{"_sd":[$0]}]`), "matches no digest"},
	{assemble(`{"_sd":[$0]}`, `["s","secret",1]`, `["s","secret",1]`), "disclosure is repeated"},
	{assemble(`{"_sd":[$0,$0]}`, `["s","secret",1]`), "digest is repeated"},
	{assemble(`{"_sd":["decoy"],"a":[{"...":"decoy"}]}`), "digest is repeated"},
	{assemble(`{"_sd":[$0,$1]}`, `["s","secret",1]`, `["s","b",{"_sd":[$0]}]`), "digest is repeated"},
	{assemble(`{"_sd":[$0],"secret":0}`, `["s","secret",1]`), "already there"},
	{assemble(`{"_sd":[$0,$1]}`, `["s","secret",1]`, `["t","secret",2]`), "already there"},
	{assemble(`{"_sd":[$0]}`, `["s","secret"]`), "must have a name"},
	{assemble(`{"a":[{"...":$0}]}`, `["s","secret",1]`), "must have no name"},
	{assemble(`{"_sd":[$0]}`, `["s","_sd",[]]`), "_sd must not be a disclosure"},
	{assemble(`{"_sd":[$0]}`, `["s","...","secret"]`), "... must not be a disclosure"},
	{assemble(`{"a":[{"_sd":[$0]}]}`, `["s","exp",1]`), "exp must not be a disclosure"},
	{assemble(`{"_sd":[$0]}`, `["s",1,"secret"]`), "[salt, name, value]"},
	{assemble(`{"_sd":[$0]}`, `[1,"secret",1]`), "[salt, name, value]"},
	{assemble(`{"_sd":[$0]}`, `["s","secret",1,2]`), "[salt, name, value]"},
	{assemble(`{"_sd":[$0]}`, `{"a":"s","b":"secret"}`), "[salt, name, value]"},
	{assemble(`{"_sd":[$0]}`, `["s","a",{"secret":1,"secret":2}]`), "name is repeated"},
	{assemble(`{"_sd":"secret"}`), "list of digests"},
	{assemble(`{"_sd":[1]}`), "must be a string"},
	{assemble(`{"a":[{"...":1}]}`), "must be a string"},
	{assemble(`{"_sd_alg":"sha-1"}`), "_sd_alg must be"},
}

func TestDiscloseRefuses(t *testing.T) {
	for i, c := range refused {
		_, err := must.Get(sdjwt.Parse(c.token)).Disclose("exp")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("case %d: %v, want %q and nothing of the claims", i, err, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for token, want := range map[string]error{
		"":                        jws.ErrForm,
		"a~b~":                    jws.ErrForm,
		assemble(`{`):             jsontree.ErrSyntax,
		assemble(`{"a":1,"a":2}`): jsontree.ErrDuplicate,
	} {
		if _, err := sdjwt.Parse(token); !errors.Is(err, want) {
			t.Errorf("%q: %v, want %v", token, err, want)
		}
	}
	if _, err := sdjwt.Parse(assemble(`[]`)); err == nil {
		t.Error("a list passed for a payload")
	}
}

func TestOtherDigestAlgorithms(t *testing.T) {
	disclosure := forge.Disclosure("a", 1)
	sum384, sum512 := sha512.Sum384([]byte(disclosure)), sha512.Sum512([]byte(disclosure))
	for alg, sum := range map[string][]byte{"sha-384": sum384[:], "sha-512": sum512[:]} {
		token := assemble(fmt.Sprintf(`{"_sd_alg":%q,"_sd":[%q]}`, alg, b64.Encode(sum))) + disclosure + "~"
		if got := must.Get(must.Get(sdjwt.Parse(token)).Disclose()).Append(nil); string(got) != `{"a":1}` {
			t.Errorf("%s: %s", alg, got)
		}
	}
}

func TestDepthIsBoundedAcrossDisclosures(t *testing.T) {
	nested := func(depth int) error {
		value, tail := forge.Object{}, "~"
		for range depth - 1 {
			disclosure := forge.Disclosure("a", value)
			value, tail = forge.Object{"_sd": []string{b64.Hash(disclosure)}}, tail+disclosure+"~"
		}
		_, err := must.Get(sdjwt.Parse(unsigned(b64.Encode(must.Get(json.Marshal(value)))) + tail)).Disclose()
		return err
	}
	if err := nested(jsontree.MaxDepth); err != nil {
		t.Error(err)
	}
	if err := nested(jsontree.MaxDepth + 1); !errors.Is(err, jsontree.ErrDepth) {
		t.Errorf("one level deeper: %v", err)
	}
}

// An issuer hides random parts of a random document, and shows some of them.
type issuer struct {
	*rand.Rand
	shown []string
}

// value returns what is signed, and what a verifier must make of it.
func (s *issuer) value(depth int) (signed, seen any) {
	switch kind := s.IntN(3); {
	case depth == 0 || kind == 0:
		n := s.IntN(100)
		return n, n
	case kind == 1:
		return s.object(depth)
	}
	signedItems, seenItems := []any{}, []any{}
	for range s.IntN(4) {
		item, seenItem, digest := s.part(depth)
		if digest != "" {
			item = forge.Object{"...": digest}
		}
		signedItems = append(signedItems, item)
		if seenItem != nil {
			seenItems = append(seenItems, seenItem)
		}
	}
	return signedItems, seenItems
}

func (s *issuer) object(depth int) (signed, seen forge.Object) {
	signed, seen = forge.Object{}, forge.Object{}
	digests := []string{}
	for i := range s.IntN(5) {
		name := fmt.Sprint("claim", i)
		member, seenMember, digest := s.part(depth, name)
		if digest == "" {
			signed[name] = member
		} else {
			digests = append(digests, digest)
			signed["_sd"] = digests
		}
		if seenMember != nil {
			seen[name] = seenMember
		}
	}
	return signed, seen
}

// part is a member or item that is clear (no digest), shown, or withheld (not seen).
func (s *issuer) part(depth int, name ...any) (signed, seen any, digest string) {
	salt := fmt.Sprint(s.Uint64())
	if s.IntN(4) == 0 {
		return nil, nil, b64.Hash(salt)
	}
	signed, seen = s.value(depth - 1)
	if s.IntN(3) == 0 {
		return signed, seen, ""
	}
	disclosure := b64.Encode(must.Get(json.Marshal(append(append([]any{salt}, name...), signed))))
	s.shown = append(s.shown, disclosure+"~")
	return nil, seen, b64.Hash(disclosure)
}

func TestDiscloseRebuildsWhatWasShown(t *testing.T) {
	for seed := range uint64(500) {
		s := &issuer{Rand: rand.New(rand.NewPCG(seed, 0))}
		signed, seen := s.object(4)
		s.Shuffle(len(s.shown), func(i, j int) { s.shown[i], s.shown[j] = s.shown[j], s.shown[i] })
		payload := must.Get(json.Marshal(signed))
		p := must.Get(sdjwt.Parse(unsigned(b64.Encode(payload)) + "~" + strings.Join(s.shown, "")))
		got, want := must.Get(must.Get(p.Disclose()).Canonical()), must.Get(json.Marshal(seen))
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d:\n got %s\nwant %s", seed, got, want)
		}
		if !bytes.Equal(p.Signed.Append(nil), payload) {
			t.Fatalf("seed %d: Disclose changed the signed payload", seed)
		}
	}
}

func FuzzPresentation(f *testing.F) {
	f.Add(assemble(`{"_sd":[$1],"b":[{"...":$2},2]}`, `["s","a",1]`, `["s","c",{"_sd":[$0]}]`, `["s",3]`))
	for _, c := range refused {
		f.Add(c.token)
	}
	holder := forge.Key("holder").Public()
	f.Fuzz(func(t *testing.T, token string) {
		p, err := sdjwt.Parse(token)
		if err != nil {
			return
		}
		if _, err := p.KeyBinding(holder); err == nil {
			t.Fatal("a key binding verified that the holder never signed")
		}
		claims, err := p.Disclose()
		if err != nil {
			return
		}
		// Reading it again finds any repeated name or excess depth.
		text := claims.Append(nil)
		if _, err := jsontree.Parse(text); err != nil || claims.Get("_sd") != nil || claims.Get("_sd_alg") != nil {
			t.Fatalf("claims %s: %v", text, err)
		}
	})
}
