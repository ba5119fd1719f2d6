package wallet

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwe"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testvectors"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

type exchange struct {
	*testworld.World
	access    *identity.Access
	config    Config
	requester *Requester
	mandate   mandate.Mandate
	session   *Session
	object    *jws.Token
	// key is the one in the request object.
	key jose.JSONWebKey
}

func newExchange(t testing.TB, edits ...func(*exchange)) *exchange {
	e := &exchange{World: testworld.New(t), access: must.Get(identity.NewAccess("Platform", "platform.example", time.Now()))}
	e.config = Config{Key: e.access.Key, Certificates: e.access.Certificates, Host: "platform.example", Verifier: e.Verifier(), Now: e.Now}
	for _, edit := range edits {
		edit(e)
	}
	e.requester = must.Get(New(e.config))
	e.mandate = must.Get(must.Get(agent.Request{Actions: []string{"accounts.read"}}.For(identity.NewKey().Public())).Mandate(e.Now()))
	e.session = must.Get(e.requester.Ask(&e.mandate, "https://platform.example:8443/r/1"))
	e.object = must.Get(jws.Parse(e.session.RequestObject))
	keys := must.Get(jsontree.Parse(e.object.Payload)).Get("client_metadata").Get("jwks").Get("keys")
	must.Get(0, e.key.UnmarshalJSON(keys.Children[0].Append(nil)))
	return e
}

func (e *exchange) present() string {
	return must.Get(e.Wallet.Present(identity.Request{
		Audience: e.session.ClientID, Nonce: e.session.Nonce, TransactionData: []string{e.session.TransactionData},
	}))
}

func (e *exchange) encrypt(plaintext string, options ...jwe.EncryptOption) url.Values {
	options = append(options, jwe.WithKey(jwa.ECDH_ES(), e.key.Key))
	return url.Values{"response": {string(must.Get(jwe.Encrypt([]byte(plaintext), options...)))}}
}

func TestRequestObject(t *testing.T) {
	e := newExchange(t, func(e *exchange) {
		e.Set(time.Now())
		e.config.Certificates = []*x509.Certificate{e.access.Certificates[0], e.access.CA}
	})
	if e.object.VerifyES256(e.access.Key.Public()) != nil || !e.object.HasType("oauth-authz-req+jwt") || len(e.object.Header.Get("x5c").Children) != 1 {
		t.Errorf("the signature fails, or the header is wrong: %s", e.object.Header.Append(nil))
	}
	if !e.key.IsPublic() || e.key.KeyID == "" || e.key.Use != "enc" || e.key.Algorithm != "ECDH-ES" {
		t.Errorf("the key is %+v", e.key)
	}
	want := fmt.Sprintf(`{"aud":"https://self-issued.me/v2","iat":%d,"exp":%d,"client_id":"x509_san_dns:platform.example",
		"response_type":"vp_token","response_mode":"direct_post.jwt","response_uri":"https://platform.example:8443/r/1",
		"nonce":%q,"state":%q,"transaction_data":[%q],
		"dcql_query":{"credentials":[{"id":"pid","format":"dc+sd-jwt","meta":{"vct_values":["urn:eudi:pid:1"]},
			"claims":[{"path":["given_name"]},{"path":["family_name"]}]}]},
		"client_metadata":{"jwks":{"keys":[%s]},"encrypted_response_enc_values_supported":["A128GCM","A256GCM"],
			"vp_formats_supported":{"dc+sd-jwt":{"sd-jwt_alg_values":["ES256","ES384","ES512"],"kb-jwt_alg_values":["ES256","ES384","ES512"]}}}}`,
		e.Now().Unix(), e.Now().Unix()+600, e.session.Nonce, e.session.State, must.Get(e.mandate.TransactionData()), must.Get(e.key.MarshalJSON()))
	canonical := func(text []byte) string { return string(must.Get(must.Get(jsontree.Parse(text)).Canonical())) }
	if got := canonical(e.object.Payload); got != canonical([]byte(want)) {
		t.Errorf("got  %s\nwant %s", got, canonical([]byte(want)))
	}

	next := must.Get(e.requester.Ask(&e.mandate, "https://platform.example/r/2"))
	if next.Nonce == e.session.Nonce || next.State == e.session.State || string(next.DecryptionKey) == string(e.session.DecryptionKey) {
		t.Error("two requests share a nonce, a state or a key")
	}
	if _, err := e.requester.Ask(&e.mandate, "https://elsewhere.example/r/3"); err == nil {
		t.Error("answers can be sent to another host")
	}
	e.Advance(11 * 365 * 24 * time.Hour)
	if _, err := e.requester.Ask(&e.mandate, "https://platform.example/r/4"); err == nil {
		t.Error("a request was signed under an expired certificate")
	}
}

func TestConfiguredRequest(t *testing.T) {
	e := newExchange(t, func(e *exchange) {
		e.config.ClientID, e.config.Types = CertificateHash, []string{"urn:eudi:pid:it:1"}
		e.config.Claims = []string{"address.country", "birthdate", "birthdate"}
	})
	for _, want := range []string{
		`"client_id":"x509_hash:` + b64.Hash(e.access.Certificates[0].Raw) + `"`,
		`["urn:eudi:pid:it:1"]},"claims":[{"path":["address","country"]},{"path":["birthdate"]}]`,
	} {
		if !strings.Contains(string(e.object.Payload), want) {
			t.Errorf("%s lacks %s", e.object.Payload, want)
		}
	}
}

func TestRequestThatWalletsWouldRefuseIsNotBuilt(t *testing.T) {
	e := newExchange(t)
	for name, test := range map[string]struct {
		field string
		edit  func(*Config)
	}{
		"another certificate's hash": {"ClientID", func(c *Config) { c.ClientID = "x509_hash:" + b64.Hash(e.access.CA.Raw) }},
		"another name":               {"ClientID", func(c *Config) { c.ClientID = "x509_san_dns:elsewhere.example" }},
		"a host that is no SAN":      {"ClientID", func(c *Config) { c.Host = "elsewhere.example" }},
		"an unsigned kind of client": {"ClientID", func(c *Config) { c.ClientID = "redirect_uri:https://platform.example" }},
		"another key":                {"Certificates", func(c *Config) { c.Key = identity.NewKey() }},
		"an expired certificate":     {"Certificates", func(c *Config) { c.Now = func() time.Time { return time.Now().AddDate(11, 0, 0) } }},
		"two claims in one":          {"Claims", func(c *Config) { c.Claims = []string{"given_name, family_name"} }},
	} {
		config := e.config
		test.edit(&config)
		_, err := New(config)
		if fault, ok := errors.AsType[*ConfigError](err); !ok || fault.Field != test.field {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAnswers(t *testing.T) {
	e := newExchange(t)
	fill := strings.NewReplacer("STATE", `"state":"`+e.session.State+`"`, "PID", `"`+e.present()+`"`,
		"LONG", `"`+strings.Repeat("a", mandate.MaxChainHeaderBytes)+`"`).Replace
	for answer, want := range map[string]error{
		`{STATE,"vp_token":{"pid":[PID]}}`:                        nil,
		`{STATE,"vp_token":{"pid":[PID]},"iss":"a","error":null}`: nil,
		`{STATE,"vp_token":{"pid":[PID]},"error":"server_error"}`: Declined("server_error"),
		`{STATE,"error":"invalid_transaction_data"}`:              Declined("invalid_transaction_data"),
		`{STATE,"error":{"text":"call us"}}`:                      Declined("unknown_error"),
		`{"error":"access_denied"}`:                               mandate.RootInvalid,
		`{"state":"other","vp_token":{"pid":[PID]}}`:              mandate.RootInvalid,
		`{"state":"other",STATE,"vp_token":{"pid":[PID]}}`:        mandate.Malformed,
		`[PID]`:                                      mandate.Malformed,
		`{STATE}`:                                    mandate.Malformed,
		`{STATE,"vp_token":[[PID]]}`:                 mandate.Malformed,
		`{STATE,"vp_token":{"pid":PID}}`:             mandate.Malformed,
		`{STATE,"vp_token":{"pid":[PID,PID]}}`:       mandate.Malformed,
		`{STATE,"vp_token":{"pid":[PID],"b":[PID]}}`: mandate.Malformed,
		`{STATE,"vp_token":{"pid":[1]}}`:             mandate.Malformed,
		`{STATE,"vp_token":{"pid":["a"]}}`:           mandate.Malformed,
		`{STATE,"vp_token":{"pid":[LONG]}}`:          mandate.Malformed,
	} {
		if _, err := e.requester.Accept(t.Context(), e.session, e.encrypt(fill(answer))); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", answer, err, want)
		}
	}
}

func TestEncryption(t *testing.T) {
	e := newExchange(t)
	answer := fmt.Sprintf(`{"state":%q,"vp_token":{"pid":[%q]}}`, e.session.State, e.present())
	parties := jwe.NewHeaders()
	must.Get(0, errors.Join(parties.Set(jwe.AgreementPartyUInfoKey, []byte("wallet")), parties.Set(jwe.AgreementPartyVInfoKey, []byte("nonce"))))
	withParties := must.Get(jwe.Encrypt([]byte(answer), jwe.WithKey(jwa.ECDH_ES(), e.key.Key, jwe.WithPerRecipientHeaders(parties))))
	padded := func(size int) url.Values {
		return e.encrypt(answer+strings.Repeat(" ", size-len(answer)), jwe.WithCompress(jwa.Deflate()))
	}
	twice := e.encrypt(answer)
	twice.Add("response", twice.Get("response"))
	for name, test := range map[string]struct {
		form url.Values
		want error
	}{
		"A128GCM":     {e.encrypt(answer, jwe.WithContentEncryption(jwa.A128GCM())), nil},
		"A256GCM":     {e.encrypt(answer, jwe.WithContentEncryption(jwa.A256GCM())), nil},
		"apu and apv": {url.Values{"response": {string(withParties)}}, nil},
		"CBC":         {e.encrypt(answer, jwe.WithContentEncryption(jwa.A128CBC_HS256())), mandate.Malformed},
		"another key": {newExchange(t).encrypt(answer), mandate.Malformed},
		"twice":       {twice, mandate.Malformed},
		"128 KiB":     {padded(128 << 10), nil},
		"a byte more": {padded(128<<10 + 1), mandate.Malformed},
	} {
		if _, err := e.requester.Accept(t.Context(), e.session, test.form); !errors.Is(err, test.want) {
			t.Errorf("%s gave %v, want %v", name, err, test.want)
		}
	}
	e.Advance(RequestLifetime)
	if _, err := e.requester.Accept(t.Context(), e.session, e.encrypt(answer)); !errors.Is(err, mandate.RootInvalid) {
		t.Errorf("a late answer gave %v", err)
	}
}

func TestSpecificationsEncryptedResponse(t *testing.T) {
	var vector struct {
		Response  string          `json:"response"`
		Key       jose.JSONWebKey `json:"private_jwk"`
		Plaintext string          `json:"plaintext"`
	}
	must.Get(0, json.Unmarshal(testvectors.Read(t, "real/direct-post-jwt.json"), &vector))
	got, err := decrypt(vector.Response, must.Get(vector.Key.Key.(*ecdsa.PrivateKey).Bytes()))
	if err != nil || string(got) != vector.Plaintext {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzAccept holds that, without the session's state, no text ends a session,
// whether it is the form, the JWE or what the JWE holds.
func FuzzAccept(f *testing.F) {
	e := newExchange(f)
	answer := fmt.Sprintf(`{"state":"other","vp_token":{"pid":[%q]}}`, e.present())
	for _, seed := range []string{answer, e.encrypt(answer).Get("response"), "error=access_denied&state=a", `{"error":"a"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := url.ParseQuery(text)
		for _, form := range []url.Values{parsed, {"response": {text}}, e.encrypt(text + " ")} {
			if _, err := e.requester.Accept(t.Context(), e.session, form); !errors.Is(err, mandate.Malformed) && !errors.Is(err, mandate.RootInvalid) {
				t.Fatalf("got %v", err)
			}
		}
	})
}
