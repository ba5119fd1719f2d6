package mcp

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// A Gate applies one server's rules to its messages, whatever carries them.
type Gate struct {
	guard *gateway.Guard
	tools map[string]*tool
	// others is nil unless "*" is listed.
	others *tool
	// lookalikes has the folded name of each guarded tool.
	lookalikes    map[string]string
	publicMethods []string
}

// NewGate checks rules. name goes before each tool's in the audit log, and
// timeout, by default 30 seconds, is how long a call may run. A fault is a
// [*binding.SettingError].
func NewGate(guard *gateway.Guard, rules Rules, name string, timeout time.Duration) (*Gate, error) {
	return newGate(guard, rules, gateway.Target{Name: name, Timeout: timeout}, actions{})
}

func newGate(guard *gateway.Guard, rules Rules, target gateway.Target, taken actions) (*Gate, error) {
	g := &Gate{guard: guard, tools: map[string]*tool{}, lookalikes: map[string]string{}}
	if len(rules.Tools) == 0 && len(rules.PublicMethods) == 0 {
		return nil, setting("/tools", `list at least one tool; "procura init --mcp URL" drafts a server's`)
	}
	names := slices.Sorted(maps.Keys(rules.Tools))
	for _, name := range names {
		t, err := newTool(guard, name, rules, target)
		if err == nil {
			err = taken.claim(t)
		}
		switch {
		case err != nil:
			return nil, within("/tools", name, err)
		case name == anyTool:
			g.others = t
			continue
		case t.operation != nil:
			g.lookalikes[foldName(name)] = name
		}
		g.tools[name] = t
	}
	for _, name := range names {
		if guarded, ok := g.lookalikes[foldName(name)]; ok && guarded != name {
			return nil, within("/tools", name, setting("", "a server could take this name for "+strconv.Quote(guarded)+"; list only one of them"))
		}
	}
	for i, method := range rules.PublicMethods {
		method = strings.TrimSpace(method)
		family, _, _ := strings.Cut(method, "/")
		if family == "" || foldName(family) == "tools" || strings.Contains(strings.TrimSuffix(method, "/*"), "*") {
			return nil, setting("/public_methods/"+strconv.Itoa(i), "name a method such as prompts/get, or a family such as resources/*; tools are opened under tools")
		}
		g.publicMethods = append(g.publicMethods, method)
	}
	return g, nil
}

// find returns nil for a tool that is not offered.
func (g *Gate) find(name string) *tool {
	if t := g.tools[name]; t != nil || g.others == nil {
		return t
	}
	if _, ok := g.lookalikes[foldName(name)]; ok {
		return nil
	}
	return g.others
}

// isPublic opens tasks/list only by name. A server that cannot tell our callers
// apart would list everyone's tasks.
func (g *Gate) isPublic(method string) bool {
	return slices.ContainsFunc(g.publicMethods, func(listed string) bool {
		family, wild := strings.CutSuffix(listed, "*")
		return method == listed || wild && strings.HasPrefix(method, family) && foldName(method) != "tasks/list"
	})
}

// These carry no data of the server's, or are filtered.
var (
	openRequests      = []string{mcpwire.MethodInitialize, mcpwire.MethodDiscover, mcpwire.MethodList, "ping", "logging/setLevel"}
	openNotifications = []string{"notifications/initialized", mcpwire.MethodCancelled, mcpwire.MethodProgress, "notifications/roots/list_changed"}
)

// isHousekeeping reports whether a message only keeps the conversation going. A
// response has no method.
func isHousekeeping(method string) bool {
	return method == "" || method == mcpwire.MethodListen || slices.Contains(openRequests, method) || slices.Contains(openNotifications, method)
}

// check refuses what the rules do not list, and removes from the message what
// they do not allow. It returns the tool if the message calls one.
func (g *Gate) check(m *mcpwire.Message) (*tool, *mcpwire.Fault) {
	switch {
	case m.Method == "":
		return nil, nil
	case m.ID == nil && !strings.HasPrefix(m.Method, "notifications/"):
		return nil, mcpwire.Invalid("%.100q needs an id", m.Method)
	case m.Method == mcpwire.MethodCall:
		return g.checkCall(m)
	case m.ID == nil && slices.Contains(openNotifications, m.Method), slices.Contains(openRequests, m.Method), g.isPublic(m.Method):
		return nil, nil
	case m.Method == mcpwire.MethodListen:
		if wanted := m.Params.Child("notifications"); wanted.Has("toolsListChanged") && !wanted.Has("resourceSubscriptions") {
			wanted.RemoveIf(func(name []byte) bool { return string(name) != "toolsListChanged" })
			return nil, nil
		}
	}
	return nil, mcpwire.RefuseRequest(m, mcpwire.CodeNoMethod, "the method %.100q is not offered here", m.Method)
}

func (g *Gate) checkCall(m *mcpwire.Message) (*tool, *mcpwire.Fault) {
	name := m.Params.Text("name")
	t := g.find(name)
	if t == nil || name == "" {
		return nil, mcpwire.RefuseRequest(m, mcpwire.CodeInvalidParams, "the tool %.128q is not offered here", name)
	}
	capabilities := m.Meta.Child(mcpwire.MetaCapabilities)
	if !g.allowsTasks(t) {
		m.Params.Remove("task")
		capabilities.Remove("tasks")
		capabilities.Child("extensions").Remove(mcpwire.ExtensionTasks)
	}
	if t.sealed {
		capabilities.Remove("elicitation")
		capabilities.Remove("sampling")
		capabilities.Remove("roots")
	}
	return t, nil
}

// allowsTasks keeps guarded tools from running as tasks. A task's result is
// fetched without a mandate, and may come long after the call must be settled.
func (g *Gate) allowsTasks(t *tool) bool { return t.operation == nil && g.offersTasks() }

func (g *Gate) offersTasks() bool { return g.isPublic("tasks/get") }

// count adds a message that was turned away to the audit log's tally.
func (g *Gate) count(f *mcpwire.Fault) {
	code := mandate.MalformedBody
	if f.Code == mcpwire.CodeNoMethod || f.Code == mcpwire.CodeInvalidParams {
		code = mandate.NoRoute
	}
	_ = g.guard.Refused("", code.Refuse("%s", f.Message))
}

// Serve answers one JSON-RPC request inside a server's own process. run gets
// what the server may see of it, and returns the server's response. It is not
// called for a refused request. authenticated is as in [gateway.Attempt].
//
// In a guarded call, run's context has the [gateway.Call], and ends with the
// call's timeout and not with ctx. If run panics, the outcome is unknown.
func (g *Gate) Serve(ctx context.Context, request []byte, authenticated bool, run func(context.Context, []byte) []byte) []byte {
	m, f := mcpwire.ReadClientMessage(request)
	var t *tool
	if f == nil {
		t, f = g.check(m)
	}
	if f != nil {
		g.count(f)
		return f.Response(m.ID)
	}
	c, denial, _ := t.admit(ctx, m, authenticated)
	if denial != nil {
		return denial
	}
	if c != nil {
		if c.verified.TimeLeft() <= 0 {
			return c.fail(ledger.NotExecuted, "never sent").Response(m.ID)
		}
		defer c.fail(ledger.OutcomeUnknown, "handler panicked")
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(gateway.WithCall(context.WithoutCancel(ctx), c.verified), c.verified.TimeLeft())
		defer cancel()
		ctx = context.WithValue(ctx, sealedKey{}, t.sealed)
	}
	answer := mcpwire.ReadServerMessage(run(ctx, m.Bytes()))
	if answer == nil {
		return c.fail(ledger.OutcomeUnknown, "unreadable answer").Response(m.ID)
	}
	return g.finish(m.Method, c, answer, 0)
}

type sealedKey struct{}

// Sealed reports whether ctx is that of a call, run by [Gate.Serve], during which
// the server must not ask the client for input.
func Sealed(ctx context.Context) bool {
	sealed, _ := ctx.Value(sealedKey{}).(bool)
	return sealed
}

// finish settles c, unless it is nil, and returns what the client may see of the
// response to a request. method is empty if the request went by another gateway.
func (g *Gate) finish(method string, c *call, answer *mcpwire.Message, status int) []byte {
	result := answer.Child("result")
	switch {
	case c != nil:
		if f := c.conclude(answer, status); f != nil {
			return f.Response(answer.ID)
		}
		return answer.Bytes()
	case method == mcpwire.MethodList, method == "" && result.Has("tools") && !result.Has("content"):
		g.filterTools(result)
	case method == mcpwire.MethodInitialize, method == mcpwire.MethodDiscover:
		g.filterCapabilities(result.Child("capabilities"))
	case method == "":
		keepInDoubt(answer, status)
	}
	mcpwire.StripMeta(result)
	return answer.Bytes()
}
