package verifier_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/vectors"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/trust"
)

// dry stops a request just before the ledger, so that it can be repeated.
func dry(request verifier.Request) verifier.Request {
	request.Owner = func(context.Context, *verifier.Grant) error { return mandate.Code(allow).Refuse("a dry run") }
	return request
}

func TestCachedChainIsJudgedLikeAFreshOne(t *testing.T) {
	w := newWorld(t)
	file := vectors.Core()
	config := verifier.Config{Issuers: must.Get(file.Trust()), Ledger: w.Verifier().Ledger(), Now: w.Now}
	defer config.Issuers.Close()
	const day = forge.Day
	// One verifier sees every vector, many of which share a chain.
	warm, hits := verifier.New(config), 0
	for _, vector := range slices.Concat(file.Vectors, vectors.Departures().Vectors) {
		request := dry(must.Get(vector.Request()))
		for _, shift := range []int64{0, 0, -1, 1, -3661, -2 * day, 30 * day, 400 * day} {
			w.Set(time.Unix(vector.Service.Now, 0))
			if decide(warm, request); !warm.Cached(request) {
				break
			}
			hits++
			w.Advance(time.Duration(shift) * time.Second)
			if cached, fresh := decide(warm, request), decide(verifier.New(config), request); cached != fresh {
				t.Errorf("%s, %+d s: cached %s, fresh %s", vector.ID, shift, cached, fresh)
			}
		}
	}
	if hits < 500 {
		t.Errorf("only %d decisions came from the cache", hits)
	}
}

func TestCachedChainEndsWithWhatItRestsOn(t *testing.T) {
	const end = forge.Now + 1000
	key := forge.Key("issuer")
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "PID"}, DNSNames: []string{"pid.example"}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Unix(forge.Now-1, 0), NotAfter: time.Unix(end-1, 0),
	}
	certificate := must.Get(x509.ParseCertificate(must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	anchored := trust.Source{Anchors: []*x509.Certificate{certificate}, WithoutStatus: true}

	for _, c := range []struct {
		source trust.Source
		edit   func(*forge.Draft)
		want   string
	}{
		{draftIssuer, func(d *forge.Draft) { d.Leaf()["exp"] = end }, "EXPIRED at 0"},
		{draftIssuer, func(d *forge.Draft) { d.Delegate(); d.Leaf()["exp"] = end }, "EXPIRED at 1"},
		{draftIssuer, func(d *forge.Draft) { d.KeyBinding.Claims["exp"] = end - 60 }, "ROOT_INVALID at 0"},
		{anchored, func(d *forge.Draft) {
			d.PID.Header["x5c"] = []string{base64.StdEncoding.EncodeToString(certificate.Raw)}
		}, "PID_ISSUER_UNTRUSTED at 0"},
	} {
		w := newWorld(t)
		v := w.Verifier(trusting(t, c.source))
		request := dry(drafted(func(d *forge.Draft) { d.Invocation.Claims["iat"] = end; c.edit(d) }))
		w.Set(time.Unix(end-1, 0))
		expect(t, v, request, allow)
		if !v.Cached(request) {
			t.Error("the chain is not cached")
		}
		w.Advance(time.Second)
		expect(t, v, request, c.want)
	}
}

func TestOnlyAnAuthenticInvocationEntersTheCache(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	must.Get(v.Inspect(agent.Chain))
	for want, request := range inauthentic(agent) {
		if expect(t, v, request, want); v.Cached(request) {
			t.Fatalf("%s put the chain in the cache", want)
		}
	}
	genuine := agent.Request(bill)
	expect(t, v, genuine, allow)
	for want, request := range inauthentic(agent) {
		if expect(t, v, request, want); !v.Cached(genuine) {
			t.Fatalf("the chain is not in the cache after %s", want)
		}
	}
}

func TestCacheKeepsHeaderAndJSONApart(t *testing.T) {
	v := newWorld(t).Verifier(trusting(t, draftIssuer))
	asJSON := dry(drafted(func(d *forge.Draft) { d.Chain["note"] = "only JSON may have this" }))
	expect(t, v, asJSON, allow)
	for _, header := range []string{b64.Encode(asJSON.Chain), string(asJSON.Chain)} {
		asHeader := asJSON
		asHeader.Chain, asHeader.ChainHeader = nil, header
		expect(t, v, asHeader, "MALFORMED_AUTHORIZATION")
	}
}

// A server reuses its buffers once a call is over.
func TestCachedChainDoesNotShareTheCallersBytes(t *testing.T) {
	w := newWorld(t)
	agent, v := w.Approve(), w.Verifier()
	first := agent.Request(bill)
	expect(t, v, first, allow)
	clear(first.Chain)
	principal := must.Get(v.Verify(t.Context(), agent.Request(bill))).Grant().Principal()
	if name, _ := principal.Claim("given_name"); name != "Maria" {
		t.Errorf("principal: %+v", principal)
	}
}

// FuzzVerify changes a genuine call, and only another spelling of it may pass.
func FuzzVerify(f *testing.F) {
	genuine := dry(drafted((*forge.Draft).Delegate))
	f.Add(genuine.Chain, genuine.Invocation)
	f.Add(append([]byte(`{"note":1,`), genuine.Chain[1:]...), forge.HighS(genuine.Invocation))
	f.Add([]byte(`{"root":{"transaction_data":"e30","presentation":"e30.e30.~"},"delegations":[]}`), "e30.e30.")
	v := newWorld(f).Verifier(trusting(f, draftIssuer))
	hash := func(chain []byte) string { return must.Get(must.Get(mandate.ParseChain(chain)).Hash()) }
	f.Fuzz(func(t *testing.T, chain []byte, invocation string) {
		request := genuine
		request.Chain, request.Invocation = chain, invocation
		_, err := v.Verify(t.Context(), request)
		switch code := mandate.AsRefusal(err).Code; {
		case code == allow:
			if signed := len(genuine.Invocation) - 86; hash(chain) != hash(genuine.Chain) || invocation[:signed] != genuine.Invocation[:signed] {
				t.Fatal("allowed a call that nobody signed")
			}
		case code.HTTPStatus() >= 500:
			t.Fatalf("bad input gave %v", err)
		}
	})
}
