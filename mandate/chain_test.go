package mandate_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/forge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/mandate"
)

func TestSelfCheckHashes(t *testing.T) {
	if got := b64.Hash("{}"); got != "RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o" {
		t.Errorf("H({}) = %s", got)
	}
	for _, chain := range []mandate.Chain{
		{Root: mandate.Root{TransactionData: "a", Presentation: "b"}},
		must.Get(mandate.ParseChain([]byte(`{"delegations":[], "x":1, "root":{"presentation":"b", "y":2, "transaction_data":"\u0061"}}`))),
	} {
		if got := must.Get(chain.Hash()); got != "w6dv6ylg-5U0lCA_0HYwyOhnjiJGnuxyrIWDZ8w44jM" {
			t.Errorf("chain_hash of %+v = %s", chain, got)
		}
	}
}

func TestChainHashCoversExtensionMembers(t *testing.T) {
	chain := must.Get(mandate.ParseChain([]byte(
		`{"root":{"transaction_data":"a","presentation":"b","mandate":{"z":1.0,"a":2},"presentations":{"sca":"c"}},"delegations":["d"]}`)))
	want := forge.Hash(object{"typ": "plenipo-chain", "delegations": list{"d"}, "root": object{
		"transaction_data": "a", "presentation": "b", "mandate": object{"z": 1, "a": 2}, "presentations": object{"sca": "c"},
	}})
	if got := must.Get(chain.Hash()); got != want {
		t.Errorf("chain_hash %s, want %s", got, want)
	}
}

func TestChainHeaderIsClosed(t *testing.T) {
	const root = `"root":{"transaction_data":"a","presentation":"b"`
	header := func(text string) string { return b64.Encode([]byte(text)) }
	good := header(`{` + root + `},"delegations":["a.b.c"]}`)
	for text, code := range map[string]mandate.Code{
		good:        "",
		good + "=":  mandate.MalformedAuthorization,
		good + "\n": mandate.MalformedAuthorization,
		"":          mandate.MalformedAuthorization,
		header(`{` + root + `},"delegations":[],"x":1}`):            mandate.MalformedAuthorization,
		header(`{` + root + `,"x":1},"delegations":[]}`):            mandate.MalformedAuthorization,
		header(`{` + root + `}}`):                                   mandate.MalformedAuthorization,
		header(`{` + root + `},"delegations":[1]}`):                 mandate.MalformedAuthorization,
		header(`{` + root + `},"delegations":[],"delegations":[]}`): mandate.MalformedAuthorization,
		header(strings.Repeat("[", 40_000)):                         mandate.MalformedAuthorization,
		strings.Repeat("a", 64<<10+1):                               mandate.HeaderTooLarge,
	} {
		_, err := mandate.ParseChainHeader(text)
		wantCode(t, fmt.Sprintf("%.200q", text), err, code, mandate.NoDepth)
	}
}

func TestWhatWeWriteIsWhatAnotherWriterWrites(t *testing.T) {
	d := forge.New()
	d.Leaf()["purpose"] = `Luce & <gas> "€"`
	text, _ := d.Build()
	chain := must.Get(mandate.ParseChain(text))
	root := must.Get(chain.Mandates())[0]
	if got := must.Get(root.TransactionData()); got != chain.Root.TransactionData {
		t.Errorf("transaction data\n got %s\nwant %s", got, chain.Root.TransactionData)
	}
	if again := must.Get(mandate.ParseChainHeader(must.Get(chain.Header()))); !reflect.DeepEqual(again, chain) {
		t.Errorf("the header reads back as %+v", again)
	}
}

func TestDelegateSignsNothingThatWouldBeRefused(t *testing.T) {
	parent, key := received(nil), forge.Key("agent 0")
	child := func(changes object) mandate.Mandate {
		changes["id"], changes["delegation"] = "the-child", omit
		return received(changes).Mandate
	}
	link := must.Get(parent.Delegate(key, child(object{}), now))
	if got := must.Get(openLink(parent, link, now)); got.ID != "the-child" || got.Depth != 1 {
		t.Errorf("child: %+v", got)
	}
	_, err := parent.Delegate(key, child(object{"limits.total": 300_01}), now)
	wantCode(t, "a wider child", err, mandate.AttenuationViolation, 1)
	_, err = parent.Delegate(forge.Key("stranger"), child(object{}), now)
	wantCode(t, "another key", err, mandate.DelegationSignatureInvalid, 1)
	_, err = parent.Delegate(key, received(object{"delegation": omit}).Mandate, now)
	wantCode(t, "the parent's id", err, mandate.Malformed, 1)
}

// An empty list must never be written as an absent one, which allows anyone.
func TestNoPayeesIsNotAnyPayee(t *testing.T) {
	m := received(nil).Mandate
	m.Counterparties = []string{}
	_, err := m.TransactionData()
	wantCode(t, "an empty list of payees", err, mandate.Malformed, 0)
}

func TestExtendLeavesTheChainAlone(t *testing.T) {
	parent := mandate.Chain{Delegations: append(make([]string, 0, 5), "first")}
	left, right := parent.Extend("left"), parent.Extend("right")
	if len(parent.Delegations) != 1 || left.Delegations[1] != "left" || right.Delegations[1] != "right" {
		t.Errorf("%v, %v and %v", parent, left, right)
	}
}

func TestRefusalHidesItsCause(t *testing.T) {
	cause := errors.New("dial tcp 192.0.2.1: refused")
	for _, err := range []error{mandate.AsRefusal(cause), fmt.Errorf("wrapped: %w", mandate.Internal.Refuse("later").Because(cause))} {
		if strings.Contains(err.Error(), "dial") || !errors.Is(err, cause) || !errors.Is(err, mandate.Internal) || errors.Is(err, mandate.Replay) {
			t.Errorf("refusal: %v", err)
		}
	}
}

func openLink(parent *mandate.Received, link string, now time.Time) (*mandate.Received, error) {
	mandates, err := parent.Follow([]string{link}, now)
	if err != nil {
		return nil, err
	}
	return mandates[1], nil
}
