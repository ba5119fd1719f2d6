package platform_test

import (
	"bytes"
	"context"
	"crypto"
	"encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
	"github.com/procura/procura/wallet/platform"
)

// A fixture is two platforms on one store, which take turns behind one URL with
// a path, over plain http.
type fixture struct {
	*testworld.World
	t             *testing.T
	config        platform.Config
	store         *watchedStore
	access        *identity.Access
	agentKey      crypto.Signer
	agents, admin *api.Client
	log           lockedBuffer
	instances     [2]*platform.Platform
}

func newFixture(t *testing.T, edits ...func(*fixture)) *fixture {
	f := &fixture{World: testworld.New(t), t: t, agentKey: identity.NewKey()}
	f.store = &watchedStore{Store: must.Get(embedded.InMemory(embedded.Options{Now: f.Now}))}
	t.Cleanup(func() { _ = f.store.Close() })
	log := must.Get(audit.Open(t.TempDir(), audit.Options{Signer: identity.NewKey()}))
	t.Cleanup(func() { _ = log.Close() })

	var turn atomic.Uint32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.instances[turn.Add(1)%2].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.access = must.Get(identity.NewAccess("Test platform", "127.0.0.1", f.Now()))
	f.config = platform.Config{
		PublicURL: "http://" + server.Listener.Addr().String() + "/platform",
		Wallet:    wallet.Config{Key: f.access.Key, Certificates: f.access.Certificates, ClientID: wallet.CertificateHash, Verifier: f.Verifier()},
		StatusKey: identity.NewKey(), StatusURL: "https://platform.example/status",
		Token: "agents-token", AdminToken: "admin-token",
		Store: f.store, Audit: log, Now: f.Now, Logger: slog.New(slog.NewTextHandler(&f.log, nil)),
	}
	for _, edit := range edits {
		edit(f)
	}
	for i := range f.instances {
		f.instances[i] = must.Get(platform.New(f.config))
	}
	server.Start()
	f.agents = &api.Client{URL: f.config.PublicURL, Token: "agents-token"}
	f.admin = &api.Client{URL: f.config.PublicURL, Token: "admin-token"}
	return f
}

func (f *fixture) ask(edits ...func(*agent.Request)) *api.Ticket {
	request := must.Get(agent.Request{
		Actions: []string{"payments.transfer"}, Counterparties: []string{"water.example"}, Purpose: "Pay the water bill",
		Limits: &mandate.Limits{Currency: "EUR", PerOperation: new(int64(150_00)), Total: new(int64(300_00))},
	}.For(f.agentKey.Public()))
	for _, edit := range edits {
		edit(&request)
	}
	return must.Get(f.agents.Request(f.t.Context(), request))
}

func (f *fixture) tryOpen(ticket *api.Ticket) (*identity.Consent, error) {
	return f.Wallet.Open(f.t.Context(), ticket.Link, identity.Platforms{Roots: f.access.Roots()})
}

func (f *fixture) open(ticket *api.Ticket) *identity.Consent { return must.Get(f.tryOpen(ticket)) }

func (f *fixture) approve(ticket *api.Ticket) (privateLink string) {
	return must.Get(f.open(ticket).Approve(f.t.Context()))
}

func (f *fixture) expect(ticket *api.Ticket, state api.State) *api.Result {
	f.t.Helper()
	result := must.Get(f.agents.Result(f.t.Context(), ticket.ID))
	if result.State != state || state != api.Approved && result.Chain != nil {
		f.t.Fatalf("the request is %s (chain: %t), want %s", result.State, result.Chain != nil, state)
	}
	return result
}

func (f *fixture) refused(err error, status int, code string) {
	f.t.Helper()
	if e, ok := errors.AsType[*identity.PlatformError](err); ok && e.Status == status && e.Code == code {
		return
	}
	if e, ok := errors.AsType[*api.Problem](err); !ok || e.Status != status || e.Code != code {
		f.t.Fatalf("got %v, want %d %s", err, status, code)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (f *fixture) do(method, uri, authorization, body string) reply {
	request := must.Get(http.NewRequestWithContext(f.t.Context(), method, uri, strings.NewReader(body)))
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must.Get(io.ReadAll(response.Body)))}
}

func (f *fixture) get(uri string) reply        { return f.do("GET", uri, "", "") }
func (f *fixture) post(uri, body string) reply { return f.do("POST", uri, "", body) }

func requestURI(ticket *api.Ticket) string {
	return must.Get(url.Parse(ticket.Link)).Query().Get("request_uri")
}

// oauthState reads what whoever has the link can read.
func (f *fixture) oauthState(ticket *api.Ticket) string {
	var object struct {
		State string `json:"state"`
	}
	must.Get(0, json.Unmarshal(must.Get(jws.Parse(f.get(requestURI(ticket)).body)).Payload, &object))
	return object.State
}

// events returns the platform's audit records, oldest first.
func (f *fixture) events() (lines []string) {
	for line := range strings.Lines(f.auditText()) {
		if strings.Contains(line, `"event":"mandate.`) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (f *fixture) auditText() (text string) {
	for _, name := range must.Get(filepath.Glob(filepath.Join(f.config.Audit.Dir(), "*.jsonl"))) {
		text += string(must.Get(os.ReadFile(name)))
	}
	return text
}

// A watchedStore remembers every write, and can fail.
type watchedStore struct {
	store.Store
	mu     sync.Mutex
	writes []store.Write
	// The next lost transactions fail unapplied; the next inDoubt fail applied.
	lost, inDoubt atomic.Int32
	// The next unread readings fail.
	unread atomic.Int32
}

func (s *watchedStore) Get(ctx context.Context, partition int, keys ...string) ([][]byte, error) {
	if s.unread.Add(-1) >= 0 {
		return nil, errors.New("connection to 10.1.2.3 lost")
	}
	return s.Store.Get(ctx, partition, keys...)
}

func (s *watchedStore) Apply(ctx context.Context, tx store.Tx) (store.Result, error) {
	if s.lost.Add(-1) >= 0 {
		return store.Result{}, errors.New("connection to 10.1.2.3 lost")
	}
	s.mu.Lock()
	s.writes = append(s.writes, tx.Writes...)
	s.mu.Unlock()
	result, err := s.Store.Apply(ctx, tx)
	if s.inDoubt.Add(-1) >= 0 {
		return store.Result{}, errors.New("connection to 10.1.2.3 lost")
	}
	return result, err
}

func (s *watchedStore) written() []store.Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
