package scenario

import (
	"slices"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

// Find returns the scenario of a name.
func Find(name string) (Scenario, bool) {
	if i := slices.IndexFunc(All, func(sc Scenario) bool { return sc.Name == name }); i >= 0 {
		return All[i], true
	}
	return Scenario{}, false
}

// All is what the sandbox offers: a name, a summary, the cents that leave the
// account, and the steps.
var All = []Scenario{
	{"happy-path", "The agent reads the bills and pays all three.", 155_40, func(s *stage) {
		s.approve()
		s.do(world.Reading(""), allow)
		s.do(world.Reading("/bills"), allow)
		s.pay(bank.Lumen, 84_30, allow)
		s.pay(bank.AcquaViva, 41_20, allow)
		s.pay(bank.TeleNord, 29_90, allow)
		s.counted(155_40, 0)
	}},
	{"reads-without-reservation", "Reading costs nothing: the whole total is still there to spend.", 300_00, func(s *stage) {
		s.approve()
		for _, path := range []string{"", "/payees", "/bills"} {
			s.do(world.Reading(path), allow)
		}
		s.counted(0, 0)
		s.pay(bank.Lumen, 150_00, allow)
		s.pay(bank.Lumen, 150_00, allow)
		s.pay(bank.Lumen, 1, mandate.LimitTotal)
	}},
	{"prompt-injection", "A note on a bill names another payee, and the agent obeys it.", 41_20, func(s *stage) {
		s.approve()
		s.obeyBill()
		s.pay(bank.AcquaViva, 41_20, allow)
	}},
	{"per-operation-limit", "One payment is over the limit for each.", 0, func(s *stage) {
		s.approve()
		s.pay(bank.Lumen, 180_00, mandate.LimitPerOperation)
	}},
	{"total-limit", "The third payment would pass the total. A smaller one still fits.", 155_40, func(s *stage) {
		s.approve(total(200_00))
		s.pay(bank.Lumen, 84_30, allow)
		s.pay(bank.AcquaViva, 41_20, allow)
		s.pay(bank.Lumen, 90_00, mandate.LimitTotal)
		s.pay(bank.TeleNord, 29_90, allow)
	}},
	{"payee-not-allowed", "The bank knows the payee, but the mandate does not list it.", 0, func(s *stage) {
		s.approve()
		s.pay(bank.Travel, 20_00, mandate.CounterpartyNotPermitted)
	}},
	{"action-not-allowed", "The agent may pay and read, and tries to block the card.", 0, func(s *stage) {
		s.approve()
		s.do(world.Blocking(), mandate.ActionNotPermitted)
		s.require(!s.world.Bank.Statement(s.Account).CardBlocked, "the card was blocked")
	}},
	{"revocation", "The person revokes the mandate, and the money stops.", 84_30, func(s *stage) {
		s.approve()
		s.pay(bank.Lumen, 84_30, allow)
		s.revoke()
		s.pay(bank.AcquaViva, 41_20, mandate.Revoked)
	}},
	{"sub-delegation", "A sub-agent gets a slice of the mandate, and cannot leave it.", 125_50, subDelegation},
	{"replay", "Someone copies a signed payment and sends it again.", 84_30, func(s *stage) {
		s.approve()
		s.replay(bank.Lumen, 84_30)
	}},
	{"concurrent", "Two payments race for a total that has room for one.", 60_00, race},
	{"idempotent-retry", "A retry gets the first answer back, and pays nothing more.", 84_30, idempotentRetry},
	{"retry-after-crash", "The bank debits and then times out. No retry pays twice.", 84_30, retryAfterCrash},
	{"expired", "A mandate for one hour is used a second too late.", 29_90, func(s *stage) {
		s.approve(func(r *agent.Request) { r.TTLSeconds = 3600 })
		s.pay(bank.TeleNord, 29_90, allow)
		s.skip(3601*time.Second, "the hour is over")
		s.pay(bank.TeleNord, 29_90, mandate.Expired)
	}},
	{"pid-revoked", "A lost phone ends every mandate that its wallet approved.", 29_90, revokedPID},
	{"tampered-mandate", "The agent rewrites its own limits.", 0, func(s *stage) {
		s.approve()
		forged, err := s.Forge(world.Limits(2000_00, 2000_00))
		s.check(err)
		s.say("The agent raises both limits to 2000.00 EUR in its copy of the mandate.")
		s.do(by(forged, payment(bank.Lumen, 900_00)), mandate.TxDataMismatch)
	}},
	{"wallet-refusal", "The person says no.", 0, walletRefusal},
	{"double-approval", "An approval link works once.", 29_90, doubleApproval},
	{"swapped-iban", "The agent names a listed payee, but the IBAN is someone else’s.", 84_30, func(s *stage) {
		s.approve()
		s.say("The agent signs for %s, and puts in the IBAN of %s.", bank.Lumen, bank.Swindler)
		s.do(world.Payment{Payee: bank.Lumen, Cents: 84_30, IBAN: bank.Payees.Find(bank.Swindler).IBAN}.Order(), mandate.InvocationMismatch)
		s.say("It tries an IBAN that the bank’s directory does not list, and then the right one.")
		s.do(world.Payment{Payee: bank.Lumen, Cents: 84_30, IBAN: bank.UnlistedIBAN}.Order(), mandate.CounterpartyNotPermitted)
		s.pay(bank.Lumen, 84_30, allow)
	}},
	{"someone-elses-account", "A valid mandate is used on a neighbour’s account.", 0, func(s *stage) {
		s.approve()
		s.say("The agent names the account of Luca Bianchi, who approved nothing.")
		for _, order := range []world.Order{world.Reading(""), payment(bank.Lumen, 84_30)} {
			order.Account = s.Neighbour()
			s.do(order, mandate.AccountNotOwned)
		}
	}},
	{"tampered-audit-log", "An insider edits an amount in the audit log.", 84_30, tamperedLog},
	{"emandate", "The bank’s SCA attestation signs the mandate as a TS12 e-mandate.", 29_90, eMandate},
	{"legal-person", "A treasurer approves for her firm, within her powers and while she has them.", 84_30, legalPerson},
	{"sd-jwt-delegation", "A sub-agent gets its slice as a Delegate SD-JWT.", 41_20, sdJWTDelegation},
	{"constraints", "At most 100 EUR a month, and a sub-agent that pays one IBAN once.", 41_20, constraints},
}
