package mcpwire

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const (
	HeaderSession   = "Mcp-Session-Id"
	HeaderVersion   = "Mcp-Protocol-Version"
	HeaderMethod    = "Mcp-Method"
	HeaderName      = "Mcp-Name"
	HeaderLastEvent = "Last-Event-Id"
	HeaderParam     = "Mcp-Param-"
)

// transportHeaders go to the server as they came. The session's does not.
var transportHeaders = []string{HeaderVersion, HeaderMethod, HeaderName, HeaderLastEvent}

// AnswerHeaders come back from the server as they came.
var AnswerHeaders = []string{HeaderVersion, "Allow", "Cache-Control", "Retry-After", "Www-Authenticate"}

func Hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func IsLoopback(host string) bool {
	host = Hostname(host)
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// CheckMirrors refuses headers that differ from the body in any revision, since
// something behind the guard may go by them.
func CheckMirrors(header http.Header, m *Message) *Fault {
	version, inBody := header.Get(HeaderVersion), m.Meta.Text(MetaVersion)
	if inBody != "" && inBody != version {
		return mismatch(HeaderVersion, inBody)
	}
	required := version >= StatelessRevision && m.IsRequest()
	if !mirrors(header[HeaderMethod], m.Method, required, false) {
		return mismatch(HeaderMethod, m.Method)
	}
	if name, ok := m.mirroredName(); ok && !mirrors(header[HeaderName], name, required, true) {
		return mismatch(HeaderName, name)
	}
	return nil
}

func (m *Message) mirroredName() (name string, ok bool) {
	switch m.Method {
	case MethodCall, "prompts/get":
		return m.Params.Text("name"), true
	case "resources/read":
		return m.Params.Text("uri"), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return m.Params.Text("taskId"), true
	}
	return "", false
}

// Mirror sets the headers that repeat parts of m, if its revision has them.
func Mirror(header http.Header, m *Message) {
	if !m.IsStateless() {
		return
	}
	header.Set(HeaderVersion, m.Meta.Text(MetaVersion))
	header.Set(HeaderMethod, m.Method)
	if name, ok := m.mirroredName(); ok {
		header.Set(HeaderName, HeaderValue(name))
	}
}

// HeaderValue encodes text that a header could not carry as it is.
func HeaderValue(text string) string {
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, "=?base64?") && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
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

func mismatch(header, want string) *Fault {
	return NewFault(http.StatusBadRequest, codeHeaderMismatch, "the header %s must say once what the body says, %.128q", header, want)
}

// PassHeaders returns those of a client's headers that the server gets.
func PassHeaders(from http.Header, listed []string) http.Header {
	header := make(http.Header, 8)
	for name, values := range from {
		if slices.Contains(listed, name) || slices.Contains(transportHeaders, name) || strings.HasPrefix(name, HeaderParam) {
			header[name] = values
		}
	}
	return header
}
