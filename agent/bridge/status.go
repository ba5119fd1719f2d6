package bridge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
)

const (
	statusTool = "mandate_status"
	// maxLines bounds each list in its answer.
	maxLines = 50
)

var statusEntry = []byte(`{"name":"` + statusTool + `","title":"Mandate status",` +
	`"description":"Tells what the person's mandate allows and until when, which tools it does not cover, and which payments have an unknown outcome.",` +
	`"inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true}}`)

// ownTool returns nil unless the bridge itself answers calls on this tool.
func (b *Bridge) ownTool(name string) func(context.Context, *request) (string, error) {
	switch {
	case name == statusTool:
		return b.status
	case name == requestTool && b.config.Platform != nil:
		return b.requestMandate
	}
	return nil
}

type report struct{ strings.Builder }

func (r *report) line(format string, args ...any) { fmt.Fprintf(r, format+"\n", args...) }

func (r *report) list(heading string, items []string) {
	if len(items) > maxLines {
		items = append(items[:maxLines], fmt.Sprintf("and %d more", len(items)-maxLines))
	}
	if len(items) > 0 {
		r.line("\n%s:\n- %s", heading, strings.Join(items, "\n- "))
	}
}

func (b *Bridge) status(ctx context.Context, r *request) (string, error) {
	var platformErr error
	if b.config.Platform != nil {
		platformErr = b.collect(ctx)
	}
	sum, err := b.state.summary()
	if err != nil {
		return "", err
	}
	out, a := new(report), b.holder.current()
	b.reportMandate(out, a, sum)
	for _, pending := range sum.Requests {
		out.line("\nA request is waiting for the person at %s", pending.Page)
	}
	if platformErr != nil {
		out.line("The platform could not be asked for the answer; try again shortly.")
	}
	if sum.LastAnswer != "" {
		out.line("\nThe last request for a mandate %s.", sum.LastAnswer)
	}
	if err := b.list(ctx, r); err != nil {
		out.line("\nThe service's tools could not be listed: %v", err)
	}
	b.reportTools(out, a)

	open, err := b.state.unresolved()
	var payments []string
	for _, p := range open {
		payments = append(payments, p.String())
	}
	out.list("Payments that are running or whose outcome is not known (repeat one only with the same arguments)", payments)
	if err != nil {
		out.line("\nSome payments cannot be read: %v", err)
	}
	return strings.TrimSpace(out.String()), nil
}

func (b *Bridge) reportMandate(out *report, a *agent.Agent, sum *summary) {
	if a == nil {
		out.line("There is no mandate yet.")
		if b.config.Platform != nil {
			out.line("Call %s to ask the person for one.", requestTool)
		}
		return
	}
	m := a.Mandate()
	if err := m.CheckWindow(time.Now()); err != nil {
		out.line("No mandate is in force: %s.", mandate.AsRefusal(err).Detail)
	} else {
		out.line("A mandate is in force for %s until %s, unless it has been revoked, which shows only when a call is refused.",
			b.config.Audience, time.Unix(m.Expires, 0).UTC().Format(time.RFC3339))
	}
	for _, term := range m.Terms() {
		out.line("%s: %s", term.Label, term.Text)
	}
	if total, ok := m.Total(); ok {
		paid := mandate.Amount{Value: sum.Paid[m.Hash], Currency: total.Currency}
		total.Value = max(total.Value-paid.Value, 0)
		out.line("Paid through this bridge: %s, which leaves %s. The service's own count decides: it includes other agents and unknown outcomes.", paid, total)
	}
}

func (b *Bridge) reportTools(out *report, a *agent.Agent) {
	var covered, withheld []string
	for _, t := range b.catalog.needingMandate() {
		name := t.name
		if t.guarded != nil {
			name += " (" + t.guarded.Action + ")"
		}
		if err := t.withheld(a); err != nil {
			withheld = append(withheld, name+": "+mandate.AsRefusal(err).Detail)
		} else {
			covered = append(covered, name)
		}
	}
	out.list("Tools that the mandate covers", covered)
	out.list("Tools that are not offered", withheld)
}
