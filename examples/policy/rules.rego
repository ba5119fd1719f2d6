package procura

default allow := false

# Whatever a mandate allows, unless a rule below forbids it.
allow if not forbidden

# Sub-agents pay at most EUR 50.00 at a time.
forbidden if {
	input.chain.depth > 0
	split(input.action, ".")[0] == "payments"
	input.amount != null
	not small
}

# Nobody pays this payee.
forbidden if input.counterparty == "casino.example"

small if {
	input.amount.currency == "EUR"
	input.amount.value <= 5000
}
