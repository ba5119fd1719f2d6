package binding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/procura/procura/mandate"
)

// A SettingError is a fault in a [Mapping].
type SettingError struct {
	// Pointer is the JSON pointer of the setting within the mapping, such as
	// /amount/unit. The setting may be one that was left out.
	Pointer string
	// Problem says what is wrong and how to fix it.
	Problem string
}

func (e *SettingError) Error() string { return e.Pointer + ": " + e.Problem }

// Compile checks the mapping. pathParams are the names of the route's path
// parameters; a tool has none. The error is a [*SettingError].
func (m Mapping) Compile(pathParams []string) (*Reader, error) {
	c := compiler{format: cmp.Or(m.Body, JSON), pathParams: pathParams}
	if !mandate.IsAction(m.Action) {
		c.fail("/action", "name one action in lower case, without a wildcard, such as payments.transfer")
	}
	if !slices.Contains([]Format{JSON, Form, XML}, c.format) {
		c.fail("/body", "write json, form or xml, not %q", m.Body)
	}
	if m.Namespace != "" && c.format != XML {
		c.fail("/namespace", "only XML has namespaces: add body: xml, or remove this")
	}
	r := &Reader{action: m.Action, format: c.format, namespace: m.Namespace}
	r.amount, r.payee, r.owner = c.amount(m.Amount), c.payee(m.Payee), c.owner(m.Owner)
	for i, rule := range m.Require {
		r.rules = append(r.rules, c.rule(fmt.Sprintf("/require/%d", i), rule))
	}
	r.fields, r.query = c.fields(m.Fields), c.query(m.Query)
	if c.err != nil {
		return nil, c.err
	}
	r.sources, r.readElements = c.sources, c.readElements()
	r.needsCleanQuery = c.format == Form || r.query != nil || r.reads(inQuery)
	return r, nil
}

// A compiler keeps the first fault, so that each step need not return one.
type compiler struct {
	format     Format
	pathParams []string
	// sources are all that the mapping reads or tests; values, those of them
	// that an allow-list need not repeat.
	sources, values []source
	err             *SettingError
}

func (c *compiler) fail(setting, format string, args ...any) {
	if c.err == nil {
		c.err = &SettingError{setting, fmt.Sprintf(format, args...)}
	}
}

func (c *compiler) source(setting, text string) source {
	s, err := parseSource(text, c.format, c.pathParams)
	if err != nil {
		c.fail(setting, "%v", err)
		return source{}
	}
	c.sources = append(c.sources, s)
	return s
}

// value is source for a single text that the mapping knows the meaning of.
func (c *compiler) value(setting, text string) source {
	s := c.source(setting, text)
	c.values = append(c.values, s)
	return s
}
