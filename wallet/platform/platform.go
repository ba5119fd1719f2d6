// Package platform is the service between agents and people's wallets. It puts
// mandates to a person, hands the approved chain to the agent, and publishes the
// status lists through which a mandate is revoked.
//
// A [Platform] is an [http.Handler]. Any number may share a store.
package platform

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/internal/loopback"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/store"
	"github.com/procura/procura/wallet"
)

// A Config needs PublicURL, Wallet, StatusKey and Store.
type Config struct {
	// PublicURL is where wallets, people and agents reach the platform: https,
	// or http on loopback. If it has a path, requests must arrive with that path.
	PublicURL string
	// Wallet says who asks wallets, and for what. Its Host and Now are set from here.
	Wallet wallet.Config
	// WalletURL starts each link, [wallet.DefaultWalletURL] by default.
	WalletURL string

	// StatusKey signs the status lists, and StatusCertificates may vouch for it.
	StatusKey          crypto.Signer
	StatusCertificates []*x509.Certificate
	// StatusURL is where gateways reach the lists, which the platform serves at
	// PublicURL + "/status". That is the default, but the profile demands https.
	StatusURL string

	// Token lets agents ask for mandates over HTTP, and AdminToken lets the
	// operator change their status. Without one, nobody can.
	Token, AdminToken string

	Store store.Store
	// Audit, if set, records approvals, refusals and changes of status.
	Audit  *audit.Log
	Logger *slog.Logger
	// Now is the clock, [time.Now] by default. The store's should agree with it.
	Now func() time.Time
}

// A Platform is safe for concurrent use. It owns nothing that needs closing.
type Platform struct {
	config Config
	// prefix is PublicURL's path.
	prefix    string
	requester *wallet.Requester
	lists     *statuslist.Publisher
	routes    *http.ServeMux
	// complaints bounds the log lines that callers can cause.
	complaints *rate.Limiter
}

var (
	plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)
	walletURL = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://[^\s?#]*$`)
)

// New checks config, and does not touch the store. A fault in a setting is a
// [*wallet.ConfigError].
func New(config Config) (*Platform, error) {
	config.PublicURL = strings.TrimRight(config.PublicURL, "/")
	public, err := url.Parse(config.PublicURL)
	if err != nil || !loopback.OrHTTPS(public) || public.User != nil ||
		strings.ContainsAny(config.PublicURL, "?#%") || !plainPath.MatchString(public.Path) {
		return nil, misconfigured("PublicURL", "the public URL must be https, or http on loopback, with at most a plain path after the host")
	}
	config.WalletURL = cmp.Or(config.WalletURL, wallet.DefaultWalletURL)
	if !walletURL.MatchString(config.WalletURL) {
		return nil, misconfigured("WalletURL", "the wallet URL must be like openid4vp:// or haip-vp://, with no query")
	}
	if config.Token != "" && config.Token == config.AdminToken {
		return nil, misconfigured("AdminToken", "the agents' token and the admin token must differ, or an agent could reinstate its own mandate")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Wallet.Host, config.Wallet.Now = public.Hostname(), config.Now

	p := &Platform{config: config, prefix: public.Path, complaints: rate.NewLimiter(1, 20)}
	if p.requester, err = wallet.New(config.Wallet); err != nil {
		return nil, err
	}
	p.lists, err = statuslist.NewPublisher(statuslist.PublisherOptions{
		Store: config.Store, BaseURL: cmp.Or(config.StatusURL, config.PublicURL+"/status"),
		Key: config.StatusKey, Certificates: config.StatusCertificates,
		Audit: p.auditChange, Now: config.Now, Logger: config.Logger,
	})
	if err != nil {
		return nil, &wallet.ConfigError{Field: "Status", Err: err}
	}
	p.route()
	return p, nil
}

func misconfigured(field, problem string) error {
	return &wallet.ConfigError{Field: field, Err: errors.New(problem)}
}

// ClientID returns the name under which wallets know the platform.
func (p *Platform) ClientID() string { return p.requester.ClientID() }

func (p *Platform) route() {
	p.routes = http.NewServeMux()
	handle := func(method, path string, handler http.HandlerFunc) {
		p.routes.Handle(method+" "+p.prefix+path, handler)
	}
	agents := func(h http.HandlerFunc) http.HandlerFunc { return httpapi.RequireToken(p.config.Token, h).ServeHTTP }
	operator := func(h http.HandlerFunc) http.HandlerFunc {
		return httpapi.RequireToken(p.config.AdminToken, h).ServeHTTP
	}
	handle("POST", "/v1/mandate-requests", agents(p.postRequest))
	handle("GET", "/v1/mandate-requests/{id}", agents(p.getResult))
	handle("POST", "/v1/mandates/{id}/revoke", operator(p.postStatus(statuslist.Revoked)))
	handle("POST", "/v1/mandates/{id}/suspend", operator(p.postStatus(statuslist.Suspended)))
	handle("POST", "/v1/mandates/{id}/reinstate", operator(p.postStatus(statuslist.Valid)))

	handle("GET", "/wallet/{invitation}", p.getRequestObject)
	handle("POST", "/wallet/{invitation}/response", p.postResponse)
	handle("GET", "/status/{list}", p.lists.ServeHTTP)

	handle("GET", "/requests/{invitation}", p.page("request.html", p.requestView))
	handle("GET", "/requests/{invitation}/state", p.state(p.requestView))
	handle("GET", "/requests/{invitation}/qr.png", p.getQRCode)
	handle("GET", "/mandates/{id}/{secret}", p.page("mandate.html", p.mandateView))
	handle("GET", "/mandates/{id}/{secret}/state", p.state(p.mandateView))
	handle("POST", "/mandates/{id}/{secret}/revoke", p.postRevocation)
	handle("GET", "/assets/page.css", asset("web/page.css"))
	handle("GET", "/assets/live.js", asset("web/live.js"))
	handle("GET", "/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	handle("GET", "/readyz", p.getReady)
}

// ServeHTTP serves the API, the wallets' endpoints, the pages and the status lists.
func (p *Platform) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	httpapi.ShieldPage(header)
	// Most of these URLs are secrets.
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Robots-Tag", "noindex")
	p.routes.ServeHTTP(w, r)
}
