package world

import (
	"net"
	"testing"

	"github.com/procura/procura/sandbox/bank"
)

func TestLoopback(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := New(t.Context(), Options{Loopback: true})
	check(err)
	defer w.Close()
	visit, err := w.NewVisit()
	check(err)
	check(visit.Ask(t.Context(), Household()))
	check(visit.Approve(t.Context()))
	call, err := visit.Pay(t.Context(), Payment{Payee: bank.Lumen, Cents: 1})
	check(err)
	if call.Verdict != Allowed || call.Header.Get("Date") == "" || len(w.Servers) != 4 {
		t.Errorf("no server allowed the payment: %+v, from %v", call, w.Servers)
	}
	check(w.Stop())
	for _, server := range w.Servers {
		if conn, err := net.Dial("tcp", server.URL.Host); err == nil {
			conn.Close()
			t.Errorf("%s still listens", server.Name)
		}
	}
}
