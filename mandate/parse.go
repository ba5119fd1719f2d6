package mandate

import (
	"fmt"
	"net/url"
	"regexp"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
)

// Parse reads the JSON of the mandate at the given depth of a chain. A mandate
// is closed: a member that we do not know could be a limit that we would not
// enforce.
func Parse(data []byte, depth int) (*Received, error) {
	node, err := jsontree.Parse(data)
	if err != nil {
		return nil, Malformed.RefuseAt(depth, "the mandate: %v", err)
	}
	return forHolder.receive(node, depth)
}

func (x Extensions) receive(node *jsontree.Node, depth int) (*Received, error) {
	if tooLong(node) {
		code := Malformed
		if depth == 0 {
			code = LifetimePolicy
		}
		return nil, code.RefuseAt(depth, "a mandate may last at most 90 days from nbf to exp")
	}
	if node.Get("constraints") != nil && !x.Constraints {
		return nil, Malformed.RefuseAt(depth, "the mandate has constraints, which this service does not enforce")
	}
	return wellFormed(node, depth)
}

// wellFormed reads a mandate, however long it lasts.
func wellFormed(node *jsontree.Node, depth int) (*Received, error) {
	m := &Received{Depth: depth}
	if err := m.read(node); err != nil {
		return nil, Malformed.RefuseAt(depth, "%v", err)
	}
	canonical, err := node.AppendCanonical(make([]byte, 0, 1024))
	if err != nil {
		return nil, Malformed.RefuseAt(depth, "the mandate: %v", err)
	}
	m.Hash = b64.Hash(canonical)
	m.AgentKey, m.AgentThumbprint, _ = jws.ReadJWK(node.Get("agent").Get("jwk"))
	m.actions, m.counterparties = actionSet(m.Actions), hostSet(m.Counterparties)
	return m, nil
}

func tooLong(node *jsontree.Node) bool {
	start, hasStart := node.Get("nbf").Int()
	end, hasEnd := node.Get("exp").Int()
	return hasStart && hasEnd && end-start > int64(MaxLifetime/time.Second)
}

func (m *Mandate) read(node *jsontree.Node) error {
	var f faults
	f.closed(node, "the mandate", "v", "id", "agent", "actions", "counterparties", "limits",
		"nbf", "exp", "delegation", "purpose", "status", "principal", "constraints")
	m.Version = f.text(node.Get("v"), "v", `"`+Version+`"`, func(s string) bool { return s == Version })
	m.ID = f.text(node.Get("id"), "id", "a string of 8 or more characters", func(s string) bool { return utf16Len(s) >= 8 })
	m.Agent = f.agent(node.Get("agent"))
	m.Actions = f.list(node.Get("actions"), "actions", actionRule, isActionPattern)
	if n := node.Get("counterparties"); n != nil {
		m.Counterparties = f.list(n, "counterparties", `a host such as "shop.example" or "*.shop.example"`, isHostPattern)
	}
	if n := node.Get("limits"); n != nil {
		m.Limits = f.limits(n)
	}
	m.NotBefore, m.Expires = f.instant(node.Get("nbf"), "nbf"), f.instant(node.Get("exp"), "exp")
	f.require(m.NotBefore < m.Expires, "nbf", "before exp")
	if n := node.Get("delegation"); n != nil {
		f.closed(n, "delegation", "max_depth")
		m.Delegation = &Delegation{MaxDepth: int(f.count(n.Get("max_depth"), "delegation.max_depth", MaxDelegations))}
	}
	if n := node.Get("purpose"); n != nil {
		m.Purpose = f.text(n, "purpose", "one line of at most 500 characters, with no invisible character and no leading, trailing or double space", isPurpose)
	}
	if n := node.Get("status"); n != nil {
		f.closed(n, "status", "status_list")
		f.closed(n.Get("status_list"), "status.status_list", "uri", "idx")
		m.Status = f.status(n)
	}
	if n := node.Get("principal"); n != nil {
		m.Principal = f.principal(n)
	}
	if n := node.Get("constraints"); n != nil {
		m.Constraints = f.constraints(n, m.Limits)
	}
	return f.first
}

func (f *faults) agent(node *jsontree.Node) Agent {
	f.closed(node, "agent", "jwk")
	jwk := node.Get("jwk")
	if !f.require(jwk.Is(jsontree.Object) && jwk.Get("d") == nil, "agent.jwk", `a public JWK, without "d"`) {
		return Agent{}
	}
	return Agent{JWK: jwk.Append(nil)}
}

func (f *faults) limits(node *jsontree.Node) *Limits {
	f.closed(node, "limits", "currency", "per_operation", "total")
	optional := func(name string) *int64 {
		n := node.Get(name)
		if n == nil {
			return nil
		}
		value, ok := n.Int()
		f.require(ok && value >= 0, "limits."+name, "a whole number of minor units, 0 or more")
		return &value
	}
	limits := &Limits{
		Currency:     f.text(node.Get("currency"), "limits.currency", "three capitals such as EUR", IsCurrency),
		PerOperation: optional("per_operation"),
		Total:        optional("total"),
	}
	f.require(limits.PerOperation != nil || limits.Total != nil, "limits", "given per_operation, total or both")
	return limits
}

func (f *faults) status(node *jsontree.Node) *Status {
	list := node.Get("status_list")
	return &Status{List: StatusEntry{
		URI:   f.text(list.Get("uri"), "status.status_list.uri", "an https URL of at most 2048 characters", isStatusURI),
		Index: f.count(list.Get("idx"), "status.status_list.idx", MaxAmount),
	}}
}

// ParseStatus reads a credential's status claim. Unlike a mandate's, it may
// have other members.
func ParseStatus(data []byte) (*Status, error) {
	node, err := jsontree.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("status: %w", err)
	}
	var f faults
	status := f.status(node)
	return status, f.first
}

const (
	actionRule    = `a lower-case action such as "payments.transfer", "payments.*" or "*"`
	lowerHostRule = `a lower-case host such as "shop.example" or "*.shop.example"`
	euidRule      = "a European Unique Identifier such as ITRI.12345678901"
	roleRule      = "1 to 64 letters, digits or _.:-"
)

var (
	euidSyntax = regexp.MustCompile(`^[A-Z]{2}[A-Za-z0-9]{1,13}\.[A-Za-z0-9][A-Za-z0-9./-]{0,49}(_[A-Za-z0-9])?$`)
	roleSyntax = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,64}$`)
)

// IsEUID reports whether s has the form of a European Unique Identifier.
func IsEUID(s string) bool { return euidSyntax.MatchString(s) }

func (f *faults) principal(node *jsontree.Node) *Principal {
	f.closed(node, "principal", "type", "euid", "role")
	principal := &Principal{
		Type: f.text(node.Get("type"), "principal.type", `"legal_person"`, func(s string) bool { return s == LegalPerson }),
		EUID: f.text(node.Get("euid"), "principal.euid", euidRule, IsEUID),
	}
	if n := node.Get("role"); n != nil {
		principal.Role = f.text(n, "principal.role", roleRule, roleSyntax.MatchString)
	}
	return principal
}

func isStatusURI(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Scheme == "https" && u.Hostname() != "" && utf16Len(s) <= 2048
}

// isPurpose keeps out whatever could make a wallet show other words than the
// ones that are signed.
func isPurpose(s string) bool {
	afterSpace := true
	for _, r := range s {
		space := unicode.Is(unicode.Zs, r)
		if space && afterSpace || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			return false
		}
		afterSpace = space
	}
	return (s == "" || !afterSpace) && utf16Len(s) <= 500
}

// utf16Len is a string's length as the profile counts it.
func utf16Len(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
