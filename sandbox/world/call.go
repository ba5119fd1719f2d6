package world

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/bank"
)

// MaxCalls bounds what one visit adds to memory, the ledger and the audit log.
const MaxCalls = 100

// maxChainBytes bounds a visit's different chains together, since the verifier keeps each.
const maxChainBytes = 128 << 10

// The reasons for which a visit takes no more calls.
var (
	ErrTooManyCalls = fmt.Errorf("a sandbox mandate makes at most %d calls, under chains of %d KiB in all; ask for a new one", MaxCalls, maxChainBytes>>10)
	ErrEnded        = errors.New("this visit to the sandbox has ended; ask for a new mandate")
)

// A Verdict is what came of a call.
type Verdict string

// The verdicts. All but Denied and Repeated reached the bank.
const (
	Allowed Verdict = "ALLOW"
	Denied  Verdict = "DENY"
	// Repeated is an earlier attempt's stored answer.
	Repeated Verdict = "STORED"
	// Rejected is the bank's own no, and InDoubt its failure to say.
	Rejected Verdict = "REJECTED"
	InDoubt  Verdict = "UNKNOWN"
)

// A Call is one request to the bank, and its answer. It holds nothing with which
// the request could be made again: no chain, and no signature.
type Call struct {
	// Title says what the agent signed, in words.
	Title     string       `json:"title"`
	Reference string       `json:"reference,omitempty"`
	Verdict   Verdict      `json:"verdict"`
	Code      mandate.Code `json:"code,omitempty"`
	Reason    string       `json:"reason,omitempty"`
	Checks    []Check      `json:"checks"`

	Request    string `json:"request"`
	Body       string `json:"body,omitempty"`
	Invocation string `json:"invocation"`
	Status     int    `json:"status"`
	Answer     string `json:"answer"`
	// Audited is false if the gateway only counts such a call.
	Audited bool        `json:"audited"`
	Header  http.Header `json:"-"`
}

// Send puts a request to the gateway, and records what comes of it even if the
// sender hangs up.
func (v *Visit) Send(ctx context.Context, s Signed) (*Call, error) {
	ctx = context.WithoutCancel(ctx)
	request, err := s.request(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.countCall(s.Header.Get(binding.HeaderChain)); err != nil {
		return nil, err
	}
	w := v.world
	w.running.RLock()
	defer w.running.RUnlock()
	if w.closers == nil {
		return nil, ErrEnded
	}

	event := &Event{Kind: Called}
	w.trail.follow(b64.Hash(s.Header.Get(binding.HeaderInvocation)), v.filer(event))
	answer := httptest.NewRecorder()
	w.gateway.ServeHTTP(answer, request)
	w.trail.expect()

	var mandates []*mandate.Received
	if chain, err := mandate.ParseChainHeader(s.Header.Get(binding.HeaderChain)); err == nil {
		// A chain that cannot be read has been refused, which is all that is shown of it.
		mandates, _ = chain.Mandates()
	}
	call := describe(s, answer, max(len(mandates), 1))
	v.learn(mandates)
	err = v.takeStock(ctx, call.Verdict == InDoubt)
	v.publish(event, func() { event.Text, event.Call = call.Title, call })
	return call, err
}

func (v *Visit) countCall(chain string) error {
	v.acting.Lock()
	defer v.acting.Unlock()
	hash, chainBytes := b64.Hash(chain), v.chainBytes
	if !v.chains[hash] {
		chainBytes += len(chain)
	}
	if v.calls == MaxCalls || chainBytes > maxChainBytes {
		return ErrTooManyCalls
	}
	v.calls, v.chainBytes, v.chains[hash] = v.calls+1, chainBytes, true
	return nil
}

func describe(s Signed, answer *httptest.ResponseRecorder, mandates int) *Call {
	c := &Call{
		Request: clip(s.Method+" "+s.Target, 200), Body: clip(string(s.Body), 800),
		Status: answer.Code, Answer: answer.Body.String(), Header: answer.Header(),
	}
	var invocation mandate.Invocation
	if token, err := jws.Parse(s.Header.Get(binding.HeaderInvocation)); err == nil && json.Unmarshal(token.Payload, &invocation) == nil {
		c.Invocation = clip(string(token.Payload), 1000)
	}
	var payment bank.Payment
	if json.Unmarshal(s.Body, &payment) == nil {
		c.Reference = clip(payment.Reference, 4*bank.MaxReference)
	}
	if c.Title = clip(title(invocation, s.Target), 200); mandates > 1 {
		c.Title = "Sub-agent: " + c.Title
	}

	response := answer.Result()
	defer response.Body.Close()
	refusal := agent.ReadRefusal(response)
	switch {
	case refusal != nil:
		c.Verdict, c.Code, c.Reason = Denied, refusal.Code, Sentence(cmp.Or(refusal.Detail, refusal.Code.Title()))
	case c.Header.Get(binding.HeaderReplay) != "":
		c.Verdict, c.Reason = Repeated, "This payment has already run. The gateway answers from its ledger, and the bank hears nothing."
		refusal = mandate.AlreadyExecuted.Refuse("")
	case c.Status >= http.StatusInternalServerError:
		c.Verdict, c.Reason = InDoubt, "The bank did not say whether it paid. The amount stays held, and the gateway never sends it again by itself."
	case c.Status >= http.StatusMultipleChoices:
		c.Verdict, c.Reason = Rejected, "The mandate allows this, but the bank said no. Nothing is spent."
	default:
		c.Verdict = Allowed
	}
	c.Checks, c.Audited = checksOf(refusal, mandates, invocation.Amount != nil)
	return c
}

func title(invocation mandate.Invocation, target string) string {
	path, _, _ := strings.Cut(target, "?")
	_, below, _ := strings.Cut(strings.TrimPrefix(path, bank.Accounts), "/")
	bill, isBill := strings.CutPrefix(below, "bills/")
	switch {
	case invocation.Amount != nil:
		return fmt.Sprintf("Pay %s to %s", invocation.Amount, invocation.Counterparty)
	case invocation.Action == BlockCard:
		return "Block the card"
	case invocation.Action != Read:
		return "Call " + path
	case isBill:
		return "Read bill " + bill
	case below != "":
		return "List the " + below
	}
	return "Read the balance"
}

// Sentence returns an error's text as a sentence, for people.
func Sentence(text string) string {
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}

// clip also copies, so that a short piece does not keep a long request alive.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}
