package mandate

// Permits refuses an invocation that is outside m's own scope. Totals need a
// ledger and are not its concern. The invocation has already matched call.
//
// Only the service can lift a restriction, by stating that the call has no
// amount or no counterparty; an agent that just leaves one out is refused.
func (m *Received) Permits(inv *Invocation, call Call) error {
	if !m.CoversAction(inv.Action) {
		return ActionNotPermitted.RefuseAt(m.Depth, "the mandate does not cover the action %.80q", inv.Action)
	}
	paysNobody := call.Counterparty.IsNone() && call.Amount.IsNone()
	if m.Counterparties != nil && !paysNobody {
		if inv.Counterparty == "" {
			return CounterpartyNotPermitted.RefuseAt(m.Depth, "the mandate lists its payees, and this call names none")
		}
		if !m.CoversCounterparty(inv.Counterparty) {
			return CounterpartyNotPermitted.RefuseAt(m.Depth, "the mandate does not list the payee %s", inv.Counterparty)
		}
	}
	if m.Limits == nil || call.Amount.IsNone() {
		return nil
	}
	switch limit := m.Limits.PerOperation; {
	case inv.Amount == nil:
		return LimitPerOperation.RefuseAt(m.Depth, "the mandate has limits, and this call states no amount")
	case inv.Amount.Currency != m.Limits.Currency:
		return CurrencyMismatch.RefuseAt(m.Depth, "the mandate is for %s, not %s", m.Limits.Currency, inv.Amount.Currency)
	case limit != nil && inv.Amount.Value > *limit:
		return LimitPerOperation.RefuseAt(m.Depth, "%s is over the limit of %s for one call",
			inv.Amount, Amount{Value: *limit, Currency: m.Limits.Currency})
	}
	return nil
}

// CheckChild refuses a child that m may not delegate to, or that allows
// anything m does not. Children's totals may sum to more than their parent's:
// the ledger holds that line.
func (m *Received) CheckChild(child *Received) error {
	if m.MaxDepth() == 0 {
		return DelegationNotAllowed.RefuseAt(child.Depth, "the parent mandate allows no further delegation")
	}
	var f faults
	for _, action := range child.Actions {
		f.require(m.CoversAction(action), "actions", "covered by the parent's")
	}
	f.require(m.Counterparties == nil || child.Counterparties != nil, "counterparties", "listed, as the parent's are")
	f.require(m.coversPayeesOf(child), "counterparties", "covered by the parent's")
	if m.Limits != nil && f.require(child.Limits != nil && child.Limits.Currency == m.Limits.Currency, "limits", "set, in the parent's currency") {
		f.require(atMost(child.Limits.PerOperation, m.Limits.PerOperation), "limits.per_operation", "set, and no higher than the parent's")
		f.require(atMost(child.Limits.Total, m.Limits.Total), "limits.total", "set, and no higher than the parent's")
	}
	f.require(child.NotBefore >= m.NotBefore, "nbf", "no earlier than the parent's")
	f.require(child.Expires <= m.Expires, "exp", "no later than the parent's")
	f.require(child.MaxDepth() < m.MaxDepth(), "delegation.max_depth", "lower than the parent's")
	if f.first != nil {
		return AttenuationViolation.RefuseAt(child.Depth, "%v", f.first)
	}
	return nil
}

// atMost compares caps, of which nil is the highest.
func atMost(child, parent *int64) bool {
	return parent == nil || child != nil && *child <= *parent
}
