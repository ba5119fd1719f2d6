package trust

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

const (
	crlURL  = "http://ca.example/crl"
	ocspURL = "http://ca.example/ocsp"
)

func withCRL(c *x509.Certificate)  { c.CRLDistributionPoints = []string{"ldap://ca.example/", crlURL} }
func withOCSP(c *x509.Certificate) { c.OCSPServer = []string{ocspURL} }

type crlEdit = func(*x509.RevocationList)

func (p *party) crl(change crlEdit) []byte {
	template := &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(day),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(7), RevocationTime: time.Now()}},
	}
	if change != nil {
		change(template)
	}
	return must.Get(x509.CreateRevocationList(rand.Reader, template, p.Certificate, p.key))
}

func revoking(p *party, reason int) crlEdit {
	return func(l *x509.RevocationList) {
		l.RevokedCertificateEntries[0].SerialNumber, l.RevokedCertificateEntries[0].ReasonCode = p.SerialNumber, reason
	}
}

func field(tag int, compound bool, content []byte) []byte {
	return must.Get(asn1.Marshal(asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, IsCompound: compound, Bytes: content}))
}

func scoped(content []byte) crlEdit {
	return func(l *x509.RevocationList) {
		value := must.Get(asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: content}))
		l.ExtraExtensions = []pkix.Extension{{Id: oidIssuingDistributionPoint, Critical: true, Value: value}}
	}
}

// checker returns the revocation check of leaf's path.
func (w *web) checker(t *testing.T, ca, leaf *party, mode Revocation) func() error {
	signer := must.Get(w.issuers(t, Source{Anchors: ca.alone(), Revocation: mode}).Verify(issuerA, leaf.token(), time.Now()))
	return func() error { return signer.CheckCertificates(t.Context(), time.Now()) }
}

// expectInEachMode takes what the default mode should say of a document.
func expectInEachMode(t *testing.T, ca, leaf *party, url string, document []byte, want error) {
	t.Helper()
	w, soft := newWeb(), want
	w.put(url, document)
	expect(t, w.checker(t, ca, leaf, RevocationOff)(), nil)
	w.expectRequests(t, 0)
	if errors.Is(want, ErrUnavailable) {
		soft = nil
	}
	expect(t, w.checker(t, ca, leaf, RevocationDefault)(), want)
	expect(t, w.checker(t, ca, leaf, RevocationHardFail)(), want)
	expect(t, w.checker(t, ca, leaf, RevocationSoftFail)(), soft)
}

func TestCRLs(t *testing.T) {
	ca := newCA(nil)
	leaf := ca.leaf(withCRL)
	point := func(url string) []byte { return field(0, true, field(0, true, field(6, false, []byte(url)))) }
	yes := []byte{0xff}
	for name, c := range map[string]struct {
		crl  []byte
		want error
	}{
		"good":         {ca.crl(nil), nil},
		"PEM":          {append([]byte("\ufeff"), bytes.ReplaceAll(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: ca.crl(nil)}), []byte("\n"), []byte("\r\n"))...), nil},
		"its part":     {ca.crl(scoped(append(point(crlURL), field(1, false, yes)...))), nil},
		"revoked":      {ca.crl(revoking(leaf, ocsp.KeyCompromise)), ErrUntrusted},
		"on hold":      {ca.crl(revoking(leaf, ocsp.CertificateHold)), ErrUntrusted},
		"another part": {ca.crl(scoped(point(crlURL + "2"))), ErrUntrusted},
		"only CAs":     {ca.crl(scoped(field(2, false, yes))), ErrUntrusted},
		"some reasons": {ca.crl(scoped(field(3, false, []byte{6, 0x40}))), ErrUntrusted},
		"indirect":     {ca.crl(scoped(field(4, false, yes))), ErrUntrusted},
		"delta": {ca.crl(func(l *x509.RevocationList) {
			l.ExtraExtensions = []pkix.Extension{{Id: oidDeltaCRL, Value: []byte{2, 1, 1}}}
		}), ErrUntrusted},
		"critical":         {ca.crl(func(l *x509.RevocationList) { l.ExtraExtensions = unknownCritical }), ErrUntrusted},
		"critical entry":   {ca.crl(func(l *x509.RevocationList) { l.RevokedCertificateEntries[0].ExtraExtensions = unknownCritical }), ErrUntrusted},
		"stale":            {ca.crl(func(l *x509.RevocationList) { l.ThisUpdate, l.NextUpdate = time.Now().Add(-day), time.Now() }), ErrUntrusted},
		"future":           {ca.crl(func(l *x509.RevocationList) { l.ThisUpdate = time.Now().Add(time.Hour) }), ErrUntrusted},
		"forged":           {newCA(nil, func(c *x509.Certificate) { c.Subject = ca.Subject }).crl(nil), ErrUntrusted},
		"same key, other":  {certify(nil, ca.key, asCA).crl(nil), ErrUntrusted},
		"huge, broken PEM": {bytes.Repeat([]byte("-----BEGIN X509 CRL-----\n"), 390_000), ErrUntrusted},
		"oversize":         {make([]byte, maxCRLBytes+1), ErrUnavailable},
		"outage":           {nil, ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) { expectInEachMode(t, ca, leaf, crlURL, c.crl, c.want) })
	}
}

// respond signs as responder for a certificate of ca.
func respond(ca, responder, leaf *party, change func(*ocsp.Response)) []byte {
	template := ocsp.Response{SerialNumber: leaf.SerialNumber, ThisUpdate: time.Now(), NextUpdate: time.Now().Add(day), RevokedAt: time.Now()}
	if responder != ca {
		template.Certificate = responder.Certificate
	}
	if change != nil {
		change(&template)
	}
	return must.Get(ocsp.CreateResponse(ca.Certificate, responder.Certificate, template, responder.key))
}

func TestOCSP(t *testing.T) {
	root := newCA(nil)
	ca := newCA(root)
	leaf := certify(ca, newKey(), named(issuerA), withOCSP)
	signing := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageOCSPSigning} }
	direct := func(change func(*ocsp.Response)) []byte { return respond(ca, ca, leaf, change) }
	for name, c := range map[string]struct {
		response []byte
		want     error
	}{
		"good":               {direct(nil), nil},
		"issuer enclosed":    {direct(func(r *ocsp.Response) { r.Certificate = ca.Certificate }), nil},
		"delegated":          {respond(ca, ca.leaf(signing), leaf, nil), nil},
		"no nextUpdate":      {direct(func(r *ocsp.Response) { r.NextUpdate = time.Time{} }), nil},
		"no nextUpdate, old": {direct(func(r *ocsp.Response) { r.ThisUpdate, r.NextUpdate = time.Now().Add(-time.Hour), time.Time{} }), ErrUntrusted},
		"revoked":            {direct(func(r *ocsp.Response) { r.Status = ocsp.Revoked }), ErrUntrusted},
		"unknown":            {direct(func(r *ocsp.Response) { r.Status = ocsp.Unknown }), ErrUntrusted},
		"stale":              {direct(func(r *ocsp.Response) { r.NextUpdate = time.Now() }), ErrUntrusted},
		"SHA-1":              {direct(func(r *ocsp.Response) { r.SignatureAlgorithm = x509.ECDSAWithSHA1 }), ErrUntrusted},
		"critical":           {direct(func(r *ocsp.Response) { r.ExtraExtensions = unknownCritical }), ErrUntrusted},
		"another serial":     {respond(ca, ca, ca.leaf(), nil), ErrUntrusted},
		"another CA's":       {respond(root, ca.leaf(signing), leaf, nil), ErrUntrusted},
		"vouches for itself": {respond(ca, leaf, leaf, nil), ErrUntrusted},
		"expired responder":  {respond(ca, ca.leaf(signing, expired), leaf, nil), ErrUntrusted},
		"foreign responder":  {respond(ca, root.leaf(signing), leaf, nil), ErrUntrusted},
		"forged":             {respond(ca, root, leaf, func(r *ocsp.Response) { r.Certificate = nil }), ErrUntrusted},
		"garbage":            {[]byte("<html>"), ErrUntrusted},
		"try later":          {ocsp.TryLaterErrorResponse, ErrUnavailable},
		"outage":             {nil, ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) { expectInEachMode(t, ca, leaf, ocspURL, c.response, c.want) })
	}
}

func TestRevocationSources(t *testing.T) {
	bubble(t, "none named", func(t *testing.T) {
		w, ca := newWeb(), newCA(nil, withCRL)
		expect(t, w.checker(t, ca, ca.leaf(), RevocationDefault)(), nil)
		expect(t, w.checker(t, ca, ca.leaf(), RevocationHardFail)(), ErrUntrusted)
		w.expectRequests(t, 0)
	})
	bubble(t, "a CRL makes up for a bad responder, an outage does not", func(t *testing.T) {
		w, ca := newWeb(), newCA(nil)
		leaf := ca.leaf(withOCSP, withCRL)
		w.put(ocspURL, []byte("garbage"))
		expect(t, w.checker(t, ca, leaf, RevocationSoftFail)(), ErrUntrusted)
		w.put(crlURL, ca.crl(nil))
		expect(t, w.checker(t, ca, leaf, RevocationDefault)(), nil)
	})
	bubble(t, "a revoked CA outranks an outage below it", func(t *testing.T) {
		w, root := newWeb(), newCA(nil)
		ca := newCA(root, withCRL)
		w.put(crlURL, root.crl(revoking(ca, 0)))
		expect(t, w.checker(t, root, ca.leaf(withOCSP), RevocationDefault)(), ErrUntrusted)
	})
}

func TestRevocationOverTime(t *testing.T) {
	start := func(t *testing.T) (w *web, ca, leaf *party, check func() error) {
		w, ca = newWeb(), newCA(nil)
		leaf = ca.leaf(withCRL)
		w.put(crlURL, ca.crl(nil))
		return w, ca, leaf, w.checker(t, ca, leaf, RevocationDefault)
	}
	// refreshed lets a call start a refresh, and returns what the next call gets.
	refreshed := func(check func() error) error {
		time.Sleep(askAgainAfter)
		_ = check()
		synctest.Wait()
		return check()
	}
	bubble(t, "one fetch serves a crowd, and lasts through an outage until nextUpdate", func(t *testing.T) {
		w, ca, _, check := start(t)
		var group sync.WaitGroup
		for range 100 {
			group.Go(func() {
				if err := check(); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		w.expectRequests(t, 1)
		w.put(crlURL, nil)
		expect(t, refreshed(check), nil)
		time.Sleep(day - askAgainAfter)
		for range 100 {
			expect(t, check(), ErrUnavailable)
		}
		w.expectRequests(t, 3)
		w.put(crlURL, ca.crl(nil))
		time.Sleep(askPause)
		expect(t, check(), nil)
	})
	bubble(t, "a revocation is learned before nextUpdate, and always holds", func(t *testing.T) {
		w, ca, leaf, check := start(t)
		expect(t, check(), nil)
		w.put(crlURL, ca.crl(revoking(leaf, ocsp.KeyCompromise)))
		expect(t, refreshed(check), ErrUntrusted)
		time.Sleep(2 * day)
		w.put(crlURL, ca.crl(nil))
		expect(t, refreshed(check), ErrUntrusted)
	})
	bubble(t, "only a later answer lifts a hold", func(t *testing.T) {
		w, ca, leaf, check := start(t)
		earlier := ca.crl(nil)
		w.put(crlURL, ca.crl(revoking(leaf, ocsp.CertificateHold)))
		expect(t, check(), ErrUntrusted)
		w.put(crlURL, earlier)
		expect(t, refreshed(check), ErrUntrusted)
		w.put(crlURL, ca.crl(nil))
		expect(t, refreshed(check), nil)
	})
	bubble(t, "what soft-fail forgave is not good for a stricter source", func(t *testing.T) {
		w, ca := newWeb(), newCA(nil)
		leaf := ca.leaf(withCRL, nameless)
		issuers := w.issuers(t,
			Source{Anchors: ca.alone(), Issuers: []string{issuerA}, Revocation: RevocationSoftFail},
			Source{Anchors: ca.alone(), Issuers: []string{issuerB}},
		)
		expect(t, must.Get(issuers.Verify(issuerA, leaf.token(), time.Now())).CheckCertificates(t.Context(), time.Now()), nil)
		expect(t, must.Get(issuers.Verify(issuerB, leaf.token(), time.Now())).CheckCertificates(t.Context(), time.Now()), ErrUnavailable)
	})
	bubble(t, "a status list's signer is checked at each use", func(t *testing.T) {
		w, ca, ref := newWeb(), newCA(nil), statuslist.Ref{URI: issuerA + "/list"}
		leaf := ca.leaf(withCRL)
		w.put(ref.URI, leaf.statusList(ref.URI))
		publishers := w.publishers(t, StatusSource{Origin: issuerA, Anchors: ca.alone()})
		check := func() error { return publishers.CheckStatus(t.Context(), ref, time.Minute) }
		expect(t, check(), statuslist.ErrUnavailable)
		w.put(crlURL, ca.crl(func(l *x509.RevocationList) { l.NextUpdate = time.Now().Add(10 * time.Second) }))
		time.Sleep(askPause)
		expect(t, check(), nil)
		w.put(crlURL, ca.crl(revoking(leaf, 0)))
		time.Sleep(10 * time.Second)
		expect(t, check(), statuslist.ErrUntrusted)
	})
}

func FuzzRevocationData(f *testing.F) {
	ca := newCA(nil)
	leaf := ca.leaf()
	l, request := &link{subject: leaf.Certificate, issuer: ca.Certificate}, must.Get(ocsp.CreateRequest(leaf.Certificate, ca.Certificate, nil))
	f.Add(ca.crl(revoking(leaf, 0)))
	f.Add(respond(ca, ca, leaf, func(r *ocsp.Response) { r.Status = ocsp.Revoked }))
	f.Fuzz(func(t *testing.T, data []byte) {
		fromCRL, _ := readCRL(data, l)
		fromOCSP, _ := readOCSP(data, request, l, time.Now())
		if fromCRL != nil && !fromCRL.revoked || fromOCSP != nil && !fromOCSP.revoked {
			t.Error("the CA never signed a good answer")
		}
	})
}
