package bridge_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
	"github.com/procura/procura/wallet/platform"
)

// usePlatform leaves the bridge without key or chain. It returns how the person
// opens the link in an answer of request_mandate.
func (f *fixture) usePlatform() (open func(answer string) *identity.Consent) {
	store := must.Get(embedded.InMemory(embedded.Options{}))
	log := must.Get(audit.Open(f.t.TempDir(), audit.Options{Signer: identity.NewKey()}))
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	f.t.Cleanup(func() { server.Close(); _, _ = log.Close(), store.Close() })
	access, url := must.Get(identity.NewAccess("Test platform", "127.0.0.1", f.Now())), "http://"+server.Listener.Addr().String()
	server.Config.Handler = must.Get(platform.New(platform.Config{
		PublicURL: url, Token: "agents-token", AdminToken: "admin-token", Store: store, Audit: log, Logger: f.config.Logger,
		Wallet:    wallet.Config{Key: access.Key, Certificates: access.Certificates, ClientID: wallet.CertificateHash, Verifier: f.Verifier()},
		StatusKey: identity.NewKey(), StatusURL: "https://platform.example/status",
	}))
	server.Start()
	f.config.Key, f.config.ChainFile, f.config.Platform = nil, "", &api.Client{URL: url, Token: "agents-token"}
	return func(answer string) *identity.Consent {
		link := regexp.MustCompile(`device: (\S+)`).FindStringSubmatch(answer)[1]
		return must.Get(f.Wallet.Open(f.t.Context(), link, identity.Platforms{Roots: access.Roots()}))
	}
}

func terms(more ...any) arguments {
	args := bill(append([]any{"purpose", "Water bill", "actions", []string{"payments.transfer"}, "payees", []string{" Water.example"}, "per_payment", 42.5, "total", "300"}, more...)...)
	delete(args, "payee")
	delete(args, "cents")
	return args
}

func TestRequestMandate(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		open := f.usePlatform()
		c := f.connect()
		c.wantTools("echo mandate_status request_mandate")
		c.want("pay", bill(), "AUTHORIZATION_REQUIRED", "call request_mandate")

		must.Get(0, open(c.want("request_mandate", terms())).Decline(t.Context()))
		c.want("mandate_status", nil, "no mandate yet", "was refused")
		answer := c.want("request_mandate", terms("days", 2), f.config.Platform.URL)
		c.want("mandate_status", nil, "is waiting")
		must.Get(open(answer).Approve(t.Context()))
		f.await("the list change", func() bool { return c.changes.Load() > 0 })
		c.wantTools("echo mandate_status pay request_mandate")
		// The key and the chain are in the state folder.
		f.connect().want("mandate_status", nil, "was approved", "May pay: water.example", "at most 42.50 EUR", "at most 300.00 EUR")
	})
}

func TestAnApprovalOutlivesTheBridgeThatAsked(t *testing.T) {
	f := simple(t)
	open := f.usePlatform()
	answer := f.connect().want("request_mandate", terms())
	f.latest.Close()
	must.Get(open(answer).Approve(t.Context()))
	f.connect().want("mandate_status", nil, "A mandate is in force")
}

func TestBadRequests(t *testing.T) {
	f := simple(t)
	f.usePlatform()
	c := f.connect()
	for want, args := range map[string]arguments{
		`"per_paiment" does not fit`: terms("per_paiment", 5),
		"total is needed":            terms("total", nil),
		"at most 2 decimals":         terms("total", 1.005),
		"plain digits":               terms("total", -1),
		"at least one host":          terms("payees", []string{}),
		"ISO 4217":                   terms("currency", "euro"),
		"at most 90 days":            terms("days", 91),
		"days must be":               terms("days", 0),
		"purpose is missing":         terms("purpose", " "),
		"its own are accounts.":      terms("actions", []string{"pay"}),
	} {
		c.want("request_mandate", args, "no mandate was requested", want)
	}
	for range 3 {
		c.want("request_mandate", terms(), "Show the person")
	}
	c.want("request_mandate", terms(), "still waiting")
}
