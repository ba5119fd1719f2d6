package mandate

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/procura/procura/internal/jsontree"
)

// shown is what an e-mandate's payload told the person.
type shown struct {
	// purpose and payment are nil if absent.
	payload, purpose, payment *jsontree.Node
	starts, ends              []time.Time
	// single and total are the payment's caps in minor units, or unlimited.
	single, total int64
}

// eMandateEnvelope returns the credential that must sign.
func (f *faults) eMandateEnvelope(envelope *jsontree.Node) (credential string) {
	f.closed(envelope, "the transaction data", "type", "credential_ids", "transaction_data_hashes_alg", "payload")
	algorithms := envelope.Get("transaction_data_hashes_alg")
	f.require(algorithms == nil || onlyItem(algorithms).Equals("sha-256"), "transaction_data_hashes_alg", `["sha-256"]`)
	f.require(envelope.Get("payload").Is(jsontree.Object), "payload", "an object")
	return f.text(onlyItem(envelope.Get("credential_ids")), "credential_ids", `["sca"] or ["pid"]`,
		func(s string) bool { return s == SCACredential || s == PIDCredential })
}

func onlyItem(list *jsontree.Node) *jsontree.Node {
	if !list.Is(jsontree.Array) || len(list.Children) != 1 {
		return nil
	}
	return &list.Children[0]
}

func (f *faults) shown(payload *jsontree.Node) *shown {
	s := &shown{payload: payload, purpose: payload.Get("purpose"), payment: payload.Get("payment_payload")}
	f.sized(payload.Get("transaction_id"), "payload.transaction_id, which is the mandate's id,", 1, 36)
	if s.purpose != nil {
		f.sized(s.purpose, "payload.purpose, which spells out the whole mandate,", 0, 1000)
	}
	s.readDates(f, payload)
	if s.payment != nil {
		s.readPayment(f)
	}
	return s
}

func (s *shown) readPayment(f *faults) {
	payee, recurrence := s.payment.Get("payee"), s.payment.Get("recurrence")
	options := recurrence.Get("mit_options")
	for _, optional := range []struct {
		node *jsontree.Node
		kind jsontree.Kind
		rule string
	}{
		{s.payment, jsontree.Object, "an object"},
		{recurrence, jsontree.Object, "an object"},
		{options, jsontree.Object, "an object"},
		{s.payment.Get("amount_estimated"), jsontree.Bool, "true or false"},
		{options.Get("amount_variable"), jsontree.Bool, "true or false"},
		{payee.Get("logo"), jsontree.String, "a string"},
		{payee.Get("website"), jsontree.String, "a string"},
	} {
		if optional.node != nil {
			f.require(optional.node.Kind == optional.kind, optional.node.Name, optional.rule)
		}
	}
	f.sized(payee.Get("name"), "payee.name", 1, 140)
	f.require(payee.Get("id").Is(jsontree.String), "payee.id", "a string")
	s.readDates(f, s.payment)
	s.readDates(f, recurrence)

	decimals, _ := Decimals(f.text(s.payment.Get("currency"), "payment_payload.currency", "three capitals such as EUR", IsCurrency))
	f.require(s.payment.Get("amount") != nil, "payment_payload.amount", "present")
	amount := f.majorUnits(s.payment.Get("amount"), decimals)
	s.single, s.total = f.majorUnits(options.Get("max_amount"), decimals), f.majorUnits(options.Get("total_amount"), decimals)
	switch variable := options.Get("amount_variable"); {
	case recurrence == nil:
		s.single, s.total = amount, amount
	case options.Get("max_amount") == nil && (variable == nil || variable.Text != "true"):
		s.single = amount
	}
}

// majorUnits returns an amount in minor units, or unlimited if it is absent.
func (f *faults) majorUnits(node *jsontree.Node, decimals int) int64 {
	if node == nil {
		return unlimited
	}
	value, err := ParseDecimal(node.Text, decimals)
	if f.require(node.Kind == jsontree.Number, node.Name, "a number") && err != nil && f.first == nil {
		f.first = fmt.Errorf("%s %w", node.Name, err)
	}
	return value
}

func (s *shown) readDates(f *faults, parent *jsontree.Node) {
	if n := parent.Get("date_time"); n != nil {
		f.dateTime(n)
	}
	if n := parent.Get("start_date"); n != nil {
		s.starts = append(s.starts, f.dateTime(n))
	}
	if n := parent.Get("end_date"); n != nil {
		s.ends = append(s.ends, f.dateTime(n))
	}
}

var dateTimeSyntax = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$`)

// dateTime reads RFC 3339 with optional seconds, to the millisecond.
func (f *faults) dateTime(node *jsontree.Node) time.Time {
	var t time.Time
	f.text(node, node.Name, "a real date and time such as 2027-01-31T12:00:00Z", func(s string) bool {
		parts := dateTimeSyntax.FindStringSubmatch(s)
		if parts == nil {
			return false
		}
		var err error
		t, err = time.Parse(time.RFC3339, parts[1]+cmp.Or(parts[2], ":00")+parts[3])
		return err == nil && t.Year() >= 100
	})
	return t.Truncate(time.Millisecond)
}
