package mandate_test

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"reflect"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

// refused fails the test on an error that does not blame the input.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if refusal, ok := errors.AsType[*mandate.Refusal](err); err != nil && (!ok || refusal.Code.HTTPStatus() >= 500) {
		t.Fatalf("bad input gave %v", err)
	}
	return err != nil
}

func addMandates(add func(text []byte)) {
	for _, rule := range mandateRules {
		add(mandateJSON(object{rule.path: rule.good[len(rule.good)-1]}))
	}
}

func FuzzParse(f *testing.F) {
	addMandates(func(text []byte) { f.Add(text) })
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := mandate.Parse(text, 0)
		if refused(t, err) {
			return
		}
		if want := forge.Hash(jsontext.Value(text)); m.Hash != want {
			t.Fatalf("hash %s, but another RFC 8785 library gives %s", m.Hash, want)
		}
		if again, err := m.Check(0); err != nil || !reflect.DeepEqual(again.Mandate, m.Mandate) {
			t.Fatalf("written and read again: %+v, %v", again, err)
		}
	})
}

func FuzzChain(f *testing.F) {
	d := forge.New()
	for range 3 {
		text, _ := d.Build()
		f.Add(text)
		d.Delegate()
	}
	f.Add([]byte(`{"root":{"transaction_data":"a","presentation":"b","mandate":{},"presentations":{"sca":"c"}},"delegations":[]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		chain, err := mandate.ParseChain(text)
		fromHeader, headerErr := mandate.ParseChainHeader(b64.Encode(text))
		if !refused(t, headerErr) && !reflect.DeepEqual(chain, fromHeader) {
			t.Fatalf("the header reads as %+v, its JSON as %+v", fromHeader, chain)
		}
		if refused(t, err) {
			return
		}
		if again := must.Get(mandate.ParseChain(must.Get(chain.JSON()))); must.Get(again.Hash()) != must.Get(chain.Hash()) {
			t.Fatalf("written and read again: %+v", again)
		}
		_, err = chain.Mandates()
		refused(t, err)
	})
}

func FuzzTransactionData(f *testing.F) {
	addMandates(func(text []byte) { f.Add([]byte(`{"mandate":` + string(text) + `,"type":"plenipo_mandate"}`)) })
	f.Fuzz(func(t *testing.T, text []byte) {
		approval, err := mandate.Root{TransactionData: b64.Encode(text)}.Approval()
		if refused(t, err) {
			return
		}
		if forge.Hash(jsontext.Value(text)) != b64.Hash(text) {
			t.Fatal("accepted JSON that is not canonical")
		}
		_, err = approval.Mandate()
		refused(t, err)
	})
}

// The payloads are fuzzed and then signed, or the signature would stop them all.

func FuzzInvocation(f *testing.F) {
	_, signed := forge.New().Build()
	f.Add(must.Get(jws.Parse(signed)).Payload)
	f.Add(bytes.Replace(must.Get(jws.Parse(signed)).Payload, []byte("{"), []byte(`{"idem":"0123456789abcdef","args_hash":"x",`), 1))
	leaf, key := received(nil), forge.Key("agent 0")
	f.Fuzz(func(t *testing.T, payload []byte) {
		if _, err := leaf.OpenInvocation(string(payload), now); !refused(t, err) {
			t.Fatal("accepted an invocation that the agent never signed")
		}
		inv, err := leaf.OpenInvocation(must.Get(jws.Sign(key, jws.Header{Type: "plenipo-invocation+jwt"}, payload)), now)
		if refused(t, err) {
			return
		}
		if again, err := leaf.OpenInvocation(must.Get(inv.Sign(key)), now); err != nil || !reflect.DeepEqual(again, inv) {
			t.Fatalf("signed and read again: %+v, %v", again, err)
		}
	})
}

func FuzzDelegation(f *testing.F) {
	d := forge.New()
	d.Delegate()
	text, _ := d.Build()
	f.Add(must.Get(jws.Parse(must.Get(mandate.ParseChain(text)).Delegations[0])).Payload)
	parent, key := received(nil), forge.Key("agent 0")
	f.Fuzz(func(t *testing.T, payload []byte) {
		child, err := openLink(parent, must.Get(jws.Sign(key, jws.Header{Type: "plenipo-delegation+jwt"}, payload)), now)
		if refused(t, err) {
			return
		}
		total, capped := child.Total()
		if !capped || total.Value > 300_00 || child.Expires > parent.Expires || child.CoversAction("cards.block") || child.CoversCounterparty("other.example") {
			t.Fatalf("accepted a wider child: %+v", child.Mandate)
		}
	})
}
