package gateway

import (
	"context"
	"errors"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

// payee derives the counterparty from the accounts that will really be paid.
func (g *Guard) payee(ctx context.Context, accounts []string) (string, error) {
	if g.Payees == nil {
		return "", unknownPayee()
	}
	var payee string
	for _, account := range accounts {
		host, err := g.Payees.Counterparty(ctx, account)
		switch {
		case err != nil:
			return "", mandate.Internal.Refuse("the payee directory cannot be reached; sign the call again later").Because(err)
		case host == "":
			return "", unknownPayee()
		case payee != "" && host != payee:
			return "", mandate.RequestUnmapped.Refuse("the call pays several payees, and an invocation can name only one; send a call for each")
		}
		payee = host
	}
	return payee, nil
}

func unknownPayee() error {
	return mandate.CounterpartyNotPermitted.Refuse("the account to be paid is not in this service's payee directory")
}

// checkOwner keeps anyone with a valid PID from naming someone else's account.
func (o *Operation) checkOwner(ctx context.Context, grant *verifier.Grant, authenticated bool, accounts []string) error {
	if o.terms.Owner.Upstream {
		if !authenticated && !o.target.Link.Asserts() {
			return mandate.AccountNotOwned.Refuse("this service identifies the account holder by the Authorization header; send one")
		}
		return nil
	}
	if o.terms.Owner.Check == binding.Claim {
		return o.guard.checkClaim(ctx, grant.Principal(), accounts)
	}
	enrolled, err := o.guard.Verifier.Ledger().Enrolled(ctx, grant.Ledger(), accounts)
	if err == nil && !enrolled {
		return mandate.AccountNotOwned.Refuse("this mandate has not been linked to the account; ask the account's holder to enrol it")
	}
	return err
}

func (g *Guard) checkClaim(ctx context.Context, person *verifier.Principal, accounts []string) error {
	for _, account := range accounts {
		owns, err := g.Owners.Owns(ctx, person, account)
		if refusal, ok := errors.AsType[*mandate.Refusal](err); ok {
			return refusal
		} else if err != nil {
			return mandate.Internal.Refuse("the register of account holders cannot be reached; sign the call again later").Because(err)
		}
		if !owns {
			return mandate.AccountNotOwned.Refuse("the person who approved this mandate does not hold the account")
		}
	}
	return nil
}
