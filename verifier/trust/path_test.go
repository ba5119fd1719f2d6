package trust

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/must"
)

func withUsage(critical bool, usage asn1.ObjectIdentifier) edit {
	return func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: oidExtendedKeyUsage, Critical: critical, Value: must.Get(asn1.Marshal([]asn1.ObjectIdentifier{usage}))}}
	}
}

func withPolicies(oids ...string) edit {
	return func(c *x509.Certificate) { c.Policies = must.Get(parseOIDs(oids)) }
}

func withDNS(name string) edit {
	return func(c *x509.Certificate) { c.URIs, c.DNSNames = nil, []string{name} }
}

func nameless(c *x509.Certificate) { c.URIs = nil }
func expired(c *x509.Certificate)  { c.NotAfter = time.Now().Add(-time.Second) }

var unknownCritical = []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 2, 3}, Critical: true, Value: []byte{5, 0}}}

func TestPaths(t *testing.T) {
	other := asn1.ObjectIdentifier{1, 2, 3}
	policy, usage := Source{Policies: []string{"1.2.3", "1.2.4"}}, Source{ExtendedKeyUsages: []string{"1.2.3"}}
	for name, c := range map[string]struct {
		root, middle, leaf edit
		source             Source
		iss, refusal       string
	}{
		"plain":                     {},
		"leaf is a CA":              {leaf: func(c *x509.Certificate) { c.IsCA = true }, refusal: "that of a CA"},
		"no key usage":              {leaf: func(c *x509.Certificate) { c.KeyUsage = 0 }, refusal: "digitalSignature"},
		"leaf expired":              {leaf: expired, refusal: "expired"},
		"middle expired":            {middle: expired, refusal: "expired"},
		"anchor expired":            {root: expired, refusal: "expired"},
		"leaf not yet valid":        {leaf: func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }, refusal: "not yet"},
		"middle is no CA":           {middle: func(c *x509.Certificate) { c.IsCA = false }, refusal: "no trusted anchor"},
		"anchor is no CA":           {root: func(c *x509.Certificate) { c.IsCA = false }, refusal: "no trusted anchor"},
		"middle may not certify":    {middle: func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }, refusal: "no trusted anchor"},
		"path too long":             {root: func(c *x509.Certificate) { c.MaxPathLenZero = true }, refusal: "longer"},
		"name constraints":          {middle: func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"a.example"} }, refusal: "name constraints"},
		"unknown critical":          {leaf: func(c *x509.Certificate) { c.ExtraExtensions = unknownCritical }, refusal: "critical"},
		"usage, not critical":       {leaf: withUsage(false, other)},
		"unchecked critical usage":  {leaf: withUsage(true, other), refusal: "extended key usage"},
		"PID signer usage":          {leaf: withUsage(true, oidPIDSigner)},
		"configured usage":          {leaf: withUsage(true, other), source: usage},
		"configured usage, none":    {source: usage},
		"configured usage, another": {leaf: withUsage(false, oidPIDSigner), source: usage, refusal: "extended key usage"},
		"policy":                    {leaf: withPolicies("1.2.3"), source: policy},
		"policy under anyPolicy":    {leaf: withPolicies("1.2.3"), middle: withPolicies("2.5.29.32.0"), source: policy},
		"policy missing":            {leaf: withPolicies("1.2.9"), source: policy, refusal: "lacks the required policy"},
		"policy barred":             {leaf: withPolicies("1.2.3"), middle: withPolicies("1.2.4"), source: policy, refusal: "does not allow"},
		"another issuer":            {iss: issuerB, refusal: "another issuer"},
		"URI with a slash":          {leaf: named(issuerA + "/")},
		"iss with a slash":          {iss: issuerA + "/"},
		"URI with a path":           {leaf: named(issuerA + "/pid"), iss: issuerA + "/pid"},
		"URI of the origin only":    {iss: issuerA + "/pid", refusal: "another issuer"},
		"DNS name":                  {leaf: withDNS("A.example")},
		"DNS name, iss has a path":  {leaf: withDNS("a.example"), iss: issuerA + "/pid", refusal: "another issuer"},
		"DNS name, iss has a port":  {leaf: withDNS("a.example"), iss: issuerA + ":8443", refusal: "another issuer"},
		"DNS name, Kelvin sign":     {leaf: withDNS("k.example"), iss: "https://\u212a.example", refusal: "another issuer"},
		"wildcard":                  {leaf: withDNS("*.example"), refusal: "another issuer"},
		"tied":                      {source: Source{Issuers: []string{issuerB, issuerA}}},
		"tied to another":           {source: Source{Issuers: []string{issuerB}}, refusal: "no anchor applies"},
		"tie overrides no name":     {iss: issuerB, source: Source{Issuers: []string{issuerB}}, refusal: "another issuer"},
		"nameless":                  {leaf: nameless, refusal: "exactly this one"},
		"nameless, tied":            {leaf: nameless, source: Source{Issuers: []string{issuerA}}},
		"nameless, tied to two":     {leaf: nameless, source: Source{Issuers: []string{issuerA, issuerB}}, refusal: "exactly this one"},
	} {
		t.Run(name, func(t *testing.T) {
			root := newCA(nil, c.root)
			c.source.Anchors = root.alone()
			issuers := newWeb().issuers(t, Source{Anchors: newCA(nil).alone(), Issuers: c.source.Issuers}, c.source)
			err := verifyError(issuers, cmp.Or(c.iss, issuerA), newCA(root, c.middle).leaf(c.leaf))
			if c.refusal == "" {
				expect(t, err, nil)
			} else if expect(t, err, ErrUntrusted); !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func TestPresentedCertificates(t *testing.T) {
	root := newCA(nil, named(issuerA), func(c *x509.Certificate) { c.KeyUsage |= x509.KeyUsageDigitalSignature })
	leaf := newCA(newCA(root)).leaf()
	issuers := newWeb().issuers(t, Source{Anchors: root.alone()})
	for name, c := range map[string]struct {
		signer *party
		want   error
	}{
		"with the anchor":   {&party{key: leaf.key, x5c: slices.Concat(leaf.x5c, root.alone())}, nil},
		"incomplete":        {&party{key: leaf.key, x5c: leaf.x5c[:2]}, ErrUntrusted},
		"out of order":      {&party{key: leaf.key, x5c: []*x509.Certificate{leaf.x5c[0], leaf.x5c[2], leaf.x5c[1]}}, ErrUntrusted},
		"six":               {&party{key: leaf.key, x5c: slices.Concat(leaf.x5c, leaf.x5c)}, ErrUntrusted},
		"the anchor itself": {&party{key: root.key, x5c: root.alone()}, ErrUntrusted},
		"another key":       {&party{key: newKey(), x5c: leaf.x5c}, ErrSignature},
	} {
		t.Run(name, func(t *testing.T) { expect(t, verifyError(issuers, issuerA, c.signer), c.want) })
	}
	pinned := newWeb().issuers(t, Source{Anchors: leaf.alone()})
	expect(t, verifyError(pinned, issuerA, leaf), nil)
	expect(t, verifyError(pinned, issuerA, leaf.leaf()), ErrUntrusted)
}

// A watchedCurve tells whether its key was used.
type watchedCurve struct {
	elliptic.Curve
	used bool
}

func (c *watchedCurve) Params() *elliptic.CurveParams {
	c.used = true
	return c.Curve.Params()
}

func TestNoSignatureIsCheckedUnderAStrangersKey(t *testing.T) {
	root := newCA(nil)
	genuine := newCA(root)
	sameName := func(c *x509.Certificate) { c.Subject = genuine.Subject }
	for _, forger := range []*party{newCA(nil), newCA(nil, sameName)} {
		presented := append(newCA(forger).leaf().x5c, forger.Certificate, genuine.Certificate)
		curve := &watchedCurve{Curve: elliptic.P256()}
		for _, forged := range presented[1:3] {
			forged.PublicKey.(*ecdsa.PublicKey).Curve = curve
		}
		if _, err := new(source).buildPath(presented, newAnchorSet(root.alone()), issuerA, time.Now()); !errors.Is(err, errNoAnchor) || curve.used {
			t.Errorf("got %v; a forged key was used: %v", err, curve.used)
		}
	}
}

func TestSignerLapsesWithAnyCertificateInItsPath(t *testing.T) {
	for lapsing := range 3 {
		var edits [3]edit
		edits[lapsing] = func(c *x509.Certificate) { c.NotAfter = time.Now().Add(day) }
		root := newCA(nil, edits[0])
		signer := must.Get(newWeb().issuers(t, Source{Anchors: root.alone()}).Verify(issuerA, newCA(root, edits[1]).leaf(edits[2]).token(), time.Now()))
		expect(t, signer.Current(time.Now()), nil)
		expect(t, signer.Current(time.Now().Add(2*day)), ErrUntrusted)
		expect(t, signer.Current(time.Now().Add(-2*day)), ErrUntrusted)
	}
}

func FuzzX5C(f *testing.F) {
	root := newCA(nil)
	leaf := root.leaf()
	issuers := newWeb().issuers(f, Source{Anchors: root.alone()})
	for _, seed := range []string{string(leaf.token().Header.Get("x5c").Append(nil)), `[]`, `null`, `"x"`, `[1]`, `[""]`, `["MAA="]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, x5c string) {
		header, err := jsontree.Parse([]byte(`{"alg":"ES256","x5c":` + x5c + `}`))
		if err != nil {
			return
		}
		token := leaf.token()
		token.Header = header
		if signer, err := issuers.Verify(issuerA, token, time.Now()); err == nil && !slices.Equal(signer.path.links[0].subject.RawTBSCertificate, leaf.RawTBSCertificate) {
			t.Error("a certificate that was never issued was accepted")
		}
	})
}
