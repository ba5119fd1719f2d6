package platform_test

import (
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

func TestApproval(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	asked := f.expect(ticket, api.Pending).Mandate
	if got := f.get(requestURI(ticket)).header.Get("Content-Type"); got != "application/oauth-authz-req+jwt" {
		t.Errorf("the request object is served as %s", got)
	}
	consent := f.open(ticket)
	if consent.Platform != "Test platform" || consent.Mandate.ID != asked.ID || consent.Mandate.Purpose != "Pay the water bill" {
		t.Fatalf("the wallet shows %+v", consent)
	}
	f.expect(ticket, api.Pending)
	must.Get(consent.Approve(t.Context()))

	grant := must.Get(f.Verifier().Inspect(*must.Get(f.agents.Wait(t.Context(), ticket.ID)).Chain))
	if root := grant.Root(); root.ID != asked.ID || !strings.HasPrefix(root.Status.List.URI, "https://platform.example/status/") {
		t.Errorf("the chain is for %+v", root)
	}
	_, hasName := grant.Principal().Claim("family_name")
	if _, hasBirthdate := grant.Principal().Claim("birthdate"); !hasName || hasBirthdate {
		t.Errorf("the person disclosed %s, want only their names", grant.Principal().Claims)
	}
	events := f.events()
	if len(events) != 1 || !strings.Contains(events[0], grant.Root().Hash) || !strings.Contains(events[0], grant.Principal().ID) {
		t.Errorf("audited %q", events)
	}
}

func TestSecondAnswerLeavesTheApproval(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	consent := f.open(ticket)
	must.Get(consent.Approve(t.Context()))
	chain := f.expect(ticket, api.Approved).Chain

	_, err := consent.Approve(t.Context())
	f.refused(err, 409, "replay")
	f.refused(consent.Decline(t.Context()), 409, "replay")
	if got := f.post(requestURI(ticket)+"/response", "nonsense"); got.status != 409 {
		t.Errorf("nonsense got %v", got)
	}
	_, err = f.tryOpen(ticket)
	f.refused(err, 410, "replay")
	if f.expect(ticket, api.Approved).Chain.Root.Presentation != chain.Root.Presentation {
		t.Error("the chain changed")
	}
	f.Advance(2 * wallet.RequestLifetime)
	f.expect(ticket, api.Approved)
}

func TestRefusal(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	consent := f.open(ticket)
	must.Get(0, consent.Decline(t.Context()))
	_, err := consent.Approve(t.Context())
	f.refused(err, 409, "replay")
	if reason := f.expect(ticket, api.Refused).Reason; reason != "access_denied" {
		t.Errorf("the reason is %q", reason)
	}
	if events := f.events(); len(events) != 1 || !strings.Contains(events[0], "mandate.refused") {
		t.Errorf("audited %q", events)
	}
}

func TestWalletTextIsNeverEchoed(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	form := url.Values{"error": {"call 555-0100"}, "error_description": {"call 555-0100"}}
	without := f.post(requestURI(ticket)+"/response", form.Encode())
	f.expect(ticket, api.Pending)
	form.Set("state", f.oauthState(ticket))
	with := f.post(requestURI(ticket)+"/response", form.Encode())
	if without.status != 400 || with.status != 200 || strings.TrimSpace(with.body) != "{}" || f.expect(ticket, api.Refused).Reason != "unknown_error" {
		t.Errorf("without state: %v; with: %v", without, with)
	}
	if all := without.body + f.get(ticket.Page).body + f.log.String() + f.auditText(); strings.Contains(all, "555-0100") {
		t.Errorf("the text was repeated: %s", all)
	}
}

func TestFaultyAnswersCostNothingAndLeaveTheRequestOpen(t *testing.T) {
	f := newFixture(t)
	ticket, other := f.ask(), f.ask()
	writes := len(f.store.written())
	for body, code := range map[string]string{
		"":                                     "malformed",
		"%zz":                                  "malformed",
		`{"response":"a"}`:                     "malformed",
		"response=a.b.c.d.e":                   "malformed",
		"error=access_denied":                  "root_invalid",
		"error=access_denied&state=":           "root_invalid",
		"error=a&state=" + ticket.ID:           "root_invalid",
		"error=a&state=" + f.oauthState(other): "root_invalid",
		"vp_token={}&state=" + f.oauthState(ticket):                "malformed",
		"response=" + strings.Repeat("a", wallet.MaxResponseBytes): "malformed",
	} {
		if got := f.post(requestURI(ticket)+"/response", body); got.status != 400 || !strings.Contains(got.body, `"code":"`+code+`"`) {
			t.Errorf("%.40q got %v, want 400 %s", body, got, code)
		}
	}
	for code, edits := range map[string][]func(*identity.Request){
		"root_invalid": {
			func(r *identity.Request) { r.Nonce = f.open(other).Request.Nonce },
			func(r *identity.Request) { r.Audience = "x509_san_dns:elsewhere.example" },
			func(r *identity.Request) { r.Audience = strings.TrimPrefix(r.Audience, "x509_hash:") },
		},
		"tx_data_mismatch": {
			func(r *identity.Request) { r.TransactionData = f.open(other).Request.TransactionData },
			func(r *identity.Request) { r.TransactionData = nil },
		},
	} {
		for _, edit := range edits {
			consent := f.open(ticket)
			edit(&consent.Request)
			_, err := consent.Approve(t.Context())
			f.refused(err, 400, code)
		}
	}
	known := f.Wallet
	f.Wallet = must.Get(must.Get(identity.NewProvider(identity.ProviderConfig{})).NewWallet(known.Person))
	_, err := f.open(ticket).Approve(t.Context())
	f.refused(err, 400, "pid_issuer_untrusted")
	f.get(ticket.Page)
	f.get(ticket.Page + "/qr.png")

	if fetches, wrote := f.Fetches.Load(), len(f.store.written())-writes; fetches != 0 || wrote != 0 || len(f.events()) != 0 {
		t.Errorf("they caused %d fetches, %d writes and the records %q", fetches, wrote, f.events())
	}
	f.Wallet = known
	f.approve(ticket)
	f.expect(ticket, api.Approved)
}

func TestNonsenseCannotFloodTheLog(t *testing.T) {
	f := newFixture(t)
	uri, start := requestURI(f.ask())+"/response", time.Now()
	for range 200 {
		f.post(uri, "")
	}
	allowed := len(f.instances) * (21 + int(time.Since(start).Seconds()))
	if lines := strings.Count(f.log.String(), "\n"); lines == 0 || lines > allowed {
		t.Errorf("%d lines were logged, want 1 to %d", lines, allowed)
	}
}

func TestRevokedPID(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	f.RevokePID()
	_, err := f.open(ticket).Approve(t.Context())
	f.refused(err, 400, "pid_revoked")
	f.expect(ticket, api.Pending)
}

func TestProviderOutageIsNoAccusation(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	f.Outage.Store(true)
	_, err := f.open(ticket).Approve(t.Context())
	f.refused(err, 503, "status_unavailable")
	f.Outage.Store(false)
	f.Advance(time.Minute)
	f.approve(ticket)
}

func TestExpiry(t *testing.T) {
	for lifetime, ttl := range map[time.Duration]int64{wallet.RequestLifetime: 3600, time.Minute: 60} {
		f := newFixture(t)
		f.Set(time.Now().Truncate(time.Second))
		ticket := f.ask(func(r *agent.Request) { r.TTLSeconds = ttl })
		f.Advance(lifetime - time.Second)
		consent := f.open(ticket)
		f.Advance(time.Second)
		if !consent.Expires.Equal(f.Now()) || ticket.Expires != f.Now().Unix() {
			t.Errorf("the wallet was told %v and the agent %d, want %v", consent.Expires, ticket.Expires, f.Now())
		}
		_, err := f.tryOpen(ticket)
		f.refused(err, 410, "root_invalid")
		_, err = consent.Approve(t.Context())
		f.refused(err, 400, "root_invalid")
		f.refused(consent.Decline(t.Context()), 400, "root_invalid")
		f.expect(ticket, api.Expired)
	}
}

// race has many wallets answer one request at once, across the instances.
func race(t *testing.T, f *fixture) {
	ticket := f.ask()
	consents := make([]*identity.Consent, 12)
	for i := range consents {
		f.Wallet = f.NewWallet(identity.Person{GivenName: "A", FamilyName: "B"})
		consents[i] = f.open(ticket)
	}
	errs, links := make([]error, len(consents)), make([]string, len(consents))
	var wg sync.WaitGroup
	for i, consent := range consents {
		wg.Go(func() {
			if i == len(consents)/2 {
				errs[i] = consent.Decline(t.Context())
			} else {
				links[i], errs[i] = consent.Approve(t.Context())
			}
		})
	}
	wg.Wait()
	winners := 0
	for i, err := range errs {
		switch {
		case err != nil:
			f.refused(err, 409, "replay")
			continue
		case links[i] == "":
			f.expect(ticket, api.Refused)
		case f.expect(ticket, api.Approved).Chain == nil || f.get(links[i]).status != 200:
			t.Error("the winner has no chain or no private link")
		}
		winners++
	}
	if winners != 1 || len(f.events()) != 1 {
		t.Errorf("%d answers were taken and %d audited", winners, len(f.events()))
	}
}

func TestOneAnswerWins(t *testing.T) { race(t, newFixture(t)) }

func TestStoreFailsBothWays(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	f.store.lost.Store(2)
	_, err := f.open(ticket).Approve(t.Context())
	f.refused(err, 503, "internal")
	if strings.Contains(err.Error(), "10.1.2.3") || len(f.events()) != 0 {
		t.Errorf("a lost approval gave %v and the records %q", err, f.events())
	}
	f.expect(ticket, api.Pending)

	f.store.inDoubt.Store(1)
	if link := f.approve(ticket); f.get(link).status != 200 {
		t.Error("an approval that was in doubt left the person without their link")
	}
	f.expect(ticket, api.Approved)
}

func TestUnacknowledgedApprovalIsAuditedBeforeItsChainLeaves(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	f.store.inDoubt.Store(2)
	_, err := f.open(ticket).Approve(t.Context())
	f.refused(err, 503, "internal")
	before := len(f.events())
	f.expect(ticket, api.Approved)
	f.expect(ticket, api.Approved)
	if after := len(f.events()); before != 0 || after != 1 {
		t.Errorf("%d records before the chain was collected, %d after", before, after)
	}
}
