package agent_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stripe/stripe-go/v87"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

func payment(cents int64) agent.Call {
	return agent.Call{Action: "payments.transfer", Counterparty: "water.example", Amount: &mandate.Amount{Value: cents, Currency: "EUR"}}
}

func request(ctx context.Context, method, address string, format binding.Format, body string) *http.Request {
	req := must.Get(http.NewRequestWithContext(ctx, method, address, strings.NewReader(body)))
	req.Header.Set("Content-Type", format.MediaType())
	return req
}

func (b *bank) payRequest(t *testing.T) *http.Request {
	return request(withPayment(t.Context(), 4250), "POST", b.server.URL+"/json", binding.JSON, `{"amount":4250}`)
}

// send returns the answer's body, or the refusal in it as an error.
func send(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	refusal := agent.ReadRefusal(resp)
	body := string(must.Get(io.ReadAll(resp.Body)))
	if resp.Request.Header.Get(binding.HeaderChain) != "" || req.Header.Get(binding.HeaderChain) != "" {
		return "", errors.New("the caller can see the chain in a request")
	}
	if refusal != nil {
		return body, refusal
	}
	return body, nil
}

func (b *bank) mustSend(t *testing.T, req *http.Request) {
	t.Helper()
	if body, err := send(b.transport.Client(), req); err != nil || body != `{"id":"p-1"}` {
		t.Fatalf("%s: got %s, %v", req.URL, body, err)
	}
}

func (b *bank) readRequest(t *testing.T) *http.Request {
	return request(agent.WithCall(t.Context(), agent.Call{Action: "read"}), "GET", b.server.URL+"/balance?t=1&t=a+b", "", "")
}

func TestEveryKindOfRequest(t *testing.T) {
	for _, start := range []func(*httptest.Server){plainHTTP, http2} {
		b := newBank(t, start, nil)
		ctx := withPayment(t.Context(), 4250)
		b.mustSend(t, b.payRequest(t))
		b.mustSend(t, b.payRequest(t))
		b.mustSend(t, request(ctx, "POST", b.server.URL+"/v1/transfers", binding.Form, "amount=4250&note=a+b"))
		b.mustSend(t, request(ctx, "POST", b.server.URL+"/xml", binding.XML, "<Amount>4250</Amount>"))
		b.mustSend(t, request(ctx, "POST", b.server.URL+"/bodiless?amount=4250", "", ""))
		b.mustSend(t, b.readRequest(t))
		b.wantCounts(t, 6, 6)
	}
}

func TestARefusalIsAnAnswer(t *testing.T) {
	b := newBank(t, plainHTTP, nil)
	body, err := send(b.transport.Client(), request(withPayment(t.Context(), 150_01), "POST", b.server.URL+"/json", binding.JSON, `{"amount":15001}`))
	if refusal := mandate.AsRefusal(err); refusal.Code != mandate.LimitPerOperation || refusal.At != 0 || !strings.Contains(body, "limit_per_operation") {
		t.Errorf("got %v with the body %s", err, body)
	}
	b.wantCounts(t, 1, 0)
}

// loseAnswer runs the given request and then drops its connection.
func loseAnswer(lost int64) edge {
	return func(n int64, w http.ResponseWriter, r *http.Request, guard http.Handler) {
		if n == lost {
			guard.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		guard.ServeHTTP(w, r)
	}
}

func TestALostAnswerIsFetchedAgain(t *testing.T) {
	for _, start := range []func(*httptest.Server){plainHTTP, http2} {
		b := newBank(t, start, loseAnswer(1))
		b.mustSend(t, b.payRequest(t))
		b.wantCounts(t, 2, 1)
	}
}

func TestNetHTTPNeverSendsAgain(t *testing.T) {
	for _, bodiless := range []bool{false, true} {
		b := newBank(t, plainHTTP, loseAnswer(2))
		b.transport.MaxAttempts = 1
		b.mustSend(t, b.readRequest(t)) // Only a reused connection is retried.
		pay := func(ctx context.Context) *http.Request {
			if bodiless {
				return request(ctx, "POST", b.server.URL+"/bodiless?amount=4250", "", "")
			}
			return b.payRequest(t).WithContext(ctx)
		}
		req := pay(withPayment(t.Context(), 4250))
		req.Header.Set("Idempotency-Key", "order 7")
		_, err := send(b.transport.Client(), req)
		unknown, ok := errors.AsType[*agent.UnknownOutcomeError](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		b.wantCounts(t, 2, 2)

		again := payment(4250)
		again.Idem = unknown.Idem
		b.mustSend(t, pay(agent.WithCall(t.Context(), again)))
		b.wantCounts(t, 3, 2)
	}
}

func TestARefusedRetryDoesNotSayThatNothingRan(t *testing.T) {
	var b *bank
	b = newBank(t, plainHTTP, func(n int64, w http.ResponseWriter, r *http.Request, guard http.Handler) {
		if n == 2 {
			b.Advance(8 * 24 * time.Hour)
		}
		loseAnswer(1)(n, w, r, guard)
	})
	_, err := send(b.transport.Client(), b.payRequest(t))
	if _, ok := errors.AsType[*agent.UnknownOutcomeError](err); !ok || !errors.Is(err, mandate.Expired) {
		t.Errorf("got %v", err)
	}
	b.wantCounts(t, 2, 1)
}

func TestAProxysRefusalDoesNotSayThatNothingRan(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusNotFound} {
		b := newBank(t, plainHTTP, func(n int64, w http.ResponseWriter, r *http.Request, guard http.Handler) {
			if n == 1 {
				loseAnswer(1)(n, w, r, guard)
			}
			w.WriteHeader(status)
		})
		b.transport.MaxWait = time.Millisecond
		_, err := send(b.transport.Client(), b.payRequest(t))
		if _, ok := errors.AsType[*agent.UnknownOutcomeError](err); !ok {
			t.Errorf("after %d got %v", status, err)
		}
		if _, err := send(b.transport.Client(), b.payRequest(t)); err != nil {
			t.Errorf("a call that never ran got %v", err)
		}
	}
}

func TestTheAPIsRefusalSaysThatNothingRan(t *testing.T) {
	b := newBank(t, plainHTTP, loseAnswer(1))
	req := b.payRequest(t)
	req.URL.RawQuery = "decline"
	if _, err := send(b.transport.Client(), req); err != nil {
		t.Error(err)
	}
	b.wantCounts(t, 2, 0)
}

func TestACallNeverSentIsNotInDoubt(t *testing.T) {
	b := newBank(t, http2, nil)
	b.transport.Base, b.transport.MaxWait = nil, time.Millisecond
	for _, want := range []string{"certificate", "refused"} {
		_, err := send(b.transport.Client(), b.payRequest(t))
		if _, unknown := errors.AsType[*agent.UnknownOutcomeError](err); err == nil || unknown || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a plain error with %q", err, want)
		}
		b.server.Close()
	}
}

func TestOnlyThePinnedOriginIsSignedFor(t *testing.T) {
	other := newBank(t, plainHTTP, nil)
	b := newBank(t, plainHTTP, func(n int64, w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, map[int64]string{1: other.server.URL + "/json", 2: "/elsewhere", 3: "/"}[n], http.StatusTemporaryRedirect)
	})
	following := &http.Client{Transport: b.transport}
	for range 2 {
		if _, err := send(following, b.payRequest(t)); err == nil || !strings.Contains(err.Error(), "redirect") {
			t.Errorf("following a redirect: %v", err)
		}
	}
	if _, err := send(b.transport.Client(), b.payRequest(t)); err != nil {
		t.Errorf("the redirect was not handed back: %v", err)
	}
	if _, err := send(following, other.payRequest(t)); err == nil || !strings.Contains(err.Error(), "signs only for") {
		t.Errorf("calling another origin: %v", err)
	}
	b.wantCounts(t, 3, 0)
	other.wantCounts(t, 0, 0)
}

func TestWhatCannotBeSignedIsNotSent(t *testing.T) {
	b := newBank(t, plainHTTP, nil)
	ctx, address := withPayment(t.Context(), 1), b.server.URL+"/json"
	for want, req := range map[string]*http.Request{
		"agent.WithCall":   request(t.Context(), "POST", address, binding.JSON, `{}`),
		"MALFORMED_BODY":   request(ctx, "POST", address, binding.JSON, `{"a":1,"a":2}`),
		"MALFORMED_TARGET": request(ctx, "POST", address+"/../x", binding.JSON, `{}`),
		"BODY_TOO_LARGE":   request(ctx, "POST", address, binding.JSON, strings.Repeat(" ", binding.MaxBodyBytes+1)),
	} {
		if _, err := send(b.transport.Client(), req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	b.wantCounts(t, 0, 0)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestRetries(t *testing.T) {
	holder := approve(testworld.New(t))
	for _, c := range []struct {
		code       mandate.Code
		retryAfter string
		deadline   time.Duration
		attempts   int
		took       time.Duration
	}{
		{mandate.StatusUnavailable, "5", time.Hour, 4, 15 * time.Second},
		{mandate.RateLimited, "2", time.Hour, 4, 6 * time.Second},
		{mandate.IdempotencyInProgress, "5", time.Hour, 4, 15 * time.Second},
		{mandate.IdempotencyInProgress, "5", 7 * time.Second, 2, 7 * time.Second},
		{mandate.RateLimited, "3600", time.Hour, 1, 0},
		{mandate.RateLimited, "99999999999999999999", time.Hour, 1, 0},
		{mandate.RateLimited, "Fri, 01 Jan 2100 00:00:00 GMT", time.Hour, 1, 0},
		{mandate.IdempotencyUnresolved, "1", time.Hour, 1, 0},
		{mandate.ProcessingError, "1", time.Hour, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			nonces, idems, start := map[string]bool{}, map[string]bool{}, time.Now()
			transport := &agent.Transport{Agent: holder, Audience: testworld.Audience, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				invocation := must.Get(holder.Mandate().OpenInvocation(req.Header.Get(binding.HeaderInvocation), time.Now()))
				nonces[invocation.Nonce], idems[invocation.Idem] = true, true
				w := httptest.NewRecorder()
				w.Header().Set("Content-Type", binding.ProblemMediaType)
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.code.HTTPStatus())
				err := json.MarshalWrite(w, binding.NewProblem(c.code.Refuse("no")))
				return w.Result(), err
			})}
			ctx, cancel := context.WithTimeout(withPayment(t.Context(), 1), c.deadline)
			defer cancel()
			_, err := send(transport.Client(), request(ctx, "POST", "https://BANK.example:443/json", binding.JSON, `{}`))
			_, unknown := errors.AsType[*agent.UnknownOutcomeError](err)
			if errors.Is(err, c.code) == (ctx.Err() != nil) || unknown != (ctx.Err() != nil) {
				t.Errorf("%+v: got %v", c, err)
			}
			if len(nonces) != c.attempts || len(idems) != 1 || idems[""] || time.Since(start) != c.took {
				t.Errorf("%+v: %d nonces and %d idems in %v", c, len(nonces), len(idems), time.Since(start))
			}
		})
	}
}

func TestStripeClient(t *testing.T) {
	b := newBank(t, plainHTTP, loseAnswer(1))
	b.transport.MaxAttempts = 1 // The retry is then Stripe's own.
	b.transport.Describe = func(_ *http.Request, body []byte) (agent.Call, error) {
		cents, err := strconv.ParseInt(must.Get(url.ParseQuery(string(body))).Get("amount"), 10, 64)
		return payment(cents), err
	}
	client := stripe.NewClient("sk_test_unused", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:           &b.server.URL,
		HTTPClient:    b.transport.Client(),
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))
	transfer, err := client.V1Transfers.Create(t.Context(), &stripe.TransferCreateParams{
		Amount: new(int64(4250)), Currency: new("eur"), Destination: new("acct_W"), Metadata: map[string]string{"invoice": "7; paid"},
	})
	if err != nil || transfer.ID != "p-1" {
		t.Fatalf("got %v, %v", transfer, err)
	}
	b.wantCounts(t, 2, 1)
}
