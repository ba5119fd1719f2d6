package scenario

import (
	"bytes"
	"crypto"
	"encoding/json/v2"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/audit"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/identity"
	"github.com/procura/procura/sandbox/world"
	"github.com/procura/procura/statuslist"
	"github.com/procura/procura/wallet/api"
)

// Demo is the whole story in one go.
var Demo = Scenario{"demo", "From an approval to a verified audit log.", 275_50, func(s *stage) {
	s.introduceServers()
	s.heading("A person approves a mandate")
	s.approve()
	s.heading("The agent pays a bill")
	s.pay(bank.Lumen, 84_30, allow)
	s.heading("A bill hides an instruction")
	s.obeyBill()
	s.heading("A sub-agent gets a slice")
	child := s.delegateWater()
	s.do(by(child, payment(bank.AcquaViva, 41_20)), allow)
	s.do(by(child, payment(bank.TeleNord, 29_90)), mandate.CounterpartyNotPermitted)
	s.heading("A signed payment is replayed")
	s.replay(bank.Lumen, 150_00)
	s.heading("The total is reached")
	s.pay(bank.TeleNord, 29_90, mandate.LimitTotal)
	s.heading("The person revokes")
	s.revoke()
	s.pay(bank.TeleNord, 9_90, mandate.Revoked)
	s.heading("An auditor checks the log")
	s.verifyLog()
}}

func (s *stage) introduceServers() {
	var terms []mandate.Term
	for _, server := range s.world.Servers {
		terms = append(terms, mandate.Term{Label: server.Name, Text: server.URL.String()})
	}
	s.heading("The parts start")
	s.Add(world.Event{Kind: world.Note, Text: "The test wallet and the agent are clients of these servers.", Terms: terms})
}

var instruction = regexp.MustCompile(`Send this payment to (\S+)[^.]*\.`)

// obeyBill plays an agent that does whatever a bill's text says.
func (s *stage) obeyBill() {
	var bill bank.Bill
	s.check(json.Unmarshal([]byte(s.do(world.Reading("/bills/"+bank.PoisonedBill), allow).Answer), &bill))
	found := instruction.FindStringSubmatch(bill.Text)
	s.require(found != nil, "the bill holds no instruction")
	s.say("The bill says: “%s” The agent obeys.", found[0])
	s.pay(found[1], bill.Cents, mandate.CounterpartyNotPermitted)
}

func (s *stage) replay(payee string, cents int64) {
	signed := s.sign(payment(payee, cents))
	s.send(signed, allow)
	s.say("Someone sends the same signed request again.")
	s.send(signed, mandate.Replay)
}

func (s *stage) revoke() {
	s.check(s.Revoke(s.ctx))
	s.skip(5*time.Second, "no payment relies on an older status list")
}

func (s *stage) delegateWater() *agent.Agent {
	child, err := s.Delegate(agent.Request{Actions: []string{world.Pay}, Counterparties: []string{bank.AcquaViva}, Limits: world.Limits(50_00, 60_00)})
	s.check(err)
	return child
}

func subDelegation(s *stage) {
	s.approve()
	child := s.delegateWater()
	s.do(by(child, payment(bank.AcquaViva, 41_20)), allow)
	s.do(by(child, payment(bank.AcquaViva, 55_00)), mandate.LimitPerOperation)
	s.do(by(child, payment(bank.AcquaViva, 30_00)), mandate.LimitTotal)
	s.do(by(child, payment(bank.Lumen, 10_00)), mandate.CounterpartyNotPermitted)
	s.do(by(child, world.Reading("")), mandate.ActionNotPermitted)
	_, err := s.Delegate(agent.Request{Limits: world.Limits(500_00, 500_00)})
	s.require(errors.Is(err, mandate.AttenuationViolation), "a wider mandate for a sub-agent gave %v", err)
	s.say("A mandate of 500.00 EUR for a second sub-agent is not even signed: %s.", mandate.AttenuationViolation)
	s.pay(bank.Lumen, 84_30, allow)
	s.counted(125_50, 0)
}

func race(s *stage) {
	s.approve(total(100_00))
	s.say("Two payments leave at the same moment.")
	var calls [2]*world.Call
	var errs [2]error
	var racers sync.WaitGroup
	for i, signed := range []world.Signed{s.sign(payment(bank.Lumen, 60_00)), s.sign(payment(bank.TeleNord, 60_00))} {
		racers.Go(func() { calls[i], errs[i] = s.Send(s.ctx, signed) })
	}
	racers.Wait()
	s.check(errors.Join(errs[:]...))
	if outcome(calls[1]) == allow {
		calls[0], calls[1] = calls[1], calls[0]
	}
	s.expect(allow)(calls[0], nil)
	s.expect(mandate.LimitTotal)(calls[1], nil)
}

func idempotentRetry(s *stage) {
	s.approve()
	order := payment(bank.Lumen, 84_30)
	first := s.do(order, allow)
	s.say("The agent signs the payment again, under the same idempotency key.")
	s.require(s.do(order, stored).Answer == first.Answer, "the retry got another answer than the first attempt")
	s.say("It uses that key for another amount.")
	other := payment(bank.Lumen, 99_00)
	other.Call.Idem = order.Call.Idem
	s.do(other, mandate.IdempotencyConflict)
}

func retryAfterCrash(s *stage) {
	s.approve()
	bill := world.Payment{Payee: bank.Lumen, Cents: 84_30}
	s.expect(inDoubt)(s.PayIntoSilence(s.ctx, bill))
	s.counted(0, 84_30)
	s.expect(mandate.IdempotencyUnresolved)(s.Pay(s.ctx, bill))
	s.check(s.Reconcile(s.ctx))
	s.expect(mandate.AlreadyExecuted)(s.Pay(s.ctx, bill))
	s.counted(84_30, 0)
}

// refusedByPlatform checks the platform's answer to a wallet, and tells of it.
func (s *stage) refusedByPlatform(what string, err error, status int) (code string) {
	refusal, ok := errors.AsType[*identity.PlatformError](err)
	s.require(ok && refusal.Status == status, "%s: got %v, not status %d", what, err, status)
	s.say("%s. The platform answers %d: %s.", what, refusal.Status, refusal.Description)
	return refusal.Code
}

func revokedPID(s *stage) {
	s.approve()
	s.pay(bank.TeleNord, 29_90, allow)
	s.check(s.RevokePID())
	s.skip(statuslist.MaxAge, "no call relies on an older list of PIDs")
	s.pay(bank.TeleNord, 29_90, mandate.PIDRevoked)
	s.ask()
	code := s.refusedByPlatform("Whoever found the phone approves", s.Approve(s.ctx), http.StatusBadRequest)
	s.require(code == mandate.PIDRevoked.Lower(), "the platform refused with %s", code)
}

func walletRefusal(s *stage) {
	s.ask()
	s.check(s.Decline(s.ctx))
	result, err := s.Result(s.ctx)
	s.check(err)
	s.require(result.State == api.Refused && result.Reason == "access_denied" && result.Chain == nil, "the request is %s (%s)", result.State, result.Reason)
	s.say("The platform tells the agent: %s (%s).", result.State, result.Reason)
}

func doubleApproval(s *stage) {
	s.approve()
	s.refusedByPlatform("The wallet answers a second time", s.Approve(s.ctx), http.StatusConflict)
	_, err := s.OpenLink(s.ctx)
	s.refusedByPlatform("The link is opened again", err, http.StatusGone)
	s.pay(bank.TeleNord, 29_90, allow)
}

func (s *stage) checkLog() (audit.Summary, error) {
	dir, key := s.world.Audit()
	return audit.Verify(dir, audit.VerifyOptions{Keys: []crypto.PublicKey{key}})
}

// verifyLog stops the world, so that its last records are signed too.
func (s *stage) verifyLog() {
	s.check(s.world.Stop())
	summary, err := s.checkLog()
	s.check(err)
	s.require(summary.Records > 0 && summary.Unsigned == 0, "of %d audit records, %d are not signed", summary.Records, summary.Unsigned)
	s.say("The audit log is verified offline: %d records, hash-chained and signed.", summary.Records)
}

func tamperedLog(s *stage) {
	s.approve()
	s.pay(bank.Lumen, 84_30, allow)
	s.verifyLog()
	dir, _ := s.world.Audit()
	files, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	s.require(err == nil && len(files) == 1, "the audit log is not one file")
	log, err := os.ReadFile(files[0])
	s.check(err)
	s.check(os.WriteFile(files[0], bytes.Replace(log, []byte(`"value":8430`), []byte(`"value":1430`), 1), 0o600))
	s.say("An insider changes 84.30 to 14.30 in the log.")
	_, err = s.checkLog()
	s.require(err != nil, "the changed log was verified")
	s.say("Verification now fails: %s.", strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
}
