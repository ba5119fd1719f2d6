package paymenttest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
)

func TestASecretGoesOnlyWhereItWasMeantTo(t *testing.T) {
	r, bank := newRig(t), startAPI(t, okOrResult)
	r.write("api.key", "\ufeffsecret\r\n")
	settings := plainBank(bank.URL, "credentials: {headers: {x-api-key: {file: api.key}}}", "none")
	r.start(strings.Replace(settings, "    owner: none", "    owner: none\n    headers: [X-API-Key]", 1))
	a, c := r.approve("EUR", 1000_00), transfer(mariasIBAN)
	c.header = map[string]string{"X-API-Key": "the caller's own"}
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { r.send(a, c) }, "secret"},
		{func() { r.send(nil, call{path: "/rates"}) }, ""},
		{func() { r.send(nil, call{path: "/branches"}) }, "secret"},
		{func() { r.callTool(a, "pay", mariasIBAN) }, "secret"},
		{func() { r.rpc("tools/call", `{"name":"rates"}`) }, ""},
		{func() { r.rpc("tools/list", `{}`) }, "secret"},
	} {
		before := len(bank.calls())
		step.do()
		bank.wantCalls(before + 1)
		bank.last().wantHeader(t, "X-API-Key", step.want)
	}
}

func (r *rig) writeCertificate(name string, der []byte) {
	r.write(name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func TestMutualTLS(t *testing.T) {
	r := newRig(t)
	key := must.Get(keys.Create(filepath.Join(r.dir, "client-key.pem")))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	client := must.Get(x509.ParseCertificate(must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	bank := newAPI(t, func(got received) (int, string) {
		if len(got.TLS.VerifiedChains) == 0 {
			return http.StatusUnauthorized, ""
		}
		return http.StatusOK, `{"access_token":"bound","token_type":"bearer"}`
	})
	bank.TLS = &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool()}
	bank.TLS.ClientCAs.AddCert(client)
	bank.StartTLS()
	r.writeCertificate("client.pem", client.Raw)
	r.writeCertificate("bank.pem", bank.Certificate().Raw)
	r.start(plainBank(bank.URL, "tls_ca: bank.pem, credentials: {tls: {certificate: client.pem, key: client-key.pem}, "+
		"oauth: {token_url: "+bank.URL+"/token, client_id: procura}}", "none"))

	r.send(r.approve("EUR", 1000_00), transfer(mariasIBAN)).answered(http.StatusOK)
	bank.last().wantHeader(t, "Authorization", "Bearer bound")
	if asked := bank.calls()[0].body; !strings.Contains(asked, "client_id=procura") {
		t.Fatalf("the token was asked for with %s", asked)
	}
	// Nor does a public request ride on a connection or a session that has the certificate.
	r.send(nil, call{path: "/rates"}).answered(http.StatusUnauthorized)
}

func TestOAuth(t *testing.T) {
	r := newRig(t)
	var down atomic.Bool
	var issued, revoked atomic.Int64
	login := startAPI(t, func(got received) (int, string) {
		id, secret, _ := got.BasicAuth()
		form := must.Get(url.ParseQuery(got.body))
		if down.Load() || id != "procura" || secret != "s3cret" || form.Get("grant_type") != "client_credentials" || form.Get("scope") != "payments accounts" {
			return http.StatusUnauthorized, `{"error":"invalid_client","error_description":"not ` + secret + `"}`
		}
		return http.StatusOK, fmt.Sprintf(`{"access_token":"t%d","token_type":"Bearer","expires_in":3600}`, issued.Add(1))
	})
	bank := startAPI(t, func(got received) (int, string) {
		if got.Header.Get("Authorization") != fmt.Sprint("Bearer t", revoked.Load()+1) {
			return http.StatusUnauthorized, ""
		}
		return ok(got)
	})
	r.start(plainBank(bank.URL, "credentials: {oauth: {token_url: "+login.URL+", client_id: procura, secret: s3cret, scopes: [payments, accounts]}}", "none"))
	a, c := r.approve("EUR", 1000_00), transfer(mariasIBAN)
	c.idem = "one-intention-0001"

	down.Store(true)
	r.send(a, c).refused(mandate.ProcessingError, "did not run")
	bank.wantCalls(0)
	r.wantSpent(a, 0)
	if log := r.log.String(); !strings.Contains(log, "invalid_client") || strings.Contains(log, "s3cret") {
		t.Fatalf("the log must give the cause, and not the secret:\n%s", log)
	}

	down.Store(false)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if got := r.send(a, balance(mariasIBAN)); got.status != http.StatusOK {
				t.Errorf("a read got %s", got.body)
			}
		})
	}
	readers.Wait()
	login.wantCalls(2)

	revoked.Add(1)
	r.send(a, c).answered(http.StatusUnauthorized)
	bank.wantCalls(9)
	r.wantSpent(a, 0)
	r.send(a, c).answered(http.StatusOK)
	login.wantCalls(3)
	r.wantSpent(a, 60_00)
}

func TestAPresetInShadowLendsNothing(t *testing.T) {
	r, bank := newRig(t), startAPI(t, ok)
	must.Get(keys.Create(filepath.Join(r.dir, "assertion.pem")))
	r.start(fmt.Sprintf("upstreams:\n  api: {url: %q, credentials: %s, assertion: {key: assertion.pem}}\npayees: {water.example: acct_W}\n"+
		"routes: [{preset: stripe, upstream: api, owner: none, shadow: true}]\n", bank.URL, bearer))
	c := providers()["stripe intents"].good()
	c.header = map[string]string{"Authorization": "Bearer the-callers", "Idempotency-Key": "the-callers"}
	r.send(r.approve("EUR", 1000_00), c).answered(http.StatusOK)
	bank.last().wantHeader(t, "Authorization", "Bearer the-callers")
	bank.last().wantHeader(t, "Idempotency-Key", "the-callers")
	bank.last().wantHeader(t, "Procura-Assertion", "")
}
