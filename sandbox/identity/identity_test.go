package identity_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json/jsontext"
	"math/big"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/sdjwt"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/sandbox/identity"
)

func TestPresentDisclosesOnlyWhatIsAsked(t *testing.T) {
	provider := must.Get(identity.NewProvider(identity.ProviderConfig{}))
	wallet := must.Get(provider.NewWallet(identity.Person{
		GivenName: "Luca", FamilyName: "Bianchi", Other: map[string]jsontext.Value{"nationalities": []byte(`["IT"]`)},
	}))
	p := must.Get(sdjwt.Parse(must.Get(wallet.Present(identity.Request{
		Claims: []string{"given_name", "nationalities", "given_name"}, Audience: "platform", Nonce: "n", TransactionData: []string{"e30"},
	}))))
	if err := p.Issuer.Verify(provider.PublicKey()); err != nil {
		t.Fatal(err)
	}
	claims := must.Get(p.Disclose())
	if !claims.Get("given_name").Equals("Luca") || claims.Get("nationalities") == nil || claims.Get("family_name") != nil {
		t.Errorf("claims: %s", claims.Append(nil))
	}
	binding := must.Get(p.KeyBinding(must.Get(jws.ParseJWK(claims.Get("cnf").Get("jwk").Append(nil)))))
	if !binding.Get("aud").Equals("platform") || !binding.Get("nonce").Equals("n") ||
		!binding.Get("transaction_data_hashes").Children[0].Equals(b64.Hash("e30")) {
		t.Errorf("key binding: %s", binding.Append(nil))
	}
	if _, err := wallet.Present(identity.Request{Claims: []string{"birthdate"}}); err == nil {
		t.Error("presented a claim that the PID lacks")
	}
}

func TestApprovalLeadsToAChain(t *testing.T) {
	agent := testworld.New(t).Approve(testworld.Limits(50, 100)).Delegate(testworld.Limits(5, 10))
	mandates := must.Get(agent.Chain.Mandates())
	if len(mandates) != 2 || mandates[1].Hash != agent.Mandate.Hash || *mandates[0].Limits.Total != 100 {
		t.Errorf("mandates: %+v", mandates)
	}
}

func TestCertificatesAreSentAsX5C(t *testing.T) {
	key, template := identity.NewKey(), &x509.Certificate{SerialNumber: big.NewInt(1)}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	provider := must.Get(identity.NewProvider(identity.ProviderConfig{Key: key, Certificates: []*x509.Certificate{must.Get(x509.ParseCertificate(der))}}))
	header := must.Get(jws.Parse(must.Get(provider.NewWallet(testworld.Maria)).PID.JWT)).Header
	if !header.Get("x5c").Children[0].Equals(base64.StdEncoding.EncodeToString(der)) {
		t.Errorf("header: %s", header.Append(nil))
	}
}

func TestProviderRefusesMisuse(t *testing.T) {
	plain := must.Get(identity.NewProvider(identity.ProviderConfig{WithoutStatus: true}))
	if err := plain.Revoke(must.Get(plain.NewWallet(testworld.Maria)).PID); err == nil {
		t.Error("revoked a PID that has no status")
	}
	other := must.Get(identity.NewProvider(identity.ProviderConfig{Issuer: "https://other.example"}))
	if err := plain.Revoke(must.Get(other.NewWallet(testworld.Maria)).PID); err == nil {
		t.Error("revoked another provider's PID")
	}
	p384 := must.Get(identity.NewProvider(identity.ProviderConfig{Key: must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))}))
	if _, err := p384.NewWallet(testworld.Maria); err == nil {
		t.Error("signed ES256 with a P-384 key")
	}
}
