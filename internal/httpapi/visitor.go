package httpapi

import (
	"net/http"
	"net/netip"
)

// Subscriber returns all the addresses that one visitor has: in IPv6, a whole /64.
func Subscriber(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

// ShieldPage keeps a page whose address is a secret out of caches and frames, and
// lets it load only its own server's files.
func ShieldPage(header http.Header) {
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "+
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
}
