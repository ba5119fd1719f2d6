package platform

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/store"
	"github.com/procura/procura/wallet"
	"github.com/procura/procura/wallet/api"
)

// answerTimeout bounds the storing of an answer, which outlives a wallet that hangs up.
const answerTimeout = 15 * time.Second

var (
	errAnswered = mandate.Replay.Refuse("the request has already been answered, and that answer stands")
	errExpired  = mandate.RootInvalid.Refuse("the request has expired; ask for a new one")
)

// open returns a request that can still be answered.
func (p *Platform) open(ctx context.Context, invited invitation) (*record, *wallet.Session, error) {
	r, value, err := p.loadWith(ctx, invited.requestID().mandateID(), sessionKey)
	switch {
	case err != nil:
		return nil, nil, err
	case r.State != api.Pending:
		return nil, nil, errAnswered
	case value == nil || r.stateAt(p.config.Now()) == api.Expired:
		return nil, nil, errExpired
	}
	session, err := unsealed[wallet.Session](invited.seal(), value)
	return r, session, err
}

func invitationIn(r *http.Request) invitation { return invitation(r.PathValue("invitation")) }

func (p *Platform) getRequestObject(w http.ResponseWriter, r *http.Request) {
	_, session, err := p.open(r.Context(), invitationIn(r))
	if err != nil {
		problem := p.problem(r, err)
		if errors.Is(err, errAnswered) || errors.Is(err, errExpired) {
			problem.Status = http.StatusGone
		}
		writeOAuthError(w, problem)
		return
	}
	w.Header().Set("Content-Type", wallet.RequestMediaType)
	_, _ = io.WriteString(w, session.RequestObject)
}

// A walletReply tells the wallet where to take the person (OpenID4VP section 8.2).
type walletReply struct {
	RedirectURI string `json:"redirect_uri,omitzero"`
}

func (p *Platform) postResponse(w http.ResponseWriter, r *http.Request) {
	privateLink, err := p.answer(w, r)
	if err != nil {
		writeOAuthError(w, p.problem(r, err))
		return
	}
	httpapi.Write(w, http.StatusOK, walletReply{privateLink})
}

func (p *Platform) answer(w http.ResponseWriter, request *http.Request) (privateLink string, err error) {
	invited := invitationIn(request)
	r, session, err := p.open(request.Context(), invited)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, wallet.MaxResponseBytes))
	if err != nil {
		return "", mandate.Malformed.Refuse("the body must arrive whole, and be at most %d KiB", wallet.MaxResponseBytes>>10)
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return "", mandate.Malformed.Refuse("the body must be application/x-www-form-urlencoded")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), answerTimeout)
	defer cancel()
	approval, err := p.requester.Accept(ctx, session, form)
	if reason, ok := errors.AsType[wallet.Declined](err); ok {
		return "", p.refuse(ctx, r, reason)
	}
	if err != nil {
		// Wallets show people little, so this line is how an operator learns why.
		if refusal := mandate.AsRefusal(err); p.complaints.Allow() {
			p.config.Logger.Info("a wallet's answer was not accepted", "mandate", r.Mandate.ID, "code", refusal.Code, "detail", refusal.Detail)
		}
		return "", err
	}
	return p.approve(ctx, r, invited.requestID(), approval)
}

// approve returns the person's private link. Only the wallet whose answer won
// is ever told it: the agent knows the page and the link, so neither can show it.
func (p *Platform) approve(ctx context.Context, r *record, id requestID, approval *wallet.Approval) (string, error) {
	if err := p.auditReady(); err != nil {
		return "", err
	}
	chain, err := sealed(id.seal(), &approval.Chain)
	if err != nil {
		return "", err
	}
	now, secret := p.config.Now(), rand.Text()
	r.State, r.SecretHash, r.Approval = api.Approved, b64.Hash(secret), newApprovalEvent(r, approval.Grant, now)
	erased := time.Unix(r.Mandate.Expires, 0).Add(keepChainAfterMandate)
	if err := p.end(ctx, r, store.Put(r.key()+chainKey, chain, erased.Unix())); err != nil {
		return "", err
	}
	// The approval stands now, so the person must get the link whatever follows.
	if err = p.auditApproval(r); err == nil {
		_, err = p.save(ctx, r, store.Tx{})
	}
	if err != nil {
		p.config.Logger.Error("an approval will be audited when its chain is collected", "mandate", r.Mandate.ID, "error", err)
	}
	return p.config.PublicURL + privatePath(r.Mandate.ID, secret), nil
}

func (p *Platform) refuse(ctx context.Context, r *record, reason wallet.Declined) error {
	r.State, r.Reason = api.Refused, string(reason)
	if err := p.end(ctx, r); err != nil {
		return err
	}
	if err := p.commit(refusalEvent{MandateID: r.Mandate.ID, Reason: r.Reason}); err != nil {
		p.config.Logger.Error("a refusal could not be audited", "mandate", r.Mandate.ID, "error", err)
	}
	return nil
}

// end stores the one answer that a request gets, and erases its decryption key.
func (p *Platform) end(ctx context.Context, r *record, writes ...store.Write) error {
	saved, err := p.save(ctx, r, store.Tx{
		Checks: []store.Check{store.Before(time.Unix(r.Expires, 0))},
		Writes: append(writes, store.Delete(r.key()+sessionKey)),
	})
	if err != nil || saved {
		return err
	}
	present, err := p.load(ctx, r.Mandate.ID)
	switch {
	case err != nil:
		return err
	case present.State == api.Pending:
		return errExpired
	case r.SecretHash != "" && present.SecretHash == r.SecretHash:
		// The write was in doubt, and the agent has collected the chain since.
		*r = *present
		return nil
	}
	return errAnswered
}
