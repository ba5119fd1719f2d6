package platform_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
	"github.com/procura/procura/wallet/platform"
)

func TestEachTokenOpensOnlyItsOwnCalls(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	id, writes := f.expect(ticket, api.Pending).Mandate.ID, len(f.store.written())
	for call, otherToken := range map[string]string{
		"POST /v1/mandate-requests":              "admin-token",
		"GET /v1/mandate-requests/" + ticket.ID:  "admin-token",
		"POST /v1/mandates/" + id + "/revoke":    "agents-token",
		"POST /v1/mandates/" + id + "/suspend":   "agents-token",
		"POST /v1/mandates/" + id + "/reinstate": "agents-token",
	} {
		method, path, _ := strings.Cut(call, " ")
		for _, authorization := range []string{"", "Bearer", "Bearer a", "Bearer " + otherToken} {
			if got := f.do(method, f.config.PublicURL+path, authorization, "{}"); got.status != 401 {
				t.Errorf("%s with %q got %v", call, authorization, got)
			}
		}
	}
	if got := f.do("GET", f.config.PublicURL+"/v1/mandates/"+id+"/revoke", "Bearer admin-token", ""); got.status != 405 {
		t.Errorf("revoking by GET got %v", got)
	}
	if len(f.store.written()) != writes {
		t.Error("the store was written")
	}
	closed := newFixture(t, func(f *fixture) { f.config.AdminToken = "" })
	closed.admin.Token = ""
	closed.refused(closed.admin.Revoke(t.Context(), id), 401, "unauthorized")
}

func TestFaultyRequestsNameTheirFault(t *testing.T) {
	f := newFixture(t)
	jwk := string(must.Get(jws.MarshalJWK(f.agentKey.Public())))
	with := func(members string) string { return fmt.Sprintf(`{"agent_jwk":%s,"actions":["a"],%s}`, jwk, members) }
	for body, want := range map[string]string{
		``:                                       "one JSON object",
		`[]`:                                     "one JSON object",
		`{"ttl_seconds":60}`:                     "agent_jwk",
		with(`"purpose":"x"`):                    "ttl_seconds",
		with(`"ttl_seconds":-1`):                 "ttl_seconds",
		with(`"ttl_seconds":"60"`):               "/ttl_seconds",
		with(`"ttl_seconds":7776001`):            "90 days",
		with(`"ttl_seconds":60,"actions":["*"]`): "repeats",
		with(`"ttl_seconds":60,"limit":{}`):      "/limit",
		with(`"ttl_seconds":60,"limits":{"currency":"EUR","total":1.5}`):                               "/limits/total",
		with(`"ttl_seconds":60,"limits":{"currency":"EUR"}`):                                           "limits",
		with(`"ttl_seconds":60,"counterparties":[]`):                                                   "counterparties",
		with(`"ttl_seconds":60,"max_depth":6`):                                                         "max_depth",
		with(`"ttl_seconds":60,"purpose":"a\u202eb"`):                                                  "purpose",
		with(`"ttl_seconds":60,"counterparties":["a"` + strings.Repeat(`,"shop.example"`, 2000) + `]`): "24 KiB",
		strings.Replace(with(`"ttl_seconds":60`), `"x"`, `"d":"AA","x"`, 1):                            "agent.jwk",
	} {
		got := f.do("POST", f.config.PublicURL+"/v1/mandate-requests", "Bearer agents-token", body)
		if got.status != 400 || !strings.Contains(got.body, want) {
			t.Errorf("%.200s got %d %s, want 400 naming %s", body, got.status, got.body, want)
		}
	}
	if len(f.store.written()) != 0 {
		t.Error("the store was written")
	}
}

// published reads a mandate's status as a gateway does.
func (f *fixture) published(result *api.Result) statuslist.Status {
	entry := result.Mandate.Status.List
	token := must.Get(jws.Parse(f.get(strings.Replace(entry.URI, "https://platform.example", f.config.PublicURL, 1)).body))
	var claims struct {
		List struct {
			Packed string `json:"lst"`
		} `json:"status_list"`
	}
	must.Get(0, errors.Join(token.VerifyES256(f.config.StatusKey.Public()), json.Unmarshal(token.Payload, &claims)))
	packed := must.Get(io.ReadAll(must.Get(zlib.NewReader(bytes.NewReader(must.Get(b64.Decode(claims.List.Packed)))))))
	return statuslist.Status(packed[entry.Index/4] >> (entry.Index % 4 * 2) & 3)
}

func TestStatusChanges(t *testing.T) {
	f := newFixture(t)
	ticket, other := f.ask(), f.ask()
	link := f.approve(ticket)
	result := f.expect(ticket, api.Approved)
	id := result.Mandate.ID
	for _, step := range []struct {
		change func(context.Context, string) error
		want   statuslist.Status
	}{
		{f.admin.Suspend, statuslist.Suspended}, {f.admin.Reinstate, statuslist.Valid},
		{f.admin.Revoke, statuslist.Revoked}, {f.admin.Revoke, statuslist.Revoked},
	} {
		must.Get(0, step.change(t.Context(), id))
		events := f.events()
		want := fmt.Sprintf(`"mandate_id":%q,"status":%q,"by":"operator"`, id, step.want)
		if got := f.published(result); got != step.want || !strings.Contains(events[len(events)-1], want) {
			t.Errorf("published %v and audited %s, want %v", got, events[len(events)-1], step.want)
		}
		if got := f.get(link + "/state").body; !strings.Contains(got, step.want.String()) {
			t.Errorf("the person sees %s, want %v", got, step.want)
		}
	}
	f.refused(f.admin.Reinstate(t.Context(), id), 409, "revoked")
	f.refused(f.admin.Suspend(t.Context(), id), 409, "revoked")
	for _, unknown := range []string{ticket.ID, id + "/session", "é\x00", "00000000-0000-4000-8000-000000000000"} {
		f.refused(f.admin.Revoke(t.Context(), unknown), 404, "not_found")
	}
	if got := f.published(f.expect(other, api.Pending)); got != statuslist.Valid {
		t.Errorf("another mandate is %v", got)
	}
}

func TestBrokenAuditLogDelaysOnlyWhatGrants(t *testing.T) {
	f := newFixture(t)
	ticket, waiting := f.ask(), f.ask()
	f.approve(ticket)
	result := f.expect(ticket, api.Approved)
	must.Get(0, f.config.Audit.Close())

	_, err := f.open(waiting).Approve(t.Context())
	f.refused(err, 503, "internal")
	f.expect(waiting, api.Pending)
	f.refused(f.admin.Suspend(t.Context(), result.Mandate.ID), 503, "audit_unavailable")
	f.refused(f.admin.Reinstate(t.Context(), result.Mandate.ID), 503, "audit_unavailable")
	if got, ready := f.published(result), f.get(f.config.PublicURL+"/readyz"); got != statuslist.Suspended || ready.status != 503 {
		t.Errorf("the mandate is %v and /readyz %d", got, ready.status)
	}
}

func TestSharedStores(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testserver.Server{"redis": testserver.Redis, "postgres": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shared := must.Get(storeurl.Open(t.Context(), start(t).URL))
			t.Cleanup(func() { _ = shared.Close() })
			race(t, newFixture(t, func(f *fixture) { f.config.Store = shared }))
		})
	}
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	f.approve(ticket)
	f.store.unread.Store(2)
	if result := must.Get(f.agents.Wait(t.Context(), ticket.ID)); result.Chain == nil || f.store.unread.Load() >= 0 {
		t.Errorf("got %+v", result)
	}
	_, err := f.agents.Wait(t.Context(), "unknown")
	f.refused(err, 404, "not_found")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := f.agents.Wait(ctx, f.ask().ID); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting past a deadline gave %v", err)
	}
	if _, err := (&api.Client{URL: "http://platform.example"}).Wait(t.Context(), ticket.ID); !errors.Is(err, api.ErrURL) {
		t.Errorf("plain http gave %v", err)
	}
}

func TestFaultySettings(t *testing.T) {
	good := newFixture(t).config
	for i, test := range []struct {
		field string
		edit  func(*platform.Config)
	}{
		{"PublicURL", func(c *platform.Config) { c.PublicURL = "http://platform.example" }},
		{"PublicURL", func(c *platform.Config) { c.PublicURL = "https://platform.example/{a}" }},
		{"PublicURL", func(c *platform.Config) { c.PublicURL = "https://platform.example/a/../b" }},
		{"PublicURL", func(c *platform.Config) { c.PublicURL = "https://platform.example?a" }},
		{"WalletURL", func(c *platform.Config) { c.WalletURL = "javascript:alert(1)" }},
		{"WalletURL", func(c *platform.Config) { c.WalletURL = "https://wallet.example/?a=b" }},
		{"AdminToken", func(c *platform.Config) { c.AdminToken = c.Token }},
		{"Status", func(c *platform.Config) { c.StatusURL = "" }},
	} {
		config := good
		test.edit(&config)
		_, err := platform.New(config)
		if fault, ok := errors.AsType[*wallet.ConfigError](err); !ok || fault.Field != test.field {
			t.Errorf("case %d gave %v, want a fault in %s", i, err, test.field)
		}
	}
}
