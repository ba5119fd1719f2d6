package statuslist_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

const (
	origin  = "https://status.example"
	listURI = origin + "/lists/1"
)

func newKey() *ecdsa.PrivateKey { return must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// keyAuthority trusts one key at one origin.
type keyAuthority struct {
	origin string
	key    *ecdsa.PublicKey
}

func (a *keyAuthority) AllowsOrigin(origin string) bool { return origin == a.origin }

func (a *keyAuthority) VerifyList(_ string, token *jws.Token, _ time.Time) (statuslist.Recheck, error) {
	if err := token.Verify(a.key); err != nil {
		return nil, fmt.Errorf("%w: %w", statuslist.ErrUntrusted, err)
	}
	return nil, nil
}

// inProcess is a transport without sockets, which a synctest bubble needs.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), r.Context().Err()
}

func newClient(t testing.TB, handler http.Handler, options statuslist.ClientOptions) *statuslist.Client {
	options.Client = &http.Client{Transport: inProcess{handler}}
	client := statuslist.NewClient(options)
	t.Cleanup(client.Close)
	return client
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// expect fails unless err matches want and no other of the client's errors.
func expect(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	for _, other := range []error{statuslist.ErrRevoked, statuslist.ErrUnavailable, statuslist.ErrUntrusted} {
		if errors.Is(err, other) && !errors.Is(want, other) {
			t.Fatalf("%v also matches %v", err, other)
		}
	}
}
