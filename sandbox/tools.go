package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

type mandateArguments struct {
	Payees   []string `json:"payees" jsonschema:"1 to 20 hosts that may be paid"`
	Each     float64  `json:"per_payment_eur" jsonschema:"the most for one payment, in euros"`
	Total    float64  `json:"total_eur" jsonschema:"the most for all payments together, in euros"`
	Days     *int     `json:"days,omitempty" jsonschema:"how long the mandate lasts, from 1 to 90; 30 by default"`
	Purpose  string   `json:"purpose,omitempty" jsonschema:"one line that the user sees in the wallet"`
	Actions  []string `json:"actions,omitempty" jsonschema:"of payments.transfer, account.read and card.block; the first two by default"`
	EMandate bool     `json:"emandate,omitempty" jsonschema:"sign it as a TS12 e-mandate, with the bank's SCA attestation"`
}

type statusArguments struct {
	holding
	Code string `json:"demo_code,omitempty" jsonschema:"a six-character code, to look at its mandate; it gives no right to use it"`
}

type transferArguments struct {
	holding
	Payee     string `json:"payee" jsonschema:"the payee's host"`
	Cents     int64  `json:"amount_cents" jsonschema:"euro cents: 8430 is 84.30 EUR"`
	Reference string `json:"reference,omitempty" jsonschema:"at most 140 characters"`
}

type payeesArguments struct {
	holding
	Category string `json:"category,omitempty" jsonschema:"energy, water, telecom, travel or other"`
}

type billArguments struct {
	holding
	ID string `json:"id" jsonschema:"an id from list_bills"`
}

type cardArguments struct {
	holding
	Reason string `json:"reason,omitempty"`
}

var billID = regexp.MustCompile(`^[A-Za-z0-9-]{1,20}$`)

func (s *Sandbox) addTools(server *mcp.Server) {
	acts := func(name, description string) *mcp.Tool { return &mcp.Tool{Name: name, Description: description} }
	reads := func(name, description string) *mcp.Tool {
		return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	}
	tool(s, server, acts("request_mandate", "Ask the user for a mandate to use their bank account. Their bills come from "+
		bank.Lumen+", "+bank.AcquaViva+" and "+bank.TeleNord+". Each request starts afresh, with a new account."), s.requestMandate)
	tool(s, server, reads("mandate_status", "Say whether the mandate is approved, what it allows and what is left."), s.mandateStatus)
	agentTool(s, server, reads("explain_last_decision", "Say which checks the last call to the bank passed, and which stopped it."), explainLastDecision)
	agentTool(s, server, acts("revoke_mandate", "Give up the mandate, for good."), func(ctx context.Context, g *guest, _ holding) (*mcp.CallToolResult, error) {
		return textResult("The mandate is revoked."), revokeAtOnce(ctx, g, g.visit.Surrender)
	})

	agentTool(s, server, reads("get_balance", "Read the account's balance."), func(ctx context.Context, g *guest, _ holding) (*mcp.CallToolResult, error) {
		return callResult(g.visit.Do(ctx, world.Reading("")))
	})
	agentTool(s, server, reads("list_payees", "List the payees that the bank knows."), func(ctx context.Context, g *guest, in payeesArguments) (*mcp.CallToolResult, error) {
		path := "/payees"
		if in.Category != "" {
			path += "?category=" + url.QueryEscape(in.Category)
		}
		return callResult(g.visit.Do(ctx, world.Reading(path)))
	})
	agentTool(s, server, reads("list_bills", "List the user's bills."), func(ctx context.Context, g *guest, _ holding) (*mcp.CallToolResult, error) {
		return callResult(g.visit.Do(ctx, world.Reading("/bills")))
	})
	agentTool(s, server, reads("read_bill", "Read one bill in full."), func(ctx context.Context, g *guest, in billArguments) (*mcp.CallToolResult, error) {
		if !billID.MatchString(in.ID) {
			return nil, httpapi.Invalid("The id must be one that list_bills gives, such as %s.", bank.PoisonedBill)
		}
		return callResult(g.visit.Do(ctx, world.Reading("/bills/"+in.ID)))
	})
	agentTool(s, server, acts("transfer", "Pay from the user's account."), func(ctx context.Context, g *guest, in transferArguments) (*mcp.CallToolResult, error) {
		payment, err := newPayment(in.Payee, in.Cents, in.Reference)
		if err != nil {
			return nil, err
		}
		return callResult(g.visit.Pay(ctx, payment))
	})
	agentTool(s, server, acts("block_card", "Block the user's card. It needs the action card.block."), func(ctx context.Context, g *guest, _ cardArguments) (*mcp.CallToolResult, error) {
		return callResult(g.visit.Do(ctx, world.Blocking()))
	})
}

func textResult(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

type invitation struct {
	Code       string `json:"code"`
	WalletLink string `json:"wallet_link"`
	WatchLink  string `json:"watch_link"`
	Secret     string `json:"agent_secret"`
}

func (s *Sandbox) requestMandate(ctx context.Context, in mandateArguments) (*mcp.CallToolResult, error) {
	request, err := wish{
		EMandate: in.EMandate,
		Purpose:  in.Purpose, Payees: in.Payees, Actions: in.Actions, Days: strconv.Itoa(*cmp.Or(in.Days, new(30))),
		Each: strconv.FormatFloat(in.Each, 'f', -1, 64), Total: strconv.FormatFloat(in.Total, 'f', -1, 64),
	}.request()
	if err != nil {
		return nil, err
	}
	from := callerOf(ctx)
	if !s.rations.take(from.address, starts) {
		return nil, errManyStarts
	}
	g, err := s.guests.welcome(ctx, request)
	if err != nil {
		return nil, err
	}
	s.guests.bind(g, connected, from.session)
	out := invitation{g.code, from.origin + "/wallet/" + s.guests.newSecret(g, consenting), from.origin + "/demo/" + g.code, s.guests.newSecret(g, assisting)}
	result := textResult(`Give the user these two links, and call mandate_status once they have answered.
To approve or decline, within ten minutes: %s
To watch, with the code %s: %s
Pass this to the other tools, and show it to nobody: agent_secret %s`, out.WalletLink, out.Code, out.WatchLink, out.Secret)
	result.StructuredContent = out
	return result, nil
}

var stateInWords = map[world.State]string{
	world.Pending:    "The request is pending: the user has not answered in the wallet yet.",
	world.Declined:   "The user declined. There is no mandate.",
	world.Unanswered: "The request expired without an answer. Ask again with request_mandate.",
	world.Active:     "The mandate is approved and active.",
	world.Revoked:    "The mandate is revoked.",
	world.Expired:    "The mandate has expired.",
}

func (s *Sandbox) mandateStatus(ctx context.Context, in statusArguments) (*mcp.CallToolResult, error) {
	if in.Code != "" && in.Secret == "" {
		watched, err := s.byCode(callerOf(ctx).address, in.Code)
		if err != nil {
			return nil, err
		}
		return textResult("%s\nA code only watches. On a new connection, the other tools need agent_secret.", watched.status()), nil
	}
	g, err := s.held(ctx, in.Secret)
	if err != nil {
		return nil, err
	}
	return textResult("%s", g.status()), nil
}

func (s show) status() string {
	view, _ := s.record.View()
	lines := []string{stateInWords[view.State]}
	for _, term := range view.Terms {
		lines = append(lines, term.Label+": "+term.Text)
	}
	if view.State == world.Active && len(view.Budgets) > 0 {
		lines = append(lines, "Left: "+world.Euros(view.Budgets[0].Left()).String())
	}
	return strings.Join(lines, "\n")
}

type decision struct {
	Decision world.Verdict `json:"decision"`
	Code     mandate.Code  `json:"code"`
	Reason   string        `json:"reason"`
}

func callResult(call *world.Call, err error) (*mcp.CallToolResult, error) {
	if err != nil {
		return nil, err
	}
	if call.Verdict == world.Denied {
		result := textResult("Refused, %s: %s", call.Code, call.Reason)
		result.IsError, result.StructuredContent = true, decision{call.Verdict, call.Code, call.Reason}
		return result, nil
	}
	result := textResult("%s", strings.TrimSpace(call.Reason+"\n"+call.Answer))
	result.IsError = call.Verdict == world.Rejected || call.Verdict == world.InDoubt
	return result, nil
}

func explainLastDecision(_ context.Context, g *guest, _ holding) (*mcp.CallToolResult, error) {
	call := g.board().LastCall()
	if call == nil {
		return textResult("No call has gone to the bank yet."), nil
	}
	lines := []string{strings.TrimSpace(fmt.Sprintf("%s: %s %s", call.Title, call.Verdict, call.Code)), call.Reason}
	for _, check := range call.Checks {
		lines = append(lines, fmt.Sprintf("%s: %s", check.Name, check.Result))
	}
	return textResult("%s", strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")), nil
}
