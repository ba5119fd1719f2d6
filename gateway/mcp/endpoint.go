package mcp

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate/binding"
)

// An endpoint is one server's path on the proxy.
type endpoint struct {
	gate      *Gate
	transport transport
	site      site
	flights   *flights
	// headers are passed with each message, and ownerHeaders with those that the
	// server must be able to tell the caller of.
	headers, ownerHeaders []string
	checksOwners          bool
	withCredentials       bool

	*tenure
	logger  *slog.Logger
	trouble *rate.Limiter
}

func loggerOf(guard *gateway.Guard) *slog.Logger { return cmp.Or(guard.Logger, slog.Default()) }

func newEndpoint(guard *gateway.Guard, server Server, transport transport, taken actions, tenure *tenure) (e *endpoint, err error) {
	e = &endpoint{
		transport: transport, flights: newFlights(), tenure: tenure, withCredentials: server.WithCredentials,
		logger: loggerOf(guard).With("mcp", server.Path), trouble: rate.NewLimiter(1, 10),
	}
	target := gateway.Target{Name: "MCP " + server.Path, Timeout: transport.timeout()}
	if r, ok := transport.(remote); ok {
		target.Link = r.link
	}
	if e.gate, err = newGate(guard, server.Rules, target, taken); err != nil {
		return nil, err
	}
	if e.site, err = newSite(server); err != nil {
		return nil, err
	}
	_, isCommand := transport.(*stdio)
	for name, t := range e.gate.tools {
		if t.terms.Owner.Upstream && isCommand {
			return nil, within("/tools", name, setting("/owner", "a server on stdio gets no headers, so it cannot tell whose account it is: use check: enrolment, or none"))
		}
		e.checksOwners = e.checksOwners || t.terms.Owner.Upstream && !target.Link.Asserts()
	}
	if isCommand && len(server.Headers) > 0 {
		return nil, setting("/headers", "a server on stdio gets no headers: remove them")
	}
	if e.headers, err = new(gateway.Terms{Public: true}).PassedHeaders(server.Headers); err != nil {
		return nil, err
	}
	// The session's id is the guard's to state.
	e.headers = slices.DeleteFunc(e.headers, func(name string) bool { return name == mcpwire.HeaderSession })
	e.ownerHeaders = append(slices.Clone(e.headers), "Authorization")
	return e, nil
}

func (e *endpoint) serve(w http.ResponseWriter, r *http.Request) {
	x := &exchange{endpoint: e, client: mcpwire.NewClient(w, e.transport.timeout()), request: r}
	if f := x.run(); f != nil {
		x.client.Answer(f.Status, f.Response(x.id))
	}
}

// run returns a fault if the client has not been answered.
func (x *exchange) run() *mcpwire.Fault {
	r := x.request
	if f := x.site.check(r); f != nil {
		return f
	}
	switch resumes := r.Header.Get(mcpwire.HeaderLastEvent) != ""; {
	case r.Method == http.MethodPost:
		return x.post()
	case r.Method != http.MethodGet && r.Method != http.MethodDelete, r.Header.Get(mcpwire.HeaderSession) == "" && !resumes:
		x.client.Header().Set("Allow", "POST")
		return mcpwire.NewFault(http.StatusMethodNotAllowed, CodeRefused,
			"POST messages here, as Streamable HTTP has it; GET and DELETE need a session, and the HTTP+SSE transport of 2024 is not supported")
	}
	if f := x.readSession(); f != nil {
		return f
	}
	if r.Method == http.MethodDelete {
		x.flights.endSession(x.session)
	} else {
		x.flight = x.flights.resume(x.session, r.Header.Get(mcpwire.HeaderLastEvent))
	}
	return x.forward(x.outgoing(r.Method, nil, nil))
}

func (x *exchange) readSession() *mcpwire.Fault {
	var ok bool
	if x.session, ok = x.credential().unbind(x.request.Header.Get(mcpwire.HeaderSession)); !ok || len(x.session) > maxSessionBytes {
		return mcpwire.NoSession()
	}
	return nil
}

func (x *exchange) post() *mcpwire.Fault {
	m, t, f := x.readPost()
	if f != nil {
		x.gate.count(f)
		return f
	}
	if f := x.readSession(); f != nil {
		return f
	}
	if x.unbindTasks(m); !m.IsRequest() {
		return x.notify(m)
	}
	if x.flight = x.flights.start(x.session, m); x.flight == nil {
		return mcpwire.Invalid("a request with this id is still under way on the session; give each its own")
	}
	defer x.release()
	m.ListedElsewhere = mcpwire.IsAlias(x.flight.sentID)
	c, denial, decision := t.admit(gateway.Traced(x.request), m, x.credential() != "")
	if decision != "" {
		x.client.Header()[binding.HeaderDecision] = []string{decision}
	}
	if denial != nil {
		x.flights.land(x.flight, true)
		x.client.Answer(http.StatusOK, denial)
		return nil
	}
	if c != nil {
		x.flights.carry(x.flight, c)
	}
	x.address(m)
	return x.forward(x.outgoing(http.MethodPost, m, t))
}

func (x *exchange) readPost() (m *mcpwire.Message, t *tool, f *mcpwire.Fault) {
	r := x.request
	body, f := mcpwire.ReadPost(r)
	if f != nil {
		return nil, nil, f
	}
	if m, f = mcpwire.ReadClientMessage(body); f != nil || m.Method != "" {
		x.id = m.ID
	}
	if f == nil {
		f = mcpwire.CheckMirrors(r.Header, m)
	}
	if f == nil {
		t, f = x.gate.check(m)
	}
	if f == nil && t != nil && t.operation != nil {
		f = checkRevision(r.Header)
	}
	return m, t, f
}

// address gives a request the id and the progress token that the server will see.
func (x *exchange) address(m *mcpwire.Message) {
	if _, isCommand := x.transport.(*stdio); isCommand && x.session == "" && m.Method != mcpwire.MethodInitialize {
		// All clients share one process.
		x.flight.sentID = mcpwire.NewAlias(m.ID)
		if token := m.Meta.Get("progressToken"); token != nil {
			m.Meta.Set("progressToken", mcpwire.NewAlias(token))
		}
	}
	if mcpwire.IsAlias(x.flight.sentID) {
		m.ID = x.flight.sentID
		m.Set("id", m.ID)
	}
}

// notify forwards a notification, or a response to the server's request.
func (x *exchange) notify(m *mcpwire.Message) *mcpwire.Fault {
	result := m.Find("result")
	isPong := result.Opened != nil && result.Opened.IsEmpty()
	if result.Value != nil && !isPong && x.flights.isSealed(x.session) {
		return mcpwire.NewFault(http.StatusConflict, CodeRefused, "no input is passed on while a tool that moves money is running")
	}
	if m.Method == mcpwire.MethodCancelled {
		if id := x.flights.sentID(x.session, m.Params.Get("requestId")); mcpwire.IsAlias(id) {
			m.Params.Set("requestId", id)
		}
	}
	return x.forward(x.outgoing(http.MethodPost, m, nil))
}

// pass returns the headers that the server gets. t is nil unless a tool is called.
func (e *endpoint) pass(header http.Header, t *tool) http.Header {
	if t == nil && e.checksOwners || t != nil && t.terms.Owner.Upstream {
		return mcpwire.PassHeaders(header, e.ownerHeaders)
	}
	return mcpwire.PassHeaders(header, e.headers)
}

func (x *exchange) outgoing(method string, m *mcpwire.Message, t *tool) outgoing {
	out := outgoing{session: x.session, message: m}
	out.Method, out.Header = method, x.pass(x.request.Header, t)
	out.Endless = method == http.MethodGet || m != nil && m.Method == mcpwire.MethodListen
	out.WithCredentials = x.withCredentials || m == nil || isHousekeeping(m.Method)
	if m != nil {
		if out.Body = m.Bytes(); strings.HasPrefix(m.Method, "tasks/") {
			mcpwire.Mirror(out.Header, m)
		}
	}
	if m != nil && m.Method == mcpwire.MethodInitialize {
		peer, _ := netip.ParseAddrPort(x.request.RemoteAddr)
		out.from = httpapi.Subscriber(peer.Addr())
	}
	if t != nil && t.operation != nil {
		out.Call = x.flight.call.verified
	}
	return out
}
