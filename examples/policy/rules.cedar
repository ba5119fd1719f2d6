// Whatever a mandate allows, unless a rule below forbids it.
permit (principal, action, resource);

// Sub-agents pay at most EUR 50.00 at a time.
forbid (principal, action in Plenipo::Action::"payments", resource)
when { context.depth > 0 && context has amount && (context.currency != "EUR" || context.amount > 5000) };

// Nobody pays this payee.
forbid (principal, action, resource in Plenipo::Counterparty::"casino.example");
