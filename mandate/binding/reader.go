package binding

import (
	"slices"
	"strings"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
)

// A Reader applies one [Mapping] to calls. It is safe for concurrent use.
type Reader struct {
	action    string
	format    Format
	namespace string
	amount    *amountReader
	payee     payeeReader
	owner     source
	rules     []rule
	fields    *allowed
	query     []string

	sources         []source
	readElements    []string
	needsCleanQuery bool
}

// A Reading is what a call would do.
type Reading struct {
	// Call lacks its Counterparty if there are PayeeAccounts, and a verifier
	// refuses it until that is set.
	Call mandate.Call
	// PayeeAccounts are the distinct accounts paid. The guard looks each up,
	// and must refuse unless all belong to one counterparty.
	PayeeAccounts []string
	// OwnerAccounts are the distinct accounts acted on. Each must be the signer's.
	OwnerAccounts []string
}

// Format returns the format to give [ReadHTTP].
func (r *Reader) Format() Format { return r.format }

// Read returns what a call would do. params are the decoded values of the path
// parameters, in the order of the names given to [Mapping.Compile]. Accounts are
// in the form of [NormalizeAccount].
func (r *Reader) Read(args *Arguments, params []string) (Reading, error) {
	args, err := args.withTree()
	if err != nil {
		return Reading{}, err
	}
	c := &call{args, params}
	if err := r.checkSyntax(c); err != nil {
		return Reading{}, err
	}
	for i := range r.rules {
		if err := r.rules[i].check(c); err != nil {
			return Reading{}, err
		}
	}
	reading := Reading{Call: mandate.Call{Action: r.action, ArgsHash: args.hash}}
	if reading.Call.Amount, err = r.amount.read(c); err != nil {
		return Reading{}, err
	}
	if reading.Call.Counterparty, reading.PayeeAccounts, err = r.payee.read(c); err != nil {
		return Reading{}, err
	}
	if reading.OwnerAccounts, err = readOwners(c, r.owner); err != nil {
		return Reading{}, err
	}
	if err := r.checkAllowed(c); err != nil {
		return Reading{}, err
	}
	return reading, nil
}

func (r *Reader) reads(in place) bool {
	return slices.ContainsFunc(r.sources, func(s source) bool { return s.in == in })
}

func (r *Reader) checkSyntax(c *call) error {
	switch {
	case c.body.format != r.format:
		return mandate.UnsupportedMediaType.Refuse("the body must be %s", r.format.MediaType())
	case c.body.root != nil && c.body.namespace != r.namespace:
		return mandate.MalformedBody.Refuse("the root element must be in the namespace %q, not %.128q", r.namespace, c.body.namespace)
	case r.needsCleanQuery && !c.cleanQuery:
		return mandate.MalformedBody.Refuse("the query " + uncleanPairs)
	case c.splitQuery != nil && (overridesMethod(c.splitQuery) || r.format != XML && overridesMethod(c.body.root)):
		return mandate.MalformedBody.Refuse(`"_method" is not allowed: many frameworks take it for the request's method`)
	}
	return r.checkShadows(c)
}

// overridesMethod finds "_method" among an object's members. Slim spells it in
// capitals, and PHP drops leading spaces and reads a dot as an underscore.
func overridesMethod(fields *jsontree.Node) bool {
	if fields.Is(jsontree.Object) {
		for i := range fields.Children {
			name := strings.TrimLeft(fields.Children[i].Name, " ")
			if name != "" && (name[0] == '_' || name[0] == '.') && alike(name[1:], "method", Form) {
				return true
			}
		}
	}
	return false
}

// checkShadows refuses a second copy of a value in the query or the body. Many
// frameworks merge the query with the body, and they differ on which one wins.
func (r *Reader) checkShadows(c *call) error {
	for _, s := range r.sources {
		var other *jsontree.Node
		switch {
		case s.in == inBody && r.format != XML:
			other = c.splitQuery
		case s.in == inQuery && r.format != XML:
			other = c.body.root
		}
		if !other.Is(jsontree.Object) {
			continue
		}
		for _, field := range other.Children {
			if overlap(field.Name, s.steps[0]) && !r.tests(field.Name, s.in) {
				return mandate.MalformedBody.Refuse("%.64q could replace %s, as the query and the body may be merged", field.Name, s)
			}
		}
	}
	return nil
}

// tests reports whether the mapping itself names a field on the other side.
func (r *Reader) tests(name string, side place) bool {
	return slices.ContainsFunc(r.sources, func(s source) bool { return s.in != side && len(s.steps) > 0 && s.steps[0] == name })
}

// A call is everything that a source can name.
type call struct {
	*Arguments
	params []string
}

// find returns at least one node, of which any may be nil.
func (c *call) find(s source) ([]*jsontree.Node, error) {
	switch s.in {
	case inPath:
		if s.param >= len(c.params) {
			return []*jsontree.Node{nil}, nil
		}
		return []*jsontree.Node{new(stringMember("", c.params[s.param]))}, nil
	case inMapping:
		return []*jsontree.Node{new(stringMember("", s.steps[0]))}, nil
	case inQuery:
		nodes, err := c.query.find(nil, s.Pointer)
		if nodes[0].Is(jsontree.Array) {
			return nil, mandate.MalformedBody.Refuse("%s is repeated", s)
		}
		return nodes, err
	}
	return c.body.find(nil, s.Pointer)
}

// text returns a string or number that the call must have.
func (s source) text(node *jsontree.Node) (string, error) {
	switch {
	case node == nil:
		return "", mandate.RequestUnmapped.Refuse("%s is missing", s)
	case node == group:
		return "", mandate.MalformedBody.Refuse("%s must be one value, without brackets after its name", s)
	case node.Kind != jsontree.String && node.Kind != jsontree.Number:
		return "", mandate.RequestUnmapped.Refuse("%s must be a string or a number", s)
	case strings.TrimSpace(node.Text) == "":
		return "", mandate.RequestUnmapped.Refuse("%s is empty", s)
	}
	return node.Text, nil
}

// same returns the one text that s has in every item, once normalised.
func (c *call) same(s source, normalize func(string) string, why string) (string, error) {
	nodes, err := c.find(s)
	if err != nil {
		return "", err
	}
	first := ""
	for i, node := range nodes {
		text, err := s.text(node)
		if err != nil {
			return "", err
		}
		if text = normalize(text); i == 0 {
			first = text
		} else if text != first {
			return "", mandate.RequestUnmapped.Refuse("the values at %s differ: %s", s, why)
		}
	}
	return first, nil
}
