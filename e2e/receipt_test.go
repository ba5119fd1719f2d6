//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/receipt"
)

func TestReceiptsProveWhatALogMustHold(t *testing.T) {
	t.Parallel()
	w, b := testworld.New(t), newBank(t)
	n := newNode(t, w, "data", b.URL, "receipts: {key: receipts.pem}")
	key := must.Get(keys.Create(n.path("receipts.pem"))).Public()
	n.start().stop()
	segment := must.Get(filepath.Glob(n.path("audit/*.jsonl")))[0]
	before := must.Get(os.ReadFile(segment))
	n.start()

	ask := func(p payment, prefer string) string {
		request := p.to(n.server.URL)
		request.Header.Set("Prefer", prefer)
		response, err := client.Do(request)
		must.Succeed(t, err)
		defer response.Body.Close()
		return response.Header.Get(receipt.Header)
	}
	agent := w.Approve(testworld.Limits(100, 1000))
	first := order{Cents: 100}.sign(agent, once)
	verify := []string{"audit", "verify", "audit", "--key", "audit.pem", "--receipt-key", "receipts.pem"}
	var files []string
	for i, tc := range []struct {
		payment payment
		cents   int64
		fate    fate
		want    string
	}{
		{first, 100, paid, "ALLOW executed"},
		{order{Cents: 7}.sign(agent), 7, declined, "ALLOW not-executed"},
		{order{Cents: 8}.sign(agent), 8, paidThenDropped, "ALLOW unknown"},
		{order{Cents: 101}.sign(agent), 101, paid, "DENY LIMIT_PER_OPERATION"},
		{order{Cents: 100}.sign(agent, once), 100, paid, "DENY ALREADY_EXECUTED"},
	} {
		b.setFate(func() fate { return tc.fate })
		signed := ask(tc.payment, "return=minimal, Receipt")
		r := must.Get(receipt.Open(signed, key))
		if got := r.Decision + " " + string(r.Code) + r.Outcome; got != tc.want || r.Amount.Value != tc.cents ||
			r.InvocationHash != b64.Hash(tc.payment.invocation) || r.Issuer != testworld.Audience || r.IssuedAt == 0 {
			t.Errorf("got %+v, want %s", r, tc.want)
		}
		name := fmt.Sprintf("%d.jws", i)
		n.write(name, "Procura-Receipt: "+signed+"\r\n")
		files = append(files, "--receipt", name)
	}

	if r := must.Get(receipt.Open(ask(first, "receipt"), key)); r.Code != "REPLAY" || r.Audit != nil {
		t.Errorf("a replay's receipt: %+v", r)
	}
	forged := order{Cents: 1}.sign(agent)
	forged.invocation = order{Cents: 1}.sign(w.Approve()).invocation
	if ask(forged, "receipt") != "" || ask(order{Cents: 1}.sign(agent), "return=minimal") != "" {
		t.Error("a forged call, or one that did not ask, got a receipt")
	}

	// A receipt's record is on disk before the receipt is sent.
	n.kill()
	contains(t, n.run(0, append(verify, files...)...), "of the receipt 0.jws: payments.transfer of 1.00 EUR, ALLOW executed", "4.jws")
	contains(t, n.run(1, "audit", "verify", "audit", "--key", "audit.pem", "--receipt", "0.jws"), "none of the given keys signed it")

	// Cut back, and then written anew with the real key, the log verifies by itself.
	must.Succeed(t, os.WriteFile(segment, before, 0o600))
	n.run(0, verify...)
	contains(t, n.run(1, append(verify, "--receipt", "0.jws")...), "was removed")
	must.Succeed(t, os.RemoveAll(n.path("data")))
	n.start()
	for range 5 {
		n.pay(order{Cents: 1}.sign(agent)).want(t, 200, "")
	}
	n.stop()
	n.run(0, verify...)
	contains(t, n.run(1, append(verify, "--receipt", "0.jws")...), "was changed or removed")
}
