package mcp

import (
	"encoding/json/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/mcpwire"
)

// revisions are those in which we know everything that a tool call can lead to.
var revisions = []string{mcpwire.StatelessRevision, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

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
		s.hosts = append(s.hosts, mcpwire.Hostname(host))
	}
	return s, nil
}

// check takes any Host unless some are listed, since a load balancer on the same
// machine sends the public name. A browser gives itself away by its Origin.
func (s site) check(r *http.Request) *mcpwire.Fault {
	if len(s.hosts) > 0 && !slices.Contains(s.hosts, mcpwire.Hostname(r.Host)) {
		return mcpwire.NewFault(http.StatusForbidden, CodeRefused, "this server does not answer as %.100q", r.Host)
	}
	for _, origin := range r.Header["Origin"] {
		origin = strings.ToLower(origin)
		_, host, _ := strings.Cut(origin, "://")
		if local := mcpwire.IsLoopback(host) && mcpwire.IsLoopback(r.Host); !local && !slices.Contains(s.origins, origin) {
			return mcpwire.NewFault(http.StatusForbidden, CodeRefused, "pages from %.100q may not call this server", origin)
		}
	}
	return nil
}

// checkRevision keeps guarded calls out of revisions newer than the guard.
func checkRevision(header http.Header) *mcpwire.Fault {
	version := header.Get(mcpwire.HeaderVersion)
	if version == "" || slices.Contains(revisions, version) {
		return nil
	}
	f := mcpwire.NewFault(http.StatusBadRequest, mcpwire.CodeUnknownRevision, "tools are not guarded in revision %.32q", version)
	f.Data, _ = json.Marshal(struct {
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{revisions[:3], version}, mcpwire.Lenient...)
	return f
}
