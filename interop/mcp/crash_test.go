package mcp_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
)

func kill(pid int) { must.Get(0, must.Get(os.FindProcess(pid)).Kill()) }

func TestKilledInMidPayment(t *testing.T) {
	for _, victim := range []string{"bridge", "gateway", "server"} {
		t.Run(victim, func(t *testing.T) {
			bank := openBank(newSite(t))
			// With no duplicate window to speak of, only the saved idem can stop a second payment.
			args := append(bank.BridgeArgs(bank.Approve(testworld.Limits(100_00, 300_00))), "--duplicate-window", "1ms")
			a := startAssistant(t, args)
			bank.Write("book.hold", nil)
			a.send("pay", bill)
			await(t, "the payment", func() bool { return len(bank.payments()) == 1 })

			switch victim {
			case "bridge":
				kill(a.bridgePID)
			case "gateway":
				bank.Gateway.Kill()
			case "server":
				kill(must.Get(strconv.Atoi(bank.payments()[0])))
			}
			if lost := a.receive(); !lost.IsError || victim != "bridge" && !strings.Contains(lost.Text, "not known whether") {
				t.Fatalf("the interrupted call said %+v", lost)
			}
			must.Get(0, os.Remove(bank.Path("book.hold")))

			switch victim {
			case "bridge":
				a = startAssistant(t, args)
				await(t, "the stored answer", func() bool { return strings.Contains(a.call("pay", bill).Text, "stored answer") })
			case "gateway":
				a.want("pay", bill, "not known whether")
				bank.StartGateway()
				fallthrough
			case "server":
				a.want("pay", bill, "DENY IDEMPOTENCY_")
				startAssistant(t, args).want("pay", bill, "DENY IDEMPOTENCY_")
			}
			if got := len(bank.payments()); got != 1 {
				t.Fatalf("%d payments were made", got)
			}
			a.want("pay", arguments{"payee": "water.example", "cents": 1}, "paid 1")
		})
	}
}
