// Package testworld is the fixture of Procura's tests: a PID provider, a
// person's wallet, status lists on loopback https, and a clock.
//
//	w := testworld.New(t)
//	agent := w.Approve(testworld.Limits(150_00, 300_00))
//	call, err := w.Verifier().Verify(ctx, agent.Request(testworld.Pay("water.example", 42_50)))
//
// Anything that goes wrong in the fixture fails the test.
package testworld

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/sandbox/identity"
)

// Audience is the service that agents sign for, unless told otherwise.
const Audience = "https://bank.example"

// Maria is the person whose wallet a new world has.
var Maria = identity.Person{GivenName: "Maria", FamilyName: "Rossi", Birthdate: "1985-03-14", Number: "IT-0001"}

// A World is everything outside the service under test.
type World struct {
	Clock
	Provider *identity.Provider
	// Wallet approves each new root. Replace it to have another person approve.
	Wallet *identity.Wallet
	// Server serves both status lists. Its URL is the provider's iss and the
	// origin of the mandates' list, and its Client trusts it.
	Server *httptest.Server
	// Mandates is the mandates' status list, and StatusKey checks it.
	Mandates  *identity.StatusList
	StatusKey crypto.PublicKey
	// Fetches counts the requests to Server. While Outage is set, they get a 503.
	Fetches atomic.Int64
	Outage  atomic.Bool

	t testing.TB
}

// New returns a world that ends with the test.
func New(t testing.TB) *World {
	t.Helper()
	w, lists := &World{t: t}, http.NewServeMux()
	w.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.Fetches.Add(1)
		if w.Outage.Load() {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		lists.ServeHTTP(rw, r)
	}))
	// A refresh that the end of a test cuts short is not worth a log line.
	w.Server.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.Server.StartTLS()
	t.Cleanup(w.Server.Close)

	var err error
	w.Provider, err = identity.NewProvider(identity.ProviderConfig{Issuer: w.Server.URL, Now: w.Now})
	w.check(err)
	w.Wallet = w.NewWallet(Maria)
	statusKey := identity.NewKey()
	w.Mandates, w.StatusKey = identity.NewStatusList(w.Server.URL+"/status/mandates", statusKey, w.Now), statusKey.Public()
	lists.Handle("GET /status/pid", w.Provider)
	lists.Handle("GET /status/mandates", w.Mandates)
	return w
}

// NewWallet returns a wallet with a new PID for person.
func (w *World) NewWallet(person identity.Person) *identity.Wallet {
	w.t.Helper()
	wallet, err := w.Provider.NewWallet(person)
	w.check(err)
	return wallet
}

// RevokePID revokes the PID in w.Wallet. A verifier that has cached the list
// notices within [StatusLapse].
func (w *World) RevokePID() {
	w.t.Helper()
	w.check(w.Provider.Revoke(w.Wallet.PID))
}

// TrustYAML writes the world's public keys to files, and returns the "trust:"
// section of a configuration file that names them.
func (w *World) TrustYAML() string {
	w.t.Helper()
	dir := w.t.TempDir()
	write := func(name string, data []byte, err error) string {
		w.check(err)
		w.check(os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	writeKey := func(name string, key crypto.PublicKey) string {
		jwk, err := jws.MarshalJWK(key)
		return write(name, jwk, err)
	}
	return fmt.Sprintf("trust:\n  pid:\n    - {issuer: %[1]q, key: %[2]q}\n  status:\n    - {origin: %[1]q, key: %[3]q}\n  tls_ca: %[4]q\n",
		w.Server.URL, writeKey("pid.jwk", w.Provider.PublicKey()), writeKey("status.jwk", w.StatusKey),
		write("tls-ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Server.Certificate().Raw}), nil))
}

// TLSRoots returns the roots that trust Server.
func (w *World) TLSRoots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(w.Server.Certificate())
	return roots
}

func (w *World) check(err error) {
	if err != nil {
		w.t.Helper()
		w.t.Fatalf("testworld: %v", err)
	}
}
