package trust

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

const (
	issuerA = "https://a.example"
	issuerB = "https://b.example"
	day     = 24 * time.Hour
)

// expect fails unless err matches want and no other kind of refusal.
func expect(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	for _, other := range []error{ErrUntrusted, ErrSignature, ErrUnavailable, statuslist.ErrRevoked, statuslist.ErrUnavailable, statuslist.ErrUntrusted} {
		if errors.Is(err, other) && !errors.Is(want, other) {
			t.Fatalf("%v also matches %v", err, other)
		}
	}
}

// bubble runs a subtest on a clock that moves only when all goroutines wait.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func newKey() *ecdsa.PrivateKey { return must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// A party has a key and a certificate for it.
type party struct {
	*x509.Certificate
	key crypto.Signer
	// x5c is its path without the root.
	x5c []*x509.Certificate
}

type edit = func(*x509.Certificate)

// certify makes a self-signed certificate if parent is nil.
func certify(parent *party, key crypto.Signer, edits ...edit) *party {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: rand.Text()},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(365 * day),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	for _, change := range edits {
		if change != nil {
			change(template)
		}
	}
	issuer := cmp.Or(parent, &party{Certificate: template, key: key})
	der := must.Get(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key))
	p := &party{Certificate: must.Get(x509.ParseCertificate(der)), key: key}
	if parent != nil {
		p.x5c = append([]*x509.Certificate{p.Certificate}, parent.x5c...)
	}
	return p
}

func asCA(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign }

func named(uri string) edit {
	return func(c *x509.Certificate) { c.URIs, c.DNSNames = []*url.URL{must.Get(url.Parse(uri))}, nil }
}

func newCA(parent *party, edits ...edit) *party {
	return certify(parent, newKey(), append([]edit{asCA}, edits...)...)
}

// leaf is for issuerA unless an edit says otherwise.
func (p *party) leaf(edits ...edit) *party {
	return certify(p, newKey(), append([]edit{named(issuerA)}, edits...)...)
}

func (p *party) alone() []*x509.Certificate { return []*x509.Certificate{p.Certificate} }

func (p *party) token() *jws.Token {
	return must.Get(jws.Parse(must.Get(jws.Sign(p.key, jws.Header{Type: "dc+sd-jwt", Certificates: p.x5c}, []byte("{}")))))
}

// statusList has entry 1 revoked.
func (p *party) statusList(uri string) []byte {
	list := must.Get(statuslist.New(1, 8))
	_ = list.Set(1, statuslist.Revoked)
	token := statuslist.Token{URI: uri, IssuedAt: time.Now(), Expires: time.Now().Add(day), List: list}
	return []byte(must.Get(token.Sign(p.key, p.x5c...)))
}

// A web serves documents from memory, and 503 where it has none.
type web struct {
	mu        sync.Mutex
	documents map[string][]byte
	requests  int
}

func newWeb() *web { return &web{documents: map[string][]byte{}} }

func (w *web) put(url string, document []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.documents[url] = document
}

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests++
	recorder, document := httptest.NewRecorder(), w.documents[r.URL.String()]
	if document == nil {
		recorder.WriteHeader(http.StatusServiceUnavailable)
	}
	must.Get(recorder.Write(document))
	return recorder.Result(), nil
}

func (w *web) expectRequests(t *testing.T, want int) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.requests != want {
		t.Fatalf("%d requests, want %d", w.requests, want)
	}
}

func (w *web) options() Options {
	return Options{Client: &http.Client{Transport: w}, DefaultVCT: []string{"default"}}
}

func (w *web) issuers(t testing.TB, sources ...Source) *Issuers {
	issuers := must.Get(NewIssuers(sources, w.options()))
	t.Cleanup(issuers.Close)
	return issuers
}

func (w *web) publishers(t *testing.T, sources ...StatusSource) *Publishers {
	publishers := must.Get(NewPublishers(sources, w.options()))
	t.Cleanup(publishers.Close)
	return publishers
}

func verifyError(issuers *Issuers, iss string, p *party) error {
	_, err := issuers.Verify(iss, p.token(), time.Now())
	return err
}
