package world

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/bank"
)

// An Order is something that an agent means to ask of the bank.
type Order struct {
	// By signs in place of the visit's agent.
	By *agent.Agent
	// Account is named in place of the person's own.
	Account string
	// Path follows the account, and Body makes the request a POST.
	Path string
	Body []byte
	Call agent.Call
}

// Reading returns the order to read a path under the account.
func Reading(path string) Order { return Order{Path: path, Call: agent.Call{Action: Read}} }

// Blocking returns the order to block the person's card.
func Blocking() Order {
	return Order{Path: "/card/block", Body: []byte("{}"), Call: agent.Call{Action: BlockCard, Idem: agent.NewIdem()}}
}

// A Payment is an intention to pay.
type Payment struct {
	// Payee is a host, or a name in the bank's directory.
	Payee     string
	Cents     int64
	Reference string
	// IBAN is paid in place of the payee's own.
	IBAN string
}

// Order returns p as an order with a new idem.
func (p Payment) Order() Order {
	payee := bank.Payees.Find(p.Payee)
	// Only invalid UTF-8 can fail, and the guard then refuses what is left of the body.
	body, _ := json.Marshal(bank.Payment{IBAN: cmp.Or(p.IBAN, payee.IBAN), Cents: p.Cents, Reference: p.Reference})
	return Order{Path: "/payments", Body: body, Call: agent.Call{Action: Pay, Counterparty: payee.Host, Amount: new(Euros(p.Cents)), Idem: agent.NewIdem()}}
}

// A Signed is a request as it leaves an agent. Anyone on its way could change or
// repeat it.
type Signed struct {
	Method, Target string
	Header         http.Header
	Body           []byte
}

// Sign signs one attempt at an order.
func (v *Visit) Sign(order Order) (s Signed, err error) {
	if order.By == nil {
		if order.By, err = v.Agent(); err != nil {
			return s, err
		}
	}
	s = Signed{http.MethodGet, bank.Accounts + cmp.Or(order.Account, v.Account) + order.Path, http.Header{}, order.Body}
	if s.Body != nil {
		s.Method = http.MethodPost
		s.Header.Set("Content-Type", "application/json")
	}
	arguments, err := binding.ReadHTTP(s.Method, s.Target, s.Header, s.Body, binding.JSON)
	if err != nil {
		return s, err
	}
	invocation, err := order.By.Sign(Audience, order.Call, arguments.Hash())
	if err != nil {
		return s, err
	}
	chain, err := order.By.Chain().Header()
	s.Header.Set(binding.HeaderChain, chain)
	s.Header.Set(binding.HeaderInvocation, invocation)
	return s, err
}

// Do signs and sends an order. A refusal is a call like any other, not an error.
func (v *Visit) Do(ctx context.Context, order Order) (*Call, error) {
	signed, err := v.Sign(order)
	if err != nil {
		return nil, err
	}
	return v.Send(ctx, signed)
}

// Pay pays as a careful agent does: while a payment's outcome is in doubt, the
// same payment again is a retry under the same idem.
func (v *Visit) Pay(ctx context.Context, payment Payment) (*Call, error) {
	order := payment.Order()
	v.acting.Lock()
	order.Call.Idem = cmp.Or(v.inDoubt[payment], order.Call.Idem)
	v.acting.Unlock()
	call, err := v.Do(ctx, order)
	if err != nil {
		return nil, err
	}
	v.acting.Lock()
	defer v.acting.Unlock()
	switch {
	case call.Verdict == InDoubt:
		v.inDoubt[payment] = order.Call.Idem
	case call.Verdict != Denied, call.Code == mandate.AlreadyExecuted:
		delete(v.inDoubt, payment)
	}
	return call, nil
}

// PayIntoSilence pays while the bank takes the money and then fails to answer.
func (v *Visit) PayIntoSilence(ctx context.Context, payment Payment) (*Call, error) {
	v.world.Bank.Stall(v.Account, true)
	defer v.world.Bank.Stall(v.Account, false)
	return v.Pay(ctx, payment)
}

// Forge returns the agent with other limits written into its copy of the mandate.
func (v *Visit) Forge(limits *mandate.Limits) (*agent.Agent, error) {
	holder, err := v.Agent()
	if err != nil {
		return nil, err
	}
	chain, forged := holder.Chain(), holder.Root().Mandate
	forged.Limits = limits
	if chain.Root.TransactionData, err = forged.TransactionData(); err != nil {
		return nil, err
	}
	return agent.New(v.Key, chain)
}

// Neighbour returns an account that is not the person's.
func (v *Visit) Neighbour() string { return v.world.Neighbour }

func (s Signed) request(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, s.Method, s.Target, bytes.NewReader(s.Body))
	if err == nil {
		request.Header = s.Header
	}
	return request, err
}
