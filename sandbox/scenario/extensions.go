package scenario

import (
	"encoding/json/jsontext"
	"net/http"
	"strconv"
	"strings"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
	"github.com/procura/procura/statuslist"
)

func eMandate(s *stage) {
	s.approve(func(r *agent.Request) { r.EMandate = mandate.SCACredential })
	holder, err := s.Agent()
	s.check(err)
	s.require(holder.Chain().Root.Presentations[mandate.SCACredential] != "", "no SCA attestation signed the mandate")
	s.pay(bank.TeleNord, 29_90, allow)
	s.pay(bank.Lumen, 180_00, mandate.LimitPerOperation)
}

func legalPerson(s *stage) {
	forCompany := func(r *agent.Request) {
		r.Purpose, r.Principal = "Pay the firm’s bills", &mandate.Principal{Type: mandate.LegalPerson, EUID: world.Company, Role: "treasurer"}
	}
	s.ask(forCompany, total(2000_00))
	code := s.refusedByPlatform("She approves more than her role allows", s.Approve(s.ctx), http.StatusBadRequest)
	s.require(code == mandate.RoleExceeded.Lower(), "the platform refused with %s", code)
	s.approve(forCompany)
	s.pay(bank.Lumen, 84_30, allow)
	s.check(s.RevokeRole())
	s.skip(statuslist.MaxAge, "no call relies on an older list of roles")
	s.pay(bank.AcquaViva, 41_20, mandate.AttestationRevoked)
}

func sdJWTDelegation(s *stage) {
	s.approve()
	child, err := s.Delegate(agent.Request{Counterparties: []string{bank.AcquaViva}, Limits: world.Limits(50_00, 60_00), SDJWT: true})
	s.check(err)
	s.require(strings.HasSuffix(child.Chain().Delegations[0], "~"), "the link is no SD-JWT")
	s.say("The link is a Delegate SD-JWT. It binds the sub-agent as any other does.")
	s.do(by(child, payment(bank.AcquaViva, 41_20)), allow)
	s.do(by(child, payment(bank.AcquaViva, 30_00)), mandate.LimitTotal)
}

func constraints(s *stage) {
	s.approve(func(r *agent.Request) {
		r.Constraints = &mandate.Constraints{Periods: []mandate.Period{{Per: mandate.Month, Total: new(int64(100_00))}}}
	})
	s.pay(bank.Lumen, 120_00, mandate.LimitPeriod)
	iban := jsontext.Value(strconv.Quote(bank.Payees.Find(bank.AcquaViva).IBAN))
	child, err := s.Delegate(agent.Request{Constraints: &mandate.Constraints{
		Uses: new(int64(1)), Arguments: []mandate.ArgumentRule{{At: "/body/iban", In: []jsontext.Value{iban}}},
	}})
	s.check(err)
	s.do(by(child, payment(bank.TeleNord, 29_90)), mandate.ArgumentNotPermitted)
	s.do(by(child, payment(bank.AcquaViva, 41_20)), allow)
	s.do(by(child, payment(bank.AcquaViva, 41_20)), mandate.LimitUses)
}
