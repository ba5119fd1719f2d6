package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier"
)

// lookUpPatience bounds the look-ups for one call together. A list can name
// thousands of accounts, and each may be asked for over the network.
const lookUpPatience = 10 * time.Second

func eachAccount(accounts []string, lookUp func(account string) error) error {
	started := time.Now()
	for i, account := range accounts {
		if i > 0 && time.Since(started) > lookUpPatience {
			return mandate.Internal.Refuse("the call's accounts could not all be looked up in %v; send fewer in one call", lookUpPatience)
		}
		if err := lookUp(account); err != nil {
			return err
		}
	}
	return nil
}

// payee derives the counterparty from the accounts that will really be paid.
func (g *Guard) payee(ctx context.Context, accounts []string) (string, error) {
	if g.Payees == nil {
		return "", unknownPayee()
	}
	var payee string
	err := eachAccount(accounts, func(account string) error {
		host, err := g.Payees.Counterparty(ctx, account)
		switch {
		case err != nil:
			return mandate.Internal.Refuse("the payee directory cannot be reached; sign the call again later").Because(err)
		case host == "":
			return unknownPayee()
		case payee != "" && host != payee:
			return mandate.RequestUnmapped.Refuse("the call pays several payees, and an invocation can name only one; send a call for each")
		}
		payee = host
		return nil
	})
	if err != nil {
		return "", err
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
	return eachAccount(accounts, func(account string) error {
		owns, err := g.Owners.Owns(ctx, person, account)
		if refusal, ok := errors.AsType[*mandate.Refusal](err); ok {
			return refusal
		} else if err != nil {
			return mandate.Internal.Refuse("the register of account holders cannot be reached; sign the call again later").Because(err)
		}
		if !owns {
			return mandate.AccountNotOwned.Refuse("the person who approved this mandate does not hold the account")
		}
		return nil
	})
}
