package mandate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/procura/procura/internal/jsontree"
)

// An EMandatePolicy says which TS12 e-mandates a service accepts. The zero value
// is the profile's default.
type EMandatePolicy struct {
	// Types are the transaction data types taken as e-mandates. The default is
	// [EMandateType].
	Types []string
	// RequireSCA refuses an e-mandate that was signed with the PID.
	RequireSCA bool
	// AnyPurpose accepts other words than [Mandate.EMandatePurpose]. Nothing then
	// proves that the person saw the actions or the right to delegate, so it
	// needs both Actions and MaxDepth.
	AnyPurpose bool
	// Actions, if set, must cover the mandate's, and MaxDepth bounds its depth.
	Actions  []string
	MaxDepth *int
	// PayeeLogos are the only logos that may have been shown.
	PayeeLogos []string
}

// Check reports a policy that cannot be applied, naming settings as files do.
func (p *EMandatePolicy) Check() error {
	var f faults
	f.require(!p.AnyPurpose || p.Actions != nil && p.MaxDepth != nil, "any_purpose", "set only together with actions and max_depth")
	f.require(!slices.Contains(p.Types, TransactionType) && !slices.Contains(p.Types, ""), "each of types", "the type of an e-mandate, such as "+EMandateType)
	f.require(p.MaxDepth == nil || *p.MaxDepth >= 0, "max_depth", "0 or more")
	for _, action := range p.Actions {
		f.require(isActionPattern(action), "each of actions", actionRule)
	}
	return f.first
}

func (x Extensions) takesAsEMandate(kind string, r Root) bool {
	if x.EMandate != nil && len(x.EMandate.Types) > 0 {
		return slices.Contains(x.EMandate.Types, kind)
	}
	return kind == EMandateType || x.holder && r.Mandate != nil
}

// readEMandate makes sure that root.mandate is the one that the wallet signed
// for, and grants no more than the wallet showed.
func (x Extensions) readEMandate(a *Approval, envelope *jsontree.Node, r Root) error {
	if x.EMandate == nil && !x.holder {
		return RootPolicy.RefuseAt(0, "this service does not accept e-mandates; ask for a %s", TransactionType)
	}
	policy := cmp.Or(x.EMandate, new(EMandatePolicy))
	if err := policy.Check(); err != nil {
		return Configuration.RefuseAt(0, "this service's settings for e-mandates are faulty").Because(err)
	}
	var f faults
	a.Credential = f.eMandateEnvelope(envelope)
	a.mandate, _ = jsontree.Parse(r.Mandate)
	if f.require(a.mandate != nil, "root.mandate", "the mandate that the e-mandate stands for"); f.first != nil {
		return Malformed.RefuseAt(0, "%v", f.first)
	}
	m, err := wellFormed(a.mandate, 0)
	if err != nil {
		return err
	}
	if a.Credential == PIDCredential && policy.RequireSCA {
		return RootPolicy.RefuseAt(0, "this service accepts only e-mandates that are signed with an SCA attestation")
	}
	s := f.shown(envelope.Get("payload"))
	f.require(!policy.AnyPurpose || s.purpose != nil || s.payment != nil, "payload", "given a purpose or a payment_payload")
	if f.first != nil {
		return Malformed.RefuseAt(0, "%v", f.first)
	}
	if err := s.checkBinding(m); err != nil {
		return TxDataMismatch.RefuseAt(0, "%v", err)
	}
	if x.holder {
		return nil
	}
	if err := s.checkDisplay(m, policy); err != nil {
		return DisplayMismatch.RefuseAt(0, "%v", err)
	}
	return policy.permits(m)
}

func (p *EMandatePolicy) permits(m *Received) error {
	allowed := Received{actions: actionSet(p.Actions)}
	for _, action := range m.Actions {
		if p.Actions != nil && !allowed.CoversAction(action) {
			return RootPolicy.RefuseAt(0, "this service accepts no e-mandate for the action %.80q", action)
		}
	}
	if p.MaxDepth != nil && m.MaxDepth() > *p.MaxDepth {
		return RootPolicy.RefuseAt(0, "this service accepts e-mandates with a delegation.max_depth of at most %d", *p.MaxDepth)
	}
	return nil
}

func (s *shown) checkBinding(m *Received) error {
	var f faults
	f.require(s.payload.Get("transaction_id").Equals(m.ID), "payload.transaction_id", "the id of root.mandate")
	f.require(s.payment == nil || s.payment.Get("transaction_id").Equals(m.ID), "payment_payload.transaction_id", "the id of root.mandate")
	f.require(s.payload.Get("reference_number").Equals(m.Hash), "payload.reference_number", "the hash of root.mandate, unchanged since its approval")
	return f.first
}

// checkDisplay knows every member, since any other could tell the person of a
// limit that nobody enforces.
func (s *shown) checkDisplay(m *Received, policy *EMandatePolicy) error {
	var f faults
	f.closed(s.payload, "payload", "transaction_id", "reference_number", "date_time", "start_date", "end_date", "purpose", "payment_payload")
	for _, start := range s.starts {
		f.require(!start.After(time.Unix(m.NotBefore, 0)), "start_date", "no later than the mandate's nbf")
	}
	for _, end := range s.ends {
		f.require(!end.Before(time.Unix(m.Expires, 0)), "end_date", "no earlier than the mandate's exp")
	}
	if policy.AnyPurpose {
		f.require(s.payment != nil, "payment_payload", "present, to show the payee and the limits")
	} else {
		f.require(s.purpose.Equals(m.EMandatePurpose()), "payload.purpose", "the profile's text for this mandate")
	}
	if s.payment != nil {
		s.checkPayee(&f, m, policy.PayeeLogos)
		s.checkAmounts(&f, m)
	}
	return f.first
}

func (s *shown) checkPayee(f *faults, m *Received, logos []string) {
	payee := s.payment.Get("payee")
	id, website, logo := payee.Get("id").Text, payee.Get("website"), payee.Get("logo")
	f.closed(payee, "payee", "id", "name", "website", "logo")
	f.require(isLowerHostPattern(id), "payee.id", lowerHostRule)
	f.require(payee.Get("name").Equals(id), "payee.name", "the same as payee.id")
	f.require(website == nil || website.Text != "" && website.Text == websiteOf(id), "payee.website", "https:// and payee.id, or left out for a pattern")
	f.require(logo == nil || slices.Contains(logos, logo.Text), "payee.logo", "left out, or one that this service knows")
	shownPayee := Received{Counterparties: []string{id}, counterparties: hostSet([]string{id})}
	f.require(shownPayee.coversPayeesOf(m), "the mandate's counterparties", "listed, and covered by payee.id")
}

func (s *shown) checkAmounts(f *faults, m *Received) {
	f.closed(s.payment, "payment_payload", "transaction_id", "date_time", "payee", "currency", "amount", "amount_estimated", "recurrence")
	if recurrence := s.payment.Get("recurrence"); recurrence != nil {
		f.closed(recurrence, "recurrence", "start_date", "end_date", "frequency", "mit_options")
		f.require(recurrence.Get("frequency").Equals(onDemand), "recurrence.frequency", onDemand+", since the agent may pay at any time")
		if options := recurrence.Get("mit_options"); options != nil {
			f.closed(options, "mit_options", "amount_variable", "max_amount", "total_amount")
		}
	}
	if f.require(m.Limits != nil && s.payment.Get("currency").Equals(m.Limits.Currency), "the mandate's limits", "set, in the currency that was shown") {
		single, total := m.Limits.caps()
		f.require(single <= s.single, "the mandate's limit for one payment", "no higher than was shown")
		f.require(total <= s.total, "the mandate's limits.total", "set, and no higher than was shown")
	}
}

const unlimited = math.MaxInt64

// caps returns the most that one call, and all calls together, can move.
func (l *Limits) caps() (single, total int64) {
	none := new(int64(unlimited))
	total = *cmp.Or(l.Total, none)
	return min(*cmp.Or(l.PerOperation, none), total), total
}
