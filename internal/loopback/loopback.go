// Package loopback says where plain http is safe enough.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// OrHTTPS reports whether what is sent to u is encrypted or stays on this machine.
func OrHTTPS(u *url.URL) bool {
	if u.Scheme == "https" {
		return u.Hostname() != ""
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost"))
}
