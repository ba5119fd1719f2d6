package binding

import (
	"slices"
	"strings"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

const onePayee = "one call pays one payee, because its invocation names one; make a call for each"

type payeeReader struct {
	host  source
	fixed string
	// parts make up the account, in order.
	parts []accountPart
}

type accountPart struct {
	source
	optional bool
}

func (c *compiler) payee(p Payee) (r payeeReader) {
	switch p {
	case Payee{None: true}:
		return r
	case Payee{}:
		c.fail("/payee", "write "+payeeExample)
	case Payee{Host: p.Host}:
		r.host = c.value("/payee/host", p.Host)
	case Payee{Fixed: p.Fixed}:
	default:
		if p.None || p.Host != "" || p.Account == "" {
			c.fail("/payee", "write one of "+payeeExample)
		}
		account := c.value("/payee/account", p.Account)
		if p.Scheme != "" {
			r.parts = append(r.parts, accountPart{c.beside(account, "/payee/scheme", p.Scheme), false})
		}
		r.parts = append(r.parts, accountPart{account, false})
		if p.Secondary != "" {
			r.parts = append(r.parts, accountPart{c.beside(account, "/payee/secondary", p.Secondary), true})
		}
	}
	if r.fixed = lowerASCII(p.Fixed); p.Fixed != "" && !mandate.IsHost(r.fixed) {
		c.fail("/payee/fixed", "write a host name such as shop.example, not %q", p.Fixed)
	}
	return r
}

// beside compiles a part that must lie in the same list items as the account.
func (c *compiler) beside(account source, setting, text string) source {
	part := c.value(setting, text)
	if !slices.Equal(part.list(), account.list()) {
		c.fail(setting, "must be the same as %s up to the last *", account)
	}
	return part
}

// list returns the steps up to the last "*".
func (p Pointer) list() []string {
	steps := p.steps
	for len(steps) > 0 && steps[len(steps)-1] != each {
		steps = steps[:len(steps)-1]
	}
	return steps
}

func (r *payeeReader) read(c *call) (host mandate.Part[string], accounts []string, err error) {
	if r.host.in != nowhere {
		name, err := c.same(r.host, lowerASCII, onePayee)
		if err == nil && !mandate.IsHost(name) {
			err = mandate.RequestUnmapped.Refuse("%s must be a host name such as shop.example", r.host)
		}
		return mandate.Stated(name), nil, err
	}
	if accounts, err = r.readAccounts(c); err != nil || len(accounts) > 0 {
		return host, accounts, err
	}
	if r.fixed != "" {
		return mandate.Stated(r.fixed), nil, nil
	}
	return mandate.None[string](), nil, nil
}

// readAccounts returns none only if there are none to read, or if the call
// names none at all and there is a fixed payee.
func (r *payeeReader) readAccounts(c *call) (accounts []string, err error) {
	var columns [3][]*jsontree.Node
	named := false
	for i, part := range r.parts {
		if columns[i], err = c.find(part.source); err != nil {
			return nil, err
		}
		named = named || slices.ContainsFunc(columns[i], func(n *jsontree.Node) bool { return n != nil })
	}
	if !named && r.fixed != "" {
		return nil, nil
	}
	accounts = make([]string, len(columns[0]))
	for item := range accounts {
		for i, part := range r.parts {
			if part.optional && columns[i][item] == nil {
				continue
			}
			text, err := part.account(columns[i][item])
			if err != nil {
				return nil, err
			}
			if len(r.parts) > 1 && strings.Contains(text, partSeparator) {
				return nil, mandate.RequestUnmapped.Refuse("%s may not hold %q", part.source, partSeparator)
			}
			if i > 0 {
				text = accounts[item] + partSeparator + text
			}
			accounts[item] = text
		}
	}
	return distinct(accounts), nil
}
