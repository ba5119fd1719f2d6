package platform_test

import (
	"bytes"
	"image/png"
	"path"
	"strings"
	"testing"
	"time"

	qr "github.com/piglig/go-qr"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

func TestOnlyThePersonCanUseThePrivateLink(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	link := f.approve(ticket)
	result, secret := f.expect(ticket, api.Approved), path.Base(link)

	seenByAgent := f.get(ticket.Page).body + f.get(ticket.Page+"/state").body + f.get(requestURI(ticket)).body +
		f.post(requestURI(ticket)+"/response", "").body +
		f.do("GET", f.config.PublicURL+"/v1/mandate-requests/"+ticket.ID, "Bearer agents-token", "").body
	if strings.Contains(seenByAgent, secret) {
		t.Error("the agent can see the link")
	}
	for _, guess := range []string{ticket.ID, path.Base(ticket.Page), result.Mandate.ID, path.Base(f.approve(f.ask()))} {
		wrong := strings.TrimSuffix(link, secret) + guess
		if f.get(wrong).status != 404 || f.get(wrong+"/state").status != 404 || f.post(wrong+"/revoke", "").status != 404 {
			t.Errorf("%s serves as the secret", guess)
		}
	}
	if got := f.get(link + "/revoke"); got.status != 405 || f.published(result) != statuslist.Valid {
		t.Fatalf("GET got %d, and the mandate is %v", got.status, f.published(result))
	}

	page := f.post(link+"/revoke", "")
	events := f.events()
	if page.status != 200 || !strings.Contains(page.body, `data-state="revoked"`) || f.published(result) != statuslist.Revoked ||
		!strings.Contains(events[len(events)-1], `"by":"person"`) {
		t.Errorf("after revoking, the mandate is %v, the records %q and the page %v", f.published(result), events, page)
	}
}

func TestLaterNamesDoNotLeadToEarlierOnes(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	mandateID := f.expect(ticket, api.Pending).Mandate.ID
	for _, name := range []string{ticket.ID, mandateID} {
		answer := f.post(f.config.PublicURL+"/wallet/"+name+"/response", "error=access_denied&state="+f.oauthState(ticket))
		if answer.status != 404 || f.get(f.config.PublicURL+"/wallet/"+name).status != 404 || f.get(f.config.PublicURL+"/requests/"+name).status != 404 {
			t.Errorf("%s opens the request", name)
		}
	}
	_, err := f.agents.Result(t.Context(), mandateID)
	f.refused(err, 404, "not_found")
	f.expect(ticket, api.Pending)
}

func TestStoreAndLogsHoldNoSecretInTheClear(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	state := f.oauthState(ticket)
	f.store.lost.Store(2)
	if _, err := f.open(ticket).Approve(t.Context()); err == nil || f.log.String() == "" {
		t.Fatal("no failure was logged")
	}
	link := f.approve(ticket)
	presentation := f.expect(ticket, api.Approved).Chain.Root.Presentation

	kept := f.log.String() + f.auditText()
	for _, write := range f.store.written() {
		kept += write.Key + string(write.Value)
	}
	secrets := append(strings.Split(presentation, "~"), "Rossi", "decryption_key", state, ticket.ID, path.Base(ticket.Page), path.Base(link))
	for _, secret := range secrets {
		if strings.Contains(kept, secret) {
			t.Errorf("%.40s is kept", secret)
		}
	}
}

func TestRetention(t *testing.T) {
	const day = 24 * time.Hour
	f := newFixture(t)
	collected, uncollected, unanswered := f.ask(), f.ask(), f.ask()
	ids := map[*api.Ticket]string{}
	for _, ticket := range []*api.Ticket{collected, uncollected, unanswered} {
		ids[ticket] = f.expect(ticket, api.Pending).Mandate.ID
	}
	stored := func(when string, ticket *api.Ticket, key string, want bool) {
		t.Helper()
		id := ids[ticket]
		if got := must.Get(f.store.Get(t.Context(), store.PartitionOf(id), "platform/"+id+key))[0] != nil; got != want {
			t.Errorf("%s, %q is stored: %t", when, key, got)
		}
	}
	link := f.approve(collected)
	f.approve(uncollected)
	stored("once answered", collected, "/session", false)
	stored("while pending", unanswered, "/session", true)

	f.expect(collected, api.Approved)
	f.Advance(wallet.RequestLifetime + time.Minute)
	stored("once expired", unanswered, "/session", false)
	f.Advance(day)
	stored("after a day", unanswered, "", false)

	f.Advance(agent.DefaultLifetime - 2*day)
	for _, ticket := range []*api.Ticket{collected, uncollected} {
		if f.expect(ticket, api.Approved).Chain == nil {
			t.Error("an agent cannot collect a mandate that is still in force")
		}
	}
	f.Advance(2 * day)
	stored("a day after its end", collected, "/chain", false)
	if got := f.get(link + "/state").body; !strings.Contains(got, "ended") {
		t.Errorf("past its end, the person sees %s", got)
	}
	f.Advance(30 * day)
	stored("a month after its end", collected, "", false)
}

func TestNewerRecordIsRefused(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask()
	id := f.expect(ticket, api.Pending).Mandate.ID
	must.Get(f.store.Apply(t.Context(), store.Tx{Partition: store.PartitionOf(id), Writes: []store.Write{
		store.Put("platform/"+id, []byte(`{"version":2,"mandate":[]}`), store.Never),
	}}))
	if _, err := f.instances[0].Result(t.Context(), ticket.ID); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}

func TestPages(t *testing.T) {
	f := newFixture(t)
	ticket := f.ask(func(r *agent.Request) { r.Purpose = `<img src=x onerror="alert(1)">` })
	picture := must.Get(png.Decode(bytes.NewReader([]byte(f.get(ticket.Page + "/qr.png").body))))
	if got := must.Get(qr.Decode(picture)); got != ticket.Link {
		t.Errorf("the QR code holds %s", got)
	}
	pending := f.get(ticket.Page)
	if !strings.Contains(pending.body, `href="`+strings.ReplaceAll(ticket.Link, "&", "&amp;")+`"`) {
		t.Errorf("the page lacks the link: %s", pending.body)
	}
	for _, page := range []reply{pending, f.get(f.approve(ticket)), f.get(ticket.Page)} {
		if strings.Contains(page.body, "<img src=x") || !strings.Contains(page.body, "&lt;img src=x") ||
			!strings.Contains(page.body, "at most 150.00 EUR") || strings.Contains(page.body, "Rossi") {
			t.Errorf("the page is %s", page.body)
		}
		policy := page.header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			page.header.Get("Cache-Control") != "no-store" || page.header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("its headers are %v", page.header)
		}
	}
	for _, name := range []string{"page.css", "live.js"} {
		if got := f.get(f.config.PublicURL + "/assets/" + name); got.status != 200 || !strings.Contains(pending.body, `"/platform/assets/`+name) {
			t.Errorf("%s got %d, or is not under the prefix", name, got.status)
		}
	}
}
