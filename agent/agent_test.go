package agent_test

import (
	"crypto/ed25519"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

func approve(w *testworld.World, terms ...testworld.Term) *agent.Agent {
	holder := w.Approve(terms...)
	return must.Get(agent.New(holder.Key, holder.Chain))
}

func newRequest() agent.Request { return must.Get(agent.Request{}.For(identity.NewKey().Public())) }

func TestRequestDefaults(t *testing.T) {
	r, now := newRequest(), time.Unix(1_800_000_000, 0)
	if err := json.Unmarshal([]byte(`{"actions":["a"],"limits":{"currency":"EUR","total":0}}`), &r, json.RejectUnknownMembers(true)); err != nil {
		t.Fatal(err)
	}
	m := must.Get(r.Mandate(now))
	if total, ok := m.Total(); !ok || total.Value != 0 || m.NotBefore != now.Unix() || m.Expires != now.Unix()+7*86400 || m.MaxDepth() != 0 {
		t.Errorf("got %+v", m)
	}
	if m.ID == must.Get(r.Mandate(now)).ID {
		t.Error("two mandates share an id")
	}
}

func TestBadRequests(t *testing.T) {
	for want, edit := range map[string]func(*agent.Request){
		"actions":        func(r *agent.Request) { r.Actions = nil },
		"counterparties": func(r *agent.Request) { r.Counterparties = []string{} },
		"limits":         func(r *agent.Request) { r.Limits = &mandate.Limits{Currency: "EUR"} },
		"positive":       func(r *agent.Request) { r.TTLSeconds = -1 },
		"90 days":        func(r *agent.Request) { r.TTLSeconds = math.MaxInt64 },
		"max_depth":      func(r *agent.Request) { r.MaxDepth = -1 },
		"purpose":        func(r *agent.Request) { r.Purpose = "a\nb" },
		"missing":        func(r *agent.Request) { r.AgentJWK = nil },
		"jwk":            func(r *agent.Request) { r.AgentJWK = must.Get(jose.JSONWebKey{Key: identity.NewKey()}.MarshalJSON()) },
		"P-256":          func(r *agent.Request) { *r = must.Get(r.For(ed25519.NewKeyFromSeed(make([]byte, 32)).Public())) },
	} {
		r := newRequest()
		r.Actions = []string{"a"}
		edit(&r)
		if _, err := r.Mandate(time.Now()); err == nil || !strings.Contains(mandate.AsRefusal(err).Detail, want) {
			t.Errorf("got %v, want a refusal that mentions %s", err, want)
		}
	}
}

func TestNewChecksTheKey(t *testing.T) {
	root := testworld.New(t).Approve()
	if _, err := agent.New(root.Key, root.Delegate().Chain); err == nil || !strings.Contains(err.Error(), "another key") {
		t.Errorf("the parent's key with the child's chain: %v", err)
	}
}

func TestDelegate(t *testing.T) {
	w := testworld.New(t)
	parent := approve(w, testworld.Limits(150_00, 300_00), testworld.Payees("*.example"), testworld.Actions("payments.*"))
	key := identity.NewKey()
	r := must.Get(agent.Request{Limits: &mandate.Limits{Total: new(int64(50_00))}, TTLSeconds: math.MaxInt64}.For(key.Public()))
	sub := must.Get(agent.New(key, must.Get(parent.Delegate(r))))

	got, want := sub.Mandate().Mandate, parent.Mandate().Mandate
	want.ID, want.Agent, want.NotBefore, want.Delegation, want.Status = got.ID, got.Agent, got.NotBefore, nil, nil
	want.Limits = &mandate.Limits{Currency: "EUR", PerOperation: new(int64(150_00)), Total: new(int64(50_00))}
	if !reflect.DeepEqual(got, want) || sub.Root().Hash != parent.Mandate().Hash {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if _, err := sub.Delegate(newRequest()); !errors.Is(err, mandate.DelegationNotAllowed) {
		t.Errorf("delegating without depth: %v", err)
	}
	r.Limits.Total = new(int64(300_01))
	if _, err := parent.Delegate(r); !errors.Is(err, mandate.AttenuationViolation) {
		t.Errorf("delegating more than there is: %v", err)
	}
	w.Advance(-8 * 24 * time.Hour)
	if _, err := approve(w).Delegate(newRequest()); !errors.Is(err, mandate.Expired) {
		t.Errorf("delegating an expired mandate: %v", err)
	}
}

func TestSignRefusesWhatNoGuardWouldRead(t *testing.T) {
	a := approve(testworld.New(t))
	for _, call := range []agent.Call{
		{Action: "a.*"},
		{Action: "a", Counterparty: "https://shop.example"},
		{Action: "a", Amount: &mandate.Amount{Value: -1, Currency: "EUR"}},
		{Action: "a", Amount: &mandate.Amount{Value: 1, Currency: "eur"}},
		{Action: "a", Idem: "short"},
	} {
		if _, err := a.Sign(testworld.Audience, call, "hash"); !errors.Is(err, mandate.Malformed) {
			t.Errorf("%+v: %v", call, err)
		}
	}
}

func TestChainFiles(t *testing.T) {
	holder, path := testworld.New(t).Approve(), filepath.Join(t.TempDir(), "chain.json")
	if err := agent.SaveChain(path, holder.Chain); err != nil {
		t.Fatal(err)
	}
	if mode := must.Get(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}
	if err := agent.SaveChain(path, holder.Delegate().Chain); !errors.Is(err, fs.ErrExist) {
		t.Errorf("saving over a chain: %v", err)
	}
	resaved := "\ufeff" + strings.ReplaceAll(string(must.Get(os.ReadFile(path))), `",`, "\",\r\n")
	if err := os.WriteFile(path, []byte(resaved), 0o600); err != nil {
		t.Fatal(err)
	}
	if must.Get(must.Get(agent.LoadChain(path)).Hash()) != holder.ChainHash {
		t.Error("a byte order mark and CRLF changed the chain")
	}
}
