package config

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/loopback"
)

// TestIssuer is the PID provider of "procura init" and "procura mandate test".
const TestIssuer = "https://test-pid.example"

// Warnings lists the settings that are valid, but that someone who guards real
// money should look at twice.
func (g *Gateway) Warnings() (warnings []string) {
	warn := func(pointer, text string) { warnings = append(warnings, g.File.Errorf(pointer, "%s", text).Error()) }
	if g.TLS == nil && !isLoopback(g.Listen) {
		warn("/listen", "chains carry personal data: add tls, unless a proxy in front of this address ends TLS")
	}
	if g.Admin != nil && g.Admin.TLS == nil && !isLoopback(g.Admin.Listen) {
		warn("/admin/listen", "the admin token would cross the network in the clear: add tls")
	}
	warnOfIssuers("/trust/pid", g.Trust.PID, "a PID", warn)
	g.Extensions.warn(warn)
	for i, route := range g.RouteEntries {
		pointer := fmt.Sprintf("/routes/%d", i)
		if route.Public && !strings.HasPrefix(strings.ToUpper(route.Match), "GET ") {
			warn(pointer+"/public", "anyone may send this request, without a mandate")
		}
		if route.WithCredentials {
			warn(pointer+"/with_credentials", lentCredentials)
		}
		if route.Preset != "" {
			route.Route = g.Routes[slices.Index(g.entryOf, i)]
		}
		warnOfTerms(pointer, route.Terms, warn)
	}
	g.warnOfAccounts(warn)
	g.warnOfTools(warn)
	return warnings
}

const lentCredentials = "anyone may act here with the upstream's credentials, without a mandate"

func (g *Gateway) warnOfAccounts(warn func(pointer, text string)) {
	if g.mistyped != "" {
		warn("/payees", g.mistyped)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Upstreams)) {
		u := g.Upstreams[name]
		address, err := url.Parse(u.URL)
		if err == nil && !loopback.OrHTTPS(address) && (u.Credentials.Headers != nil || u.Credentials.OAuth != nil) {
			warn("/upstreams/"+name+"/url", "the credentials would cross the network in the clear: use https")
		}
	}
}

func warnOfIssuers(list string, entries []IssuerTrust, credential string, warn func(pointer, text string)) {
	for i, entry := range entries {
		switch pointer := fmt.Sprintf("%s/%d", list, i); {
		case entry.Issuer == TestIssuer:
			warn(pointer, "whoever can read the test provider's key can approve anything as anyone: remove it before guarding real money or data")
		case entry.WithoutStatus:
			warn(pointer+"/without_status", credential+" without a status cannot be revoked")
		}
	}
}

func warnOfTerms(pointer string, terms gateway.Terms, warn func(pointer, text string)) {
	if terms.Amount.Value != "" && terms.Owner.None {
		warn(pointer+"/owner", "anyone with a trusted PID can move money here; if the call names an account, check whose it is")
	}
	if terms.Shadow {
		warn(pointer+"/shadow", "nothing is refused here: every request reaches the upstream, which must check the caller's own credentials")
	}
	if terms.Unlimited {
		warn(pointer+"/unlimited", "a mandate without a total can move any amount here")
	}
}

func isLoopback(address string) bool {
	return loopback.OrHTTPS(&url.URL{Scheme: "http", Host: address})
}
