package bridge

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/procura/procura/internal/mcpwire"
)

// Path is where [Bridge.ServeHTTP] answers.
const Path = "/mcp"

var passedHeaders = []string{"Accept", "Accept-Language", "Authorization", "Traceparent", "Tracestate", "User-Agent", mcpwire.HeaderSession}

// ServeHTTP speaks Streamable HTTP at [Path]. It asks for no credentials, so it
// answers only programs on this machine, and no web page.
func (b *Bridge) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	client := mcpwire.NewClient(w, time.Hour)
	r, f := readHTTP(in)
	var answer *reply
	switch {
	case f != nil:
		answer = refuse(r, f)
	case r.Message != nil:
		answer = b.exchange(in.Context(), r)
	case r.verb == http.MethodGet:
		answer = b.get(in.Context(), r)
	default:
		answer = b.relay(in.Context(), r, nil)
	}
	for _, name := range append(mcpwire.AnswerHeaders, mcpwire.HeaderSession) {
		if values := answer.header[name]; values != nil {
			w.Header()[name] = values
		}
	}
	if answer.streams {
		client.BeginStream()
		client.Flush()
		defer client.EndStream()
	}
	written := answer.streams
	for e := range answer.events {
		if written = true; in.Context().Err() != nil {
			break
		}
		if answer.streams {
			client.Event(e)
			client.Flush()
		} else {
			client.Answer(answer.status, e.Data)
			if http.NewResponseController(w).Flush() != nil {
				break
			}
		}
	}
	if !written {
		client.Answer(answer.status, nil)
	}
}

func readHTTP(in *http.Request) (*request, *mcpwire.Fault) {
	r := &request{verb: in.Method, header: mcpwire.PassHeaders(in.Header, passedHeaders)}
	if f := checkLocal(in); f != nil {
		return r, f
	}
	switch {
	case strings.TrimSuffix(in.URL.Path, "/") != Path:
		return r, mcpwire.NewFault(http.StatusNotFound, mcpwire.CodeRefused, "the bridge is at %s", Path)
	case in.Method == http.MethodGet, in.Method == http.MethodDelete:
		return r, nil
	case in.Method != http.MethodPost:
		return r, mcpwire.NewFault(http.StatusMethodNotAllowed, mcpwire.CodeRefused, "POST messages here, as Streamable HTTP has it")
	}
	body, f := mcpwire.ReadPost(in)
	if f != nil {
		return r, f
	}
	if r.Message, f = mcpwire.ReadClientMessage(body); f != nil {
		return r, f
	}
	return r, mcpwire.CheckMirrors(in.Header, r.Message)
}

// checkLocal stops other machines, and pages in a browser on this one, which can
// reach loopback by name or by DNS rebinding. The bridge serves no page itself.
func checkLocal(r *http.Request) *mcpwire.Fault {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().Unmap().IsLoopback() || !mcpwire.IsLoopback(r.Host) {
		return mcpwire.NewFault(http.StatusForbidden, mcpwire.CodeRefused, "the bridge answers only on this machine, as localhost or by a loopback address")
	}
	for _, origin := range r.Header["Origin"] {
		if !strings.EqualFold(origin, "http://"+r.Host) {
			return mcpwire.NewFault(http.StatusForbidden, mcpwire.CodeRefused, "pages from %.100q may not call the bridge", origin)
		}
	}
	return nil
}
