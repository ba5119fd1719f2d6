package mcp

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	headerSession   = "Mcp-Session-Id"
	headerVersion   = "Mcp-Protocol-Version"
	headerMethod    = "Mcp-Method"
	headerName      = "Mcp-Name"
	headerLastEvent = "Last-Event-Id"
	headerParam     = "Mcp-Param-"
)

// transportHeaders go to the server as they came. The session's does not.
var transportHeaders = []string{headerVersion, headerMethod, headerName, headerLastEvent}

// answerHeaders come back from the server as they came.
var answerHeaders = []string{headerVersion, "Allow", "Cache-Control", "Retry-After", "Www-Authenticate"}

// revisions are those in which we know everything that a tool call can lead to.
var revisions = []string{statelessRevision, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// A site says where requests may come from, against DNS rebinding.
type site struct{ origins, hosts []string }

func newSite(server Server) (s site, err error) {
	for i, origin := range server.Origins {
		origin = strings.ToLower(strings.TrimSuffix(strings.TrimSpace(origin), "/"))
		if parsed, err := url.Parse(origin); err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host || strings.Contains(origin, "*") {
			return s, setting("/origins/"+strconv.Itoa(i), "must be a scheme and a host, such as https://app.example")
		}
		s.origins = append(s.origins, origin)
	}
	for i, host := range server.Hosts {
		if host = strings.TrimSpace(host); host == "" || strings.ContainsAny(host, "/*") {
			return s, setting("/hosts/"+strconv.Itoa(i), "must be a host name, such as mcp.bank.example")
		}
		s.hosts = append(s.hosts, hostname(host))
	}
	return s, nil
}

// check takes any Host unless some are listed, since a load balancer on the same
// machine sends the public name. A browser gives itself away by its Origin.
func (s site) check(r *http.Request) *fault {
	if len(s.hosts) > 0 && !slices.Contains(s.hosts, hostname(r.Host)) {
		return newFault(http.StatusForbidden, CodeRefused, "this server does not answer as %.100q", r.Host)
	}
	for _, origin := range r.Header["Origin"] {
		origin = strings.ToLower(origin)
		_, host, _ := strings.Cut(origin, "://")
		if local := isLoopback(host) && isLoopback(r.Host); !local && !slices.Contains(s.origins, origin) {
			return newFault(http.StatusForbidden, CodeRefused, "pages from %.100q may not call this server", origin)
		}
	}
	return nil
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLoopback(host string) bool {
	host = hostname(host)
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// checkMirrors refuses headers that differ from the body in any revision, since
// something behind the guard may go by them.
func checkMirrors(header http.Header, m *message) *fault {
	version, inBody := header.Get(headerVersion), m.meta.text(metaVersion)
	if inBody != "" && inBody != version {
		return mismatch(headerVersion, inBody)
	}
	required := version >= statelessRevision && m.isRequest()
	if !mirrors(header[headerMethod], m.method, required, false) {
		return mismatch(headerMethod, m.method)
	}
	var name string
	switch m.method {
	case methodCall, "prompts/get":
		name = m.params.text("name")
	case "resources/read":
		name = m.params.text("uri")
	default:
		return nil
	}
	if !mirrors(header[headerName], name, required, true) {
		return mismatch(headerName, name)
	}
	return nil
}

func mirrors(values []string, want string, required, mayBeEncoded bool) bool {
	if len(values) != 1 {
		return len(values) == 0 && !required
	}
	encoded, hasPrefix := strings.CutPrefix(values[0], "=?base64?")
	encoded, hasSuffix := strings.CutSuffix(encoded, "?=")
	if !mayBeEncoded || !hasPrefix || !hasSuffix {
		return values[0] == want
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && string(decoded) == want
}

func mismatch(header, want string) *fault {
	return newFault(http.StatusBadRequest, codeHeaderMismatch, "the header %s must say once what the body says, %.128q", header, want)
}

// checkRevision keeps guarded calls out of revisions newer than the guard.
func checkRevision(header http.Header) *fault {
	version := header.Get(headerVersion)
	if version == "" || slices.Contains(revisions, version) {
		return nil
	}
	f := newFault(http.StatusBadRequest, codeUnknownRevision, "tools are not guarded in revision %.32q", version)
	f.Data, _ = json.Marshal(struct {
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{revisions[:3], version}, lenient...)
	return f
}

// passHeaders returns those of a client's headers that the server gets.
func passHeaders(from http.Header, listed []string) http.Header {
	header := make(http.Header, 8)
	for name, values := range from {
		if slices.Contains(listed, name) || slices.Contains(transportHeaders, name) || strings.HasPrefix(name, headerParam) {
			header[name] = values
		}
	}
	return header
}
