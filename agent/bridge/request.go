package bridge

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/wallet/api"
)

const (
	requestTool = "request_mandate"
	// maxRequests keeps a model from burying the person in links.
	maxRequests = 3
)

const requestSchema = `{"type":"object","additionalProperties":false,"required":["purpose","actions"],"properties":{` +
	`"purpose":{"type":"string","description":"Why, in one sentence that the person will read in their wallet."},` +
	`"actions":{"type":"array","minItems":1,"items":{"type":"string"},"description":"Only the actions that the task needs."},` +
	`"payees":{"type":"array","minItems":1,"items":{"type":"string"},"description":"Who may be paid, as host names such as shop.example. If left out, anyone may be."},` +
	`"per_payment":{"type":"number","description":"The most for one payment, such as 42.50."},` +
	`"total":{"type":"number","description":"The most for all payments together. Needed to move money."},` +
	`"currency":{"type":"string","description":"The ISO 4217 code of the amounts. The default is EUR."},` +
	`"days":{"type":"integer","minimum":1,"maximum":90,"description":"How long the mandate lasts. The default is 7."}}}`

func (b *Bridge) requestEntry() []byte {
	description := "Asks the person to approve a mandate in their EUDI wallet, and returns a link to show them. " +
		"Tools that need a mandate appear once they have approved. A new mandate replaces the present one. Ask for no more than the task needs."
	var actions []string
	for _, t := range b.catalog.needingMandate() {
		if t.guarded != nil && len(actions) < maxLines {
			actions = append(actions, t.guarded.Action+" (tool "+t.name+")")
		}
	}
	if len(actions) > 0 {
		description += " This service's actions: " + strings.Join(actions, ", ") + "."
	}
	return fmt.Appendf(nil, `{"name":%q,"title":"Request a mandate","description":%s,"inputSchema":%s}`, requestTool, mcpwire.Quote(description), requestSchema)
}

type requestArguments struct {
	Purpose    string         `json:"purpose"`
	Actions    []string       `json:"actions"`
	Payees     []string       `json:"payees"`
	PerPayment jsontext.Value `json:"per_payment"`
	Total      jsontext.Value `json:"total"`
	Currency   string         `json:"currency"`
	Days       *int32         `json:"days"`
}

// readRequest refuses unknown arguments, since a misspelt limit would be no limit.
func readRequest(arguments []byte) (r agent.Request, err error) {
	var in requestArguments
	if err := json.Unmarshal(arguments, &in, json.RejectUnknownMembers(true)); err != nil {
		at := "the arguments do"
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
			at = fmt.Sprintf("the argument %.64q does", string(semantic.JSONPointer[1:]))
		}
		return r, fmt.Errorf("%s not fit the tool's schema, which has purpose, actions, payees, per_payment, total, currency and days", at)
	}
	if r = (agent.Request{Purpose: strings.TrimSpace(in.Purpose), Actions: in.Actions, Counterparties: in.Payees}); r.Purpose == "" {
		return r, errors.New("purpose is missing")
	}
	for i, payee := range in.Payees {
		r.Counterparties[i] = strings.ToLower(strings.TrimSpace(payee))
	}
	if in.Days != nil {
		if r.TTLSeconds = int64(*in.Days) * 24 * 3600; r.TTLSeconds <= 0 {
			return r, errors.New("days must be from 1 to 90")
		}
	}
	limits := &mandate.Limits{Currency: cmp.Or(strings.ToUpper(strings.TrimSpace(in.Currency)), "EUR")}
	if limits.PerOperation, err = readLimit("per_payment", in.PerPayment, limits.Currency); err != nil {
		return r, err
	}
	if limits.Total, err = readLimit("total", in.Total, limits.Currency); limits.Total != nil || limits.PerOperation != nil {
		r.Limits = limits
	}
	return r, err
}

func readLimit(name string, value jsontext.Value, currency string) (*int64, error) {
	if len(value) == 0 || value.Kind() == 'n' {
		return nil, nil
	}
	decimals, known := mandate.Decimals(currency)
	if !known {
		return nil, fmt.Errorf("currency must be an ISO 4217 code such as EUR, not %.16q", currency)
	}
	limit, err := mandate.ParseDecimal(strings.Trim(string(value), `"`), decimals)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return &limit, nil
}

// checkRequest spares the person an approval that would be of no use.
func (b *Bridge) checkRequest(r agent.Request) error {
	drafted, err := r.Mandate(time.Now())
	if err != nil {
		return err
	}
	m, err := drafted.Check(0)
	if err != nil {
		return err
	}
	_, hasTotal := m.Total()
	var actions []string
	for _, t := range b.catalog.needingMandate() {
		if t.guarded == nil {
			continue
		}
		if m.CoversAction(t.guarded.Action) && !t.guarded.Amount.None && !hasTotal {
			return fmt.Errorf("total is needed, since %s moves money", t.guarded.Action)
		}
		actions = append(actions, t.guarded.Action)
	}
	if slices.Sort(actions); len(actions) > 0 && !slices.ContainsFunc(actions, m.CoversAction) {
		return fmt.Errorf("no tool of this service has any of these actions; its own are %.2000s", strings.Join(slices.Compact(actions), ", "))
	}
	return nil
}

func (b *Bridge) requestMandate(ctx context.Context, r *request) (string, error) {
	wanted, err := readRequest(r.Params.Get("arguments"))
	if err == nil {
		wanted, err = wanted.For(b.holder.key.Public())
	}
	if err == nil {
		// Without the list, the request is merely checked less.
		_ = b.list(ctx, r)
		err = b.checkRequest(wanted)
	}
	var pending *api.Ticket
	if err == nil {
		pending, err = b.ask(ctx, wanted)
	}
	if err != nil {
		return "", fmt.Errorf("no mandate was requested: %w", err)
	}
	return fmt.Sprintf("Show the person these links, unchanged, and do not open them yourself.\nPage with the terms and a QR code: %s\nLink that opens a wallet on this device: %s\n"+
		"They can answer until %s. Approving moves no money. When they say that they have answered, call %s.",
		pending.Page, pending.Link, time.Unix(pending.Expires, 0).UTC().Format(time.RFC3339), statusTool), nil
}
