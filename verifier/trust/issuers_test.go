package trust

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

func TestTrustByKey(t *testing.T) {
	old, next, other := &party{key: newKey()}, &party{key: newKey()}, &party{key: newKey()}
	issuers := newWeb().issuers(t,
		Source{Issuer: issuerA, Key: old.key.Public()},
		Source{Issuer: issuerA, Key: next.key.Public()},
		Source{Issuer: issuerB, Key: other.key.Public(), WithoutStatus: true, VCT: []string{"national"}},
	)
	for _, p := range []*party{old, next} {
		signer := must.Get(issuers.Verify(issuerA, p.token(), time.Now()))
		if signer.Via() != "issuer" || signer.WithoutStatus() || !signer.AcceptsType("default") || signer.AcceptsType("national") {
			t.Errorf("A has the wrong settings: %+v", signer.source)
		}
		expect(t, signer.Current(time.Now()), nil)
		expect(t, signer.CheckCertificates(t.Context(), time.Now()), nil)
	}
	if signer := must.Get(issuers.Verify(issuerB, other.token(), time.Now())); !signer.WithoutStatus() || signer.AcceptsType("default") || !signer.AcceptsType("national") {
		t.Errorf("B has the wrong settings: %+v", signer.source)
	}
	expect(t, verifyError(issuers, issuerA, other), ErrSignature)
	expect(t, verifyError(issuers, issuerA+"/", old), ErrUntrusted)
	expect(t, verifyError(issuers, "", old), ErrUntrusted)
	if !issuers.EarliestExpiry().IsZero() {
		t.Error("keys have an expiry")
	}
}

func TestPathDecidesWhereAnAnchorApplies(t *testing.T) {
	leaf, anchors := newCA(nil).leaf(), newCA(nil).alone()
	byKey := Source{Issuer: issuerA, Key: leaf.key.Public()}
	expect(t, verifyError(newWeb().issuers(t, byKey), issuerA, leaf), nil)
	expect(t, verifyError(newWeb().issuers(t, byKey, Source{Anchors: anchors, Issuers: []string{issuerB}}), issuerA, leaf), nil)
	expect(t, verifyError(newWeb().issuers(t, byKey, Source{Anchors: anchors}), issuerA, leaf), ErrUntrusted)
	expect(t, verifyError(newWeb().issuers(t, Source{Anchors: anchors}), issuerA, &party{key: leaf.key}), ErrUntrusted)
}

func TestWhoMaySignAPIDsStatusList(t *testing.T) {
	const service = "https://status.example"
	ca := newCA(nil)
	a, b, s := ca.leaf(), ca.leaf(named(issuerB)), ca.leaf(named(service))
	for name, c := range map[string]struct {
		origin   string
		signer   *party
		want     error
		requests int
	}{
		"its issuer":                      {issuerA, a, nil, 1},
		"its issuer's other certificate":  {issuerA, ca.leaf(), nil, 1},
		"another trusted provider":        {issuerA, b, statuslist.ErrUntrusted, 1},
		"another provider's origin":       {issuerB, b, statuslist.ErrUntrusted, 0},
		"the service, at the issuer":      {issuerA, s, statuslist.ErrUntrusted, 1},
		"its issuer, at the service":      {service, a, nil, 1},
		"the service":                     {service, s, nil, 1},
		"another provider at the service": {service, b, statuslist.ErrUntrusted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w, uri := newWeb(), c.origin+"/list"
			w.put(uri, c.signer.statusList(uri))
			issuers := w.issuers(t, Source{Anchors: ca.alone(), Issuers: []string{issuerA, issuerB}, StatusOrigins: []string{"https://Status.example/"}})
			// Two PIDs of one issuer share a list. An untrusted list accuses neither.
			for index, want := range []error{c.want, cmp.Or(c.want, statuslist.ErrRevoked)} {
				signer := must.Get(issuers.Verify(issuerA, a.token(), time.Now()))
				expect(t, signer.CheckStatus(t.Context(), statuslist.Ref{URI: uri, Index: int64(index)}, time.Minute), want)
			}
			if c.want == nil || c.requests == 0 {
				w.expectRequests(t, c.requests)
			}
		})
	}
}

func TestCachedListDoesNotCrossIssuersOrTrustSets(t *testing.T) {
	const tenantA, tenantB = issuerA + "/a", issuerA + "/b"
	w, ref := newWeb(), statuslist.Ref{URI: issuerA + "/list"}
	a, b := &party{key: newKey()}, &party{key: newKey()}
	w.put(ref.URI, b.statusList(ref.URI))
	issuers := w.issuers(t, Source{Issuer: tenantA, Key: a.key.Public()}, Source{Issuer: tenantB, Key: b.key.Public()})
	expect(t, w.publishers(t, StatusSource{Origin: issuerA, Key: b.key.Public()}).CheckStatus(t.Context(), ref, time.Minute), nil)
	expect(t, must.Get(issuers.Verify(tenantB, b.token(), time.Now())).CheckStatus(t.Context(), ref, time.Minute), nil)
	expect(t, must.Get(issuers.Verify(tenantA, a.token(), time.Now())).CheckStatus(t.Context(), ref, time.Minute), statuslist.ErrUntrusted)
}

func TestPublishers(t *testing.T) {
	w, ca, keyed := newWeb(), newCA(nil), &party{key: newKey()}
	publishers := w.publishers(t,
		StatusSource{Origin: issuerA, Anchors: ca.alone()},
		StatusSource{Origin: issuerB, Key: newKey().Public()},
		StatusSource{Origin: issuerB + ":443/", Key: keyed.key.Public()},
	)
	for _, uri := range []string{"https://internal.example/list", "http://a.example/list", issuerA + ":444/list"} {
		expect(t, publishers.CheckStatus(t.Context(), statuslist.Ref{URI: uri}, 0), statuslist.ErrUntrusted)
	}
	expect(t, w.publishers(t).CheckStatus(t.Context(), statuslist.Ref{URI: issuerA + "/list"}, 0), statuslist.ErrUntrusted)
	w.expectRequests(t, 0)
	for _, c := range []struct {
		uri    string
		signer *party
		want   error
	}{
		{issuerA + "/1", ca.leaf(), nil},
		{issuerB + "/2", keyed, nil},
		{issuerA + "/3", keyed, statuslist.ErrUntrusted},
		{issuerB + "/4", ca.leaf(named(issuerB)), statuslist.ErrUntrusted},
	} {
		w.put(c.uri, c.signer.statusList(c.uri))
		expect(t, publishers.CheckStatus(t.Context(), statuslist.Ref{URI: c.uri}, 0), c.want)
	}
	if !publishers.EarliestExpiry().Equal(ca.NotAfter) {
		t.Errorf("the earliest expiry is %v", publishers.EarliestExpiry())
	}
}

func TestExtraTLSRoots(t *testing.T) {
	signer := &party{key: newKey()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(signer.statusList("https://" + r.Host + r.URL.Path))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for want, roots := range map[error][]*x509.Certificate{nil: {server.Certificate()}, statuslist.ErrUnavailable: nil} {
		publishers := must.Get(NewPublishers([]StatusSource{{Origin: server.URL, Key: signer.key.Public()}}, Options{Client: must.Get(HTTPClient(roots))}))
		expect(t, publishers.CheckStatus(t.Context(), statuslist.Ref{URI: server.URL + "/list"}, 0), want)
		publishers.Close()
	}
}

func TestBadSources(t *testing.T) {
	key, anchors := newKey().Public(), newCA(nil).alone()
	for want, source := range map[string]Source{
		"needs a key":          {Issuer: issuerA},
		"only one":             {Issuer: issuerA, Key: key, Anchors: anchors},
		"needs the issuer":     {Key: key},
		"not a public key":     {Issuer: issuerA, Key: newKey()},
		"P-256":                {Issuer: issuerA, Key: (*ecdsa.PublicKey)(nil)},
		"not to a key":         {Issuer: issuerA, Key: key, Revocation: RevocationOff},
		"goes with a key":      {Issuer: issuerA, Anchors: anchors},
		"empty item":           {Anchors: anchors, Issuers: []string{""}},
		"soft-fail or off":     {Anchors: anchors, Revocation: "soft"},
		"dotted OID":           {Anchors: anchors, Policies: []string{"qualified"}},
		"more than an origin":  {Anchors: anchors, StatusOrigins: []string{issuerA + "/status"}},
		"an origin looks like": {Anchors: anchors, StatusOrigins: []string{"a.example"}},
		"not an https URL":     {TrustedList: &TrustedList{URL: "http://list.example", Signers: anchors}},
		"of its signer":        {TrustedList: &TrustedList{URL: "https://list.example"}},
	} {
		_, err := NewIssuers([]Source{{Anchors: anchors}, source}, newWeb().options())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "entry 2: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := NewPublishers([]StatusSource{{Origin: issuerA, Key: key}, {Origin: "b.example", Key: key}}, Options{})
	if fault, ok := errors.AsType[*SourceError](err); !ok || fault.Index != 1 {
		t.Errorf("a bad origin is not placed: %v", err)
	}
}

// BenchmarkSigner is what trust adds to each call under a cached chain.
func BenchmarkSigner(b *testing.B) {
	w, ca, ref := newWeb(), newCA(nil), statuslist.Ref{URI: issuerA + "/list"}
	leaf := ca.leaf(withCRL)
	w.put(crlURL, ca.crl(nil))
	w.put(ref.URI, leaf.statusList(ref.URI))
	for _, source := range []Source{{Issuer: issuerA, Key: leaf.key.Public()}, {Anchors: ca.alone()}} {
		signer := must.Get(w.issuers(b, source).Verify(issuerA, leaf.token(), time.Now()))
		b.Run(signer.Via(), func(b *testing.B) {
			ctx, now := b.Context(), time.Now()
			b.ReportAllocs()
			for b.Loop() {
				if err := cmp.Or(signer.Current(now), signer.CheckCertificates(ctx, now), signer.CheckStatus(ctx, ref, time.Minute)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
