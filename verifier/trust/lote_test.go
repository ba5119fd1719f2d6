package trust

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

const listURL = "https://lists.example/pid.jwt"

func stamp(fromNow time.Duration) string { return time.Now().Add(fromNow).UTC().Format(time.RFC3339) }

func (p *party) base64() string { return base64.StdEncoding.EncodeToString(p.Raw) }

func service(kind string, ca *party) string {
	return fmt.Sprintf(`{"ServiceInformation":{"ServiceTypeIdentifier":%q,"ServiceDigitalIdentity":{"X509Certificates":[{"val":"unreadable"},{"val":%q}]}}}`, kind, ca.base64())
}

// listOf lasts a day.
func listOf(sequence int, services ...string) string {
	return fmt.Sprintf(`{"LoTE":{"ListAndSchemeInformation":{"LoTEVersionIdentifier":1,"LoTESequenceNumber":%d,"LoTEType":%q,
		"SchemeOperatorName":[{"lang":"en","value":"Operator"}],"ListIssueDateTime":%q,"NextUpdate":%q},
		"TrustedEntitiesList":[{"TrustedEntityServices":[%s]}]}}`, sequence, pidListType, stamp(0), stamp(day), strings.Join(services, ","))
}

type headers = map[jose.HeaderKey]any

// signList names the signer by x5c, unless extra removes that with a nil.
func (p *party) signList(alg jose.SignatureAlgorithm, extra headers, payload string) string {
	all := headers{"x5c": []string{p.base64()}}
	for name, value := range extra {
		if all[name] = value; value == nil {
			delete(all, name)
		}
	}
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: alg, Key: p.key}, &jose.SignerOptions{ExtraHeaders: all}))
	return must.Get(must.Get(signer.Sign([]byte(payload))).CompactSerialize())
}

func expectComplaint(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestListSignatures(t *testing.T) {
	ca := newCA(nil)
	operator, stranger, lapsed := ca.leaf(), ca.leaf(), ca.leaf(expired)
	p384 := certify(nil, must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)))
	p521 := certify(nil, must.Get(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)))
	byRSA := certify(nil, must.Get(rsa.GenerateKey(rand.Reader, 2048)))
	pinned := []*x509.Certificate{ca.Certificate, operator.Certificate, lapsed.Certificate, p384.Certificate, p521.Certificate, byRSA.Certificate}
	for name, c := range map[string]struct {
		signer    *party
		alg       jose.SignatureAlgorithm
		headers   headers
		complaint string
	}{
		"ES256":            {},
		"ES384":            {signer: p384, alg: jose.ES384},
		"ES512":            {signer: p521, alg: jose.ES512},
		"PS256":            {signer: byRSA, alg: jose.PS256},
		"PS512":            {signer: byRSA, alg: jose.PS512},
		"critical sigT":    {headers: headers{"crit": []string{"sigT"}, "sigT": stamp(0)}},
		"digest only":      {headers: headers{"x5c": nil, "x5t#S256": b64.Hash(operator.Raw)}},
		"RS256":            {signer: byRSA, alg: jose.RS256, complaint: "its signature"},
		"only its CA":      {signer: stranger, complaint: "not a pinned"},
		"borrowed x5c":     {signer: stranger, headers: headers{"x5c": []string{operator.base64()}}, complaint: "its signature"},
		"names disagree":   {headers: headers{"x5t#S256": b64.Hash(p384.Raw)}, complaint: "not a pinned"},
		"no name":          {headers: headers{"x5c": nil}, complaint: "names no signer"},
		"expired signer":   {signer: lapsed, complaint: "expired"},
		"not for signing":  {signer: ca, complaint: "not for signing"},
		"sigD":             {headers: headers{"sigD": "x"}, complaint: "sigD"},
		"other crit":       {headers: headers{"crit": []string{"sigT", "x"}, "sigT": stamp(0)}, complaint: "only sigT"},
		"sigT missing":     {headers: headers{"crit": []string{"sigT"}}, complaint: "only sigT"},
		"sigT ahead":       {headers: headers{"sigT": stamp(time.Hour)}, complaint: "future"},
		"sigT too early":   {headers: headers{"sigT": stamp(-2 * day)}, complaint: "validity"},
		"sigT with a zone": {headers: headers{"sigT": strings.Replace(stamp(0), "Z", "+01:00", 1)}, complaint: "UTC"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := verifyJAdES(cmp.Or(c.signer, operator).signList(cmp.Or(c.alg, jose.ES256), c.headers, "{}"), pinned, time.Now())
			expectComplaint(t, err, c.complaint)
		})
	}
}

func TestListHeaderIsBounded(t *testing.T) {
	signer := newCA(nil).leaf()
	_, _, err := verifyJAdES(signer.signList(jose.ES256, headers{"x": make([]int, 100_000)}, listOf(1)), signer.alone(), time.Now())
	expectComplaint(t, err, "header is longer than 256 KiB")
}

func TestListContent(t *testing.T) {
	const kind = `"ServiceTypeIdentifier"`
	synctest.Test(t, func(t *testing.T) {
		good := listOf(1, service(pidIssuance, newCA(nil)))
		for _, c := range []struct {
			old, new, complaint string
			anchors             int
		}{
			{anchors: 1},
			{old: pidListType, new: "https://national.example/type", anchors: 1},
			{old: kind, new: `"ServiceStatus":"` + granted + `",` + kind, anchors: 1},
			{old: kind, new: `"ServiceStatus":"withdrawn",` + kind},
			{old: kind, new: `"StatusStartingTime":"` + stamp(time.Hour) + `",` + kind},
			{old: pidIssuance, new: pidRevocation},
			{old: "PID/Issuance", new: "WRPAC/Issuance"},
			{old: "EUPIDProvidersList", new: "EUWalletProvidersList", complaint: "LoTEType"},
			{old: `"` + stamp(day) + `"`, new: "null", complaint: "it needs"},
			{old: "LoTESequenceNumber", new: "x", complaint: "it needs"},
			{old: stamp(day), new: stamp(0), complaint: "has passed"},
			{old: stamp(0), new: stamp(time.Hour), complaint: "future"},
			{old: `"TrustedEntityServices":[`, new: `"TrustedEntityServices":[` + strings.Repeat("{},", maxServices), complaint: "services"},
			{old: `"TrustedEntitiesList":[`, new: `"TrustedEntitiesList":[` + strings.Repeat("{},", maxEntities), complaint: "entities"},
			{old: "{", new: "<", complaint: "not a list"},
		} {
			list, err := parseLoTE([]byte(strings.Replace(good, c.old, c.new, 1)), time.Now())
			if expectComplaint(t, err, c.complaint); err == nil && len(list.anchors[credentials].members) != c.anchors {
				t.Errorf("with %s, %d anchors", c.new, len(list.anchors[credentials].members))
			}
		}
	})
}

// A listScene has a trusted list, not yet published, and a provider.
type listScene struct {
	*web
	operator, ca, leaf *party
}

func newListScene() *listScene {
	ca := newCA(nil)
	return &listScene{newWeb(), certify(nil, newKey()), ca, ca.leaf()}
}

func (s *listScene) publish(payload string) {
	s.put(listURL, []byte("\ufeff"+s.operator.signList(jose.ES256, nil, payload)+"\r\n"))
}

func (s *listScene) source() Source {
	return Source{TrustedList: &TrustedList{URL: listURL, Signers: s.operator.alone(), MinSequence: 2}}
}

func afterRefresh() {
	time.Sleep(listRefresh)
	synctest.Wait()
}

func TestFollowingAList(t *testing.T) {
	bubble(t, "a withdrawn provider does not return with an older list", func(t *testing.T) {
		s := newListScene()
		first := listOf(2, service(pidIssuance, s.ca))
		s.publish(first)
		issuers := s.issuers(t, s.source())
		signer := must.Get(issuers.Verify(issuerA, s.leaf.token(), time.Now()))
		afterRefresh()
		expect(t, signer.Current(time.Now()), nil)
		for _, next := range []string{listOf(2), first, listOf(3), listOf(3, service(pidIssuance, s.ca)), listOf(2, service(pidIssuance, s.ca))} {
			s.publish(next)
			afterRefresh()
			expect(t, signer.Current(time.Now()), ErrUntrusted)
			expect(t, verifyError(issuers, issuerA, s.leaf), ErrUntrusted)
		}
	})
	bubble(t, "it lasts through an outage, until NextUpdate", func(t *testing.T) {
		s := newListScene()
		s.publish(listOf(2, service(pidIssuance, s.ca)))
		issuers := s.issuers(t, s.source())
		signer := must.Get(issuers.Verify(issuerA, s.leaf.token(), time.Now()))
		s.put(listURL, nil)
		time.Sleep(day - 1)
		expect(t, signer.Current(time.Now()), nil)
		time.Sleep(time.Nanosecond)
		expect(t, signer.Current(time.Now()), ErrUnavailable)
		expect(t, verifyError(issuers, issuerA, s.leaf), ErrUnavailable)
		s.publish(listOf(3, service(pidIssuance, s.ca)))
		time.Sleep(lastListRetry + 1)
		expect(t, signer.Current(time.Now()), nil)
	})
	bubble(t, "it ends with its signer's certificate", func(t *testing.T) {
		s := newListScene()
		s.operator = certify(nil, newKey(), func(c *x509.Certificate) { c.NotAfter = time.Now().Add(time.Hour) })
		s.publish(listOf(2, service(pidIssuance, s.ca)))
		issuers := s.issuers(t, s.source())
		expect(t, verifyError(issuers, issuerA, s.leaf), nil)
		time.Sleep(time.Until(issuers.EarliestExpiry()))
		expect(t, verifyError(issuers, issuerA, s.leaf), ErrUnavailable)
	})
	bubble(t, "until it loads, other sources still work", func(t *testing.T) {
		s, other := newListScene(), newCA(nil)
		s.publish(listOf(1, service(pidIssuance, s.ca)))
		issuers := s.issuers(t, s.source(), Source{Anchors: other.alone()})
		expect(t, verifyError(issuers, issuerA, s.leaf), ErrUnavailable)
		expect(t, verifyError(issuers, issuerA, other.leaf()), nil)
		s.publish(listOf(2, service(pidIssuance, s.ca)))
		time.Sleep(firstListRetry + 1)
		expect(t, verifyError(issuers, issuerA, s.leaf), nil)
	})
	bubble(t, "a revocation service signs status lists, not PIDs", func(t *testing.T) {
		s, revoker, ref := newListScene(), newCA(nil), statuslist.Ref{URI: issuerA + "/list"}
		s.publish(listOf(2, service(pidIssuance, s.ca), service(pidRevocation, revoker)))
		s.put(ref.URI, revoker.leaf().statusList(ref.URI))
		issuers := s.issuers(t, s.source())
		expect(t, verifyError(issuers, issuerA, revoker.leaf()), ErrUntrusted)
		expect(t, must.Get(issuers.Verify(issuerA, s.leaf.token(), time.Now())).CheckStatus(t.Context(), ref, 0), nil)
	})
}

func FuzzLoTE(f *testing.F) {
	f.Add(listOf(1, service(pidIssuance, newCA(nil))))
	f.Fuzz(func(t *testing.T, payload string) {
		now := time.Now()
		if list, err := parseLoTE([]byte(payload), now); err == nil && (!list.until.After(now) || !list.follows(list)) {
			t.Error("a lapsed list was read, or a list cannot be reloaded")
		}
	})
}
