package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
)

const (
	defaultMaxAttempts = 4
	defaultMaxWait     = 10 * time.Second
	firstBackoff       = 250 * time.Millisecond
)

// An UnknownOutcomeError says that a call may have run. Repeating it with the
// same Idem, under the same root mandate, is safe; any other way may run it twice.
type UnknownOutcomeError struct {
	Idem string
	// Err is what ended the last attempt.
	Err error
}

func (e *UnknownOutcomeError) Error() string {
	return fmt.Sprintf("the call may have run; repeat it only with idem %s: %v", e.Idem, e.Err)
}

// Unwrap returns Err.
func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// An attempt is the result of sending one signed request.
type attempt struct {
	resp    *http.Response
	refusal *mandate.Refusal
	err     error
}

func (t *Transport) retry(ctx context.Context, idem string, sign func() (*http.Request, error)) (*http.Response, error) {
	maxWait, inDoubt := cmp.Or(t.MaxWait, defaultMaxWait), false
	fail := func(err error) (*http.Response, error) {
		if inDoubt && idem != "" {
			err = &UnknownOutcomeError{idem, err}
		}
		return nil, err
	}
	for n, backoff := 1, firstBackoff; ; n, backoff = n+1, min(2*backoff, maxWait) {
		req, err := sign()
		if err != nil {
			return fail(err)
		}
		a := t.send(req)
		inDoubt = inDoubt || a.mayHaveRun()
		wait := max(a.retryAfter(), min(backoff/2+rand.N(backoff/2+1), maxWait))
		if !a.isWorthRetrying() || n >= cmp.Or(t.MaxAttempts, defaultMaxAttempts) || wait > maxWait || ctx.Err() != nil {
			if a.err != nil {
				return fail(a.err)
			}
			if cause := a.hidesOutcome(); inDoubt && idem != "" && cause != nil {
				a.resp.Body.Close()
				return fail(cause)
			}
			return a.resp, nil
		}
		if a.resp != nil {
			a.resp.Body.Close()
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return fail(context.Cause(ctx))
		}
	}
}

func (t *Transport) send(req *http.Request) attempt {
	base := t.Base
	if base == nil {
		base = http.DefaultTransport
	}
	resp, err := base.RoundTrip(req) //nolint:bodyclose // retry closes it or hands it to the caller.
	if err != nil {
		return attempt{err: err}
	}
	// Callers log resp.Request, and the chain is personal data.
	resp.Request = req.Clone(req.Context())
	resp.Request.Header.Del(binding.HeaderChain)
	resp.Request.Header.Del(binding.HeaderInvocation)
	return attempt{resp: resp, refusal: ReadRefusal(resp)}
}

func (a attempt) code() mandate.Code {
	if a.refusal == nil {
		return ""
	}
	return a.refusal.Code
}

// hasTwin reports whether the guard has seen this call before. Our nonce was
// new, so a replay means that something on the way sent the request twice.
func (a attempt) hasTwin() bool {
	return a.code() == mandate.IdempotencyInProgress || a.code() == mandate.Replay
}

func (a attempt) hasBadCertificate() bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](a.err)
	return ok
}

func (a attempt) isWorthRetrying() bool {
	if a.err != nil {
		return !a.hasBadCertificate()
	}
	return a.hasTwin() || a.resp.StatusCode == http.StatusServiceUnavailable || a.resp.StatusCode == http.StatusTooManyRequests
}

func (a attempt) mayHaveRun() bool {
	if a.err != nil {
		op, ok := errors.AsType[*net.OpError](a.err)
		return (!ok || op.Op != "dial") && !a.hasBadCertificate()
	}
	return a.hasTwin() || a.refusal == nil && a.resp.StatusCode == http.StatusServiceUnavailable
}

// hidesOutcome returns an answer that reads like "not run" while saying nothing of
// earlier attempts: the mandate may have expired between two of them, or a proxy
// may have turned the last away before it reached the guard.
func (a attempt) hidesOutcome() error {
	switch a.code() {
	case mandate.AlreadyExecuted, mandate.IdempotencyInProgress, mandate.IdempotencyUnresolved:
		return nil
	case "":
		if a.resp.StatusCode/100 == 4 && a.resp.Header.Get(binding.HeaderDecision) == "" && a.resp.Header.Get(binding.HeaderReplay) == "" {
			return fmt.Errorf("the last attempt got HTTP %d, which may not have come through the guard", a.resp.StatusCode)
		}
		return nil
	}
	return a.refusal
}

// retryAfter reads the header in both of its forms (RFC 9110, section 10.2.3).
func (a attempt) retryAfter() time.Duration {
	if a.resp == nil {
		return 0
	}
	value := a.resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}
