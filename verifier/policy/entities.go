package policy

import (
	"encoding/json/v2"
	"slices"
	"strconv"
	"strings"

	cedar "github.com/cedar-policy/cedar-go/types"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// A CedarRequest is a call as Cedar sees it. Its JSON is what Cedar's tools read.
type CedarRequest struct {
	Principal UID          `json:"principal"`
	Action    UID          `json:"action"`
	Resource  UID          `json:"resource"`
	Context   cedar.Record `json:"context"`
	Entities  Entities     `json:"entities"`
}

// A UID names an entity, and is written as {type, id}.
type UID = cedar.ImplicitlyMarshaledEntityUID

// Entities are the few that one call involves.
type Entities []cedar.Entity

// Get serves Cedar's evaluator.
func (e Entities) Get(uid cedar.EntityUID) (cedar.Entity, bool) {
	if i := slices.IndexFunc(e, func(entity cedar.Entity) bool { return entity.UID == uid }); i >= 0 {
		return e[i], true
	}
	return cedar.Entity{}, false
}

func (e *Entities) add(kind cedar.EntityType, id string, attributes cedar.RecordMap, parents ...cedar.EntityUID) cedar.EntityUID {
	uid := cedar.NewEntityUID("Plenipo::"+kind, cedar.String(id))
	*e = append(*e, cedar.Entity{UID: uid, Attributes: cedar.NewRecord(attributes), Parents: cedar.NewEntityUIDSet(parents...)})
	return uid
}

// NewCedarRequest describes a call.
func NewCedarRequest(call *verifier.Verified) (*CedarRequest, error) {
	in := NewInput(call)
	operation, err := operationID(call.Invocation())
	if err != nil {
		return nil, err
	}
	r := &CedarRequest{Context: cedarContext(in)}
	e := &r.Entities
	grantor := e.addGrantor(in.Principal)
	leaf := grantor
	for _, m := range call.Grant().Mandates() {
		leaf = e.add("Mandate", m.ID, mandateAttributes(m, in.Limits), leaf)
	}
	r.Principal = UID(e.add("Agent", in.Agent.Thumbprint, cedar.RecordMap{"depth": cedar.Long(in.Chain.Depth), "mandate": leaf}, leaf, grantor))
	r.Action = UID(e.addAction(in.Action))
	r.Resource = UID(e.addOperation(operation, in))
	return r, nil
}

// operationID hashes the invocation's claims, so that it is the same however the
// signature is spelled.
func operationID(signed mandate.Invocation) (string, error) {
	text, err := json.Marshal(&signed)
	if err != nil {
		return "", err
	}
	claims, err := jsontree.Parse(text)
	if err != nil {
		return "", err
	}
	text, err = claims.Canonical()
	return b64.Hash(text), err
}

func (e *Entities) addGrantor(p Principal) cedar.EntityUID {
	if p.LegalPerson != nil {
		return e.addLegalPerson(p)
	}
	claims, _ := jsontree.Parse(p.Claims)
	return e.add("Person", p.ID, cedar.RecordMap{
		"id_basis": cedar.String(p.Basis), "issuer": cedar.String(p.Issuer), "trusted_via": cedar.String(p.TrustedVia),
		"claims": cedarRecord(claims),
	})
}

// addAction adds one entity for each prefix, so that "in" matches a whole tree.
func (e *Entities) addAction(name string) cedar.EntityUID {
	if parent, _, found := strings.CutLast(name, "."); found {
		return e.add("Action", name, nil, e.addAction(parent))
	}
	return e.add("Action", name, nil)
}

func (e *Entities) addOperation(id string, in *Input) cedar.EntityUID {
	attributes := cedar.RecordMap{}
	setAmount(attributes, in.Amount)
	if in.Counterparty == nil {
		return e.add("Operation", id, attributes)
	}
	host := cedar.String(*in.Counterparty)
	attributes["counterparty"] = host
	return e.add("Operation", id, attributes, e.add("Counterparty", *in.Counterparty, cedar.RecordMap{"host": host}))
}

func mandateAttributes(m *mandate.Received, limits []Limit) cedar.RecordMap {
	attributes := cedar.RecordMap{
		"depth": cedar.Long(m.Depth), "actions": stringSet(m.Actions), "nbf": cedar.Long(m.NotBefore), "exp": cedar.Long(m.Expires),
	}
	if m.Counterparties != nil {
		attributes["counterparties"] = stringSet(m.Counterparties)
	}
	if i := slices.IndexFunc(limits, func(l Limit) bool { return l.Depth == m.Depth }); i >= 0 {
		attributes["currency"] = cedar.String(limits[i].Currency)
		setLong(attributes, "per_operation", limits[i].PerOperation)
		setLong(attributes, "total", limits[i].Total)
		setLong(attributes, "spent", limits[i].Spent)
		setLong(attributes, "residual", limits[i].Residual)
	}
	return attributes
}

func cedarContext(in *Input) cedar.Record {
	context := cedar.RecordMap{
		"depth": cedar.Long(in.Chain.Depth), "chain_length": cedar.Long(len(in.Chain.MandateIDs)), "chain_exp": cedar.Long(in.Chain.Expires),
		"root_type": cedar.String(in.Root.Type), "principal_type": cedar.String(in.Principal.Type), "pid_trusted_via": cedar.String(in.Principal.TrustedVia),
		"time": cedar.Long(in.Time.Epoch), "local_hour": cedar.Long(in.Time.LocalHour), "weekday": cedar.Long(in.Time.Weekday),
	}
	setAmount(context, in.Amount)
	var least *int64
	for _, limit := range in.Limits {
		if limit.Residual != nil && (least == nil || *limit.Residual < *least) {
			least = limit.Residual
		}
	}
	setLong(context, "min_residual", least)
	if e := in.Root.EMandate; e != nil {
		context["emandate"] = e.record()
	}
	if in.Constraints != nil {
		context["constraints"] = constraintKinds(in.Constraints)
	}
	if r := in.Request; r != nil {
		context["request"] = cedar.NewRecord(cedar.RecordMap{"method": cedar.String(r.Method), "path": cedar.String(r.Path)})
	}
	return cedar.NewRecord(context)
}

func setAmount(record cedar.RecordMap, amount *mandate.Amount) {
	if amount != nil {
		record["amount"], record["currency"] = cedar.Long(amount.Value), cedar.String(amount.Currency)
	}
}

func setLong(record cedar.RecordMap, name cedar.String, value *int64) {
	if value != nil {
		record[name] = cedar.Long(*value)
	}
}

func stringSet(items []string) cedar.Set {
	values := make([]cedar.Value, len(items))
	for i, item := range items {
		values[i] = cedar.String(item)
	}
	return cedar.NewSet(values...)
}

// cedarRecord leaves out the two names with which Cedar's JSON escapes a
// reference or a function call, so that a claim is only ever data.
func cedarRecord(object *jsontree.Node) cedar.Record {
	record := cedar.RecordMap{}
	if object.Is(jsontree.Object) {
		for _, member := range object.Children {
			if value := cedarValue(&member); value != nil && member.Name != "__entity" && member.Name != "__extn" {
				record[cedar.String(member.Name)] = value
			}
		}
	}
	return cedar.NewRecord(record)
}

// cedarValue returns nil for null, and a number's text if it is no integer.
// Cedar has neither.
func cedarValue(node *jsontree.Node) cedar.Value {
	switch node.Kind {
	case jsontree.Null:
		return nil
	case jsontree.Bool:
		return cedar.Boolean(node.Text == "true")
	case jsontree.Number:
		if n, err := strconv.ParseInt(node.Text, 10, 64); err == nil {
			return cedar.Long(n)
		}
	case jsontree.Object:
		return cedarRecord(node)
	case jsontree.Array:
		var items []cedar.Value
		for _, item := range node.Children {
			if value := cedarValue(&item); value != nil {
				items = append(items, value)
			}
		}
		return cedar.NewSet(items...)
	}
	return cedar.String(node.Text)
}
