package ledger

import (
	"encoding/json/jsontext"
	"strconv"
	"time"
)

// Every payment writes its record three times: open, to the log, and settled.
// These methods do that in a third of the time that reflection takes. The structs'
// tags still define the format, and a test holds the two equal.

// An object is a JSON object that is being written, without its closing brace.
type object []byte

func (o object) name(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), '"', ':')
}

func (o object) quote(s string) object {
	// The only error is invalid UTF-8, which is written as U+FFFD.
	o, _ = jsontext.AppendQuote(o, s)
	return o
}

func (o object) text(name, s string) object { return o.name(name).quote(s) }

func (o object) textIfSet(name, s string) object {
	if s == "" {
		return o
	}
	return o.text(name, s)
}

func (o object) number(name string, n int64) object { return strconv.AppendInt(o.name(name), n, 10) }

func (o object) numberIfSet(name string, n int64) object {
	if n == 0 {
		return o
	}
	return o.number(name, n)
}

func (o object) open(name string) object { return append(o.name(name), '{') }
func (o object) close() object           { return append(o, '}') }

func appendList[T any](o object, name string, items []T, item func(object, T) object) object {
	o = append(o.name(name), '[')
	for i, value := range items {
		if i > 0 {
			o = append(o, ',')
		}
		o = item(o, value)
	}
	return append(o, ']')
}

func (r *record) encode() []byte {
	return r.appendMembers(append(make(object, 0, 320+48*len(r.Mandates)+80*len(r.Charges)), '{')).close()
}

func (r *record) appendMembers(o object) object {
	o = o.text("id", r.ID).textIfSet("state", string(r.State)).textIfSet("route", r.Route).text("action", r.Action).textIfSet("payee", r.Payee)
	if r.Amount != nil {
		o = o.open("amount").number("value", r.Amount.Value).text("currency", r.Amount.Currency).close()
	}
	o = append(r.Created.AppendFormat(append(o.name("created"), '"'), time.RFC3339Nano), '"')
	o = appendList(o.textIfSet("gateway", r.Gateway).text("principal_id", r.PrincipalID), "mandates", r.Mandates, object.quote)
	if r.Accepted {
		o = append(o.name("accepted"), "true"...)
	}
	o = o.textIfSet("reference", r.Reference).numberIfSet("due", r.Due)
	if len(r.Charges) > 0 {
		o = appendList(o, "charges", r.Charges, func(o object, c Charge) object {
			return append(o, '{').number("depth", int64(c.Depth)).text("meter", c.Meter).number("n", c.N).number("expires", c.Expires).close()
		})
	}
	if i := r.Intent; i != nil {
		o = o.open("intent").text("key", i.Key).text("fingerprint", i.Fingerprint).number("expires", i.Expires).close()
	}
	return o
}

// AppendJSON implements [audit.Appender].
func (e *admissionEvent) AppendJSON(b []byte) []byte {
	return e.appendMembers(append(b, '{')).
		text("agent_jkt", e.Agent).textIfSet("invocation_hash", e.InvocationHash).textIfSet("args_hash", e.ArgsHash).
		open("nonce").text("key", e.Nonce.Key).number("expires", e.Nonce.Expires).close().
		number("partition", int64(e.Partition)).numberIfSet("mark", e.Mark).close()
}
