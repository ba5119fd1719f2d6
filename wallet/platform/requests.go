package platform

import (
	"context"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

// maxTransactionData leaves room for a PID in a chain that fits its header.
const maxTransactionData = 32 << 10

// Request opens a request for a person to answer. If the fault is in request,
// the error is a [*mandate.Refusal].
func (p *Platform) Request(ctx context.Context, request agent.Request) (*api.Ticket, error) {
	m, err := request.Mandate(p.config.Now())
	if err != nil {
		return nil, err
	}
	// Tried before a status entry is spent on it.
	root, err := p.requester.Root(&m, request.EMandate)
	if err != nil {
		return nil, err
	}
	if len(root.TransactionData)+len(root.Mandate) > maxTransactionData {
		return nil, mandate.Malformed.Refuse("the mandate is longer than %d KiB, and its chain would not fit in a call; list less", maxTransactionData*3/4>>10)
	}
	entry, err := p.lists.Allocate(ctx)
	if err != nil {
		return nil, err
	}
	invited := newInvitation()
	m.ID, m.Status = invited.requestID().mandateID(), &mandate.Status{List: mandate.StatusEntry(entry)}

	if root, err = p.requester.Root(&m, request.EMandate); err != nil {
		return nil, err
	}
	session, err := p.requester.AskRoot(root, p.requestURI(invited)+"/response")
	if err != nil {
		return nil, err
	}
	value, err := sealed(invited.seal(), session)
	if err != nil {
		return nil, err
	}
	r := &record{Version: recordVersion, Mandate: m, ClientID: session.ClientID, State: api.Pending, Expires: session.Expires}
	if _, err := p.save(ctx, r, store.Tx{Writes: []store.Write{store.Put(r.key()+sessionKey, value, r.Expires)}}); err != nil {
		return nil, err
	}
	return &api.Ticket{
		ID: string(invited.requestID()), Link: p.link(p.config.WalletURL, r, invited),
		Page: p.config.PublicURL + "/requests/" + string(invited), Expires: r.Expires,
	}, nil
}

func (p *Platform) requestURI(invited invitation) string {
	return p.config.PublicURL + "/wallet/" + string(invited)
}

func (p *Platform) link(walletURL string, r *record, invited invitation) string {
	return wallet.Link(walletURL, r.ClientID, p.requestURI(invited))
}

// Result returns the request with a ticket's ID as it stands. An approved chain
// is erased a day after its mandate ends.
func (p *Platform) Result(ctx context.Context, id string) (*api.Result, error) {
	r, chain, err := p.loadWith(ctx, requestID(id).mandateID(), chainKey)
	if err != nil {
		return nil, err
	}
	result := &api.Result{State: r.stateAt(p.config.Now()), Mandate: r.Mandate, Reason: r.Reason}
	if chain == nil {
		return result, nil
	}
	if result.Chain, err = unsealed[mandate.Chain](requestID(id).seal(), chain); err != nil {
		return nil, err
	}
	if r.Audited {
		return result, nil
	}
	// A crash can come between storing an approval and auditing it. No chain
	// leaves without its record.
	if err := p.auditApproval(r); err != nil {
		return nil, err
	}
	saved, err := p.save(ctx, r, store.Tx{})
	switch {
	case err != nil:
		return nil, err
	case !saved:
		return p.Result(ctx, id)
	}
	return result, nil
}
