package trust

import (
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testvectors"
)

// These tests read other people's PIDs and lists. The addresses that they name
// are only ever asked of an in-memory web.

type realPID struct {
	iss     string
	token   *jws.Token
	jwk     []byte
	anchors []*x509.Certificate
	now     time.Time
}

func realPIDs(t *testing.T) map[string]realPID {
	pids := map[string]realPID{}
	for _, v := range must.Get(jsontree.Parse(testvectors.Read(t, "real/pids.json"))).Children {
		issuerJWT, _, _ := strings.Cut(v.Get("token").Text, "~")
		block, _ := pem.Decode(testvectors.Read(t, "real/"+v.Get("ca").Text))
		now, _ := v.Get("now").Int()
		pids[v.Get("id").Text] = realPID{
			iss: v.Get("claims").Get("iss").Text, token: must.Get(jws.Parse(issuerJWT)), jwk: v.Get("issuer_jwk").Append(nil),
			anchors: []*x509.Certificate{must.Get(x509.ParseCertificate(block.Bytes))}, now: time.Unix(now, 0),
		}
	}
	return pids
}

func TestRealPIDs(t *testing.T) {
	pids := realPIDs(t)
	for id, c := range map[string]struct{ untied, certificates error }{
		"eudi-python-pid":               {ErrUntrusted, ErrUnavailable},
		"eudi-python-pid-address-array": {nil, ErrUnavailable},
		"eudi-kotlin-pid":               {ErrUntrusted, ErrUnavailable},
		"german-demo-pid":               {nil, nil},
	} {
		t.Run(id, func(t *testing.T) {
			pid := pids[id]
			verify := func(source Source) (*Signer, error) {
				return newWeb().issuers(t, source).Verify(pid.iss, pid.token, pid.now)
			}
			must.Get(verify(Source{Issuer: pid.iss, Key: must.Get(jws.ParseJWK(pid.jwk))}))

			signer := must.Get(verify(Source{Anchors: pid.anchors, Issuers: []string{pid.iss}}))
			if signer.Via() != "x5c" {
				t.Errorf("trusted via %s", signer.Via())
			}
			expect(t, signer.Current(pid.now), nil)
			expect(t, signer.Current(pid.now.AddDate(3, 0, 0)), ErrUntrusted)
			expect(t, signer.CheckCertificates(t.Context(), pid.now), c.certificates)

			_, err := verify(Source{Anchors: pid.anchors})
			expect(t, err, c.untied)
			for _, other := range pids {
				if !other.anchors[0].Equal(pid.anchors[0]) {
					_, err := verify(Source{Anchors: other.anchors, Issuers: []string{pid.iss}})
					expect(t, err, ErrUntrusted)
				}
			}
		})
	}
}

func TestRealListOfPIDProviders(t *testing.T) {
	unsigned := testvectors.Read(t, "real/lote/Mock_PID_Provider_List_v0.0.2.json")
	pid := realPIDs(t)["german-demo-pid"]
	list := must.Get(parseLoTE(unsigned, pid.now))
	if anchors := len(list.anchors[credentials].members); anchors != 17 || list.unreadable != 0 {
		t.Errorf("%d anchors and %d unreadable certificates, want all 17 read", anchors, list.unreadable)
	}

	w, operator := newWeb(), certify(nil, newKey(), func(c *x509.Certificate) { c.NotBefore, c.NotAfter = pid.now, pid.now.Add(365*day) })
	options := w.options()
	options.Now = func() time.Time { return pid.now }
	for want, document := range map[error]string{ErrUnavailable: string(unsigned), nil: operator.signList(jose.ES256, nil, string(unsigned))} {
		w.put(listURL, []byte(document))
		issuers := must.Get(NewIssuers([]Source{{TrustedList: &TrustedList{URL: listURL, Signers: operator.alone()}}}, options))
		_, err := issuers.Verify(pid.iss, pid.token, pid.now)
		issuers.Close()
		expect(t, err, want)
	}
}

func TestRealListSignature(t *testing.T) {
	file := testvectors.Read(t, "real/lote/wrpac-providers-lote.json")
	document := must.Get(jsontree.Parse(file))
	payload := `{"LoTE":` + string(must.Get(document.Get("LoTE").Canonical())) + `}`
	attach := func(payload string) string {
		signature := document.Get("signature")
		return signature.Get("protected").Text + "." + b64.Encode([]byte(payload)) + "." + signature.Get("signature").Text
	}
	header := must.Get(jws.Parse(attach(payload))).Header
	signedAt, _ := header.Get("iat").Int()
	pinned, now := must.Get(parseX5C(header.Get("x5c")))[:1], time.Unix(signedAt, 0)

	for text, complaint := range map[string]string{
		attach(payload): "",
		attach(strings.Replace(payload, "2026-11", "2027-11", 1)): "its signature",
		string(file): "not a compact JWS",
	} {
		_, _, err := verifyJAdES(text, pinned, now)
		expectComplaint(t, err, complaint)
	}
	_, err := parseLoTE([]byte(payload), now)
	expectComplaint(t, err, "not that of PID providers")
}
