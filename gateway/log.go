package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"golang.org/x/time/rate"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// strangerLines bounds the lines that anyone can cause without a valid invocation.
var strangerLines = rate.NewLimiter(10, 100)

type traceKey struct{}

// Traced returns r's context, from which the guard's log lines take r's trace id.
func Traced(r *http.Request) context.Context {
	if parent := r.Header["Traceparent"]; len(parent) == 1 {
		return context.WithValue(r.Context(), traceKey{}, parent[0])
	}
	return r.Context()
}

// traceparent is the header of W3C Trace Context, with room for later versions.
var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(-|$)`)

// log writes one line. Its attributes must never hold the caller's own text: a
// route's name will do, and a path, an account or a refusal's detail will not.
func (g *Guard) log(ctx context.Context, level slog.Level, message string, attributes ...slog.Attr) {
	parent, _ := ctx.Value(traceKey{}).(string)
	if match := traceparent.FindStringSubmatch(parent); match != nil {
		attributes = append(attributes, slog.String("trace_id", match[1]))
	}
	g.logger().LogAttrs(ctx, level, message, attributes...)
}

func (g *Guard) logs(ctx context.Context, level slog.Level) bool {
	return g.logger().Enabled(ctx, level)
}

// message keeps a would-be decision from reading as a real one.
func (o *Operation) message(text string) string {
	if o.shadow {
		return "shadow: " + text
	}
	return text
}

func (o *Operation) logAllowed(ctx context.Context, call *verifier.Verified, took time.Duration) {
	if o.guard.logs(ctx, slog.LevelDebug) {
		o.guard.log(ctx, slog.LevelDebug, o.message("allowed"),
			slog.String("decision", call.ID()), slog.String("route", o.target.Name), slog.Float64("seconds", took.Seconds()))
	}
}

func (o *Operation) logSettled(ctx context.Context, call *verifier.Verified, result ledger.Result) {
	if o.guard.logs(ctx, slog.LevelDebug) {
		o.guard.log(ctx, slog.LevelDebug, o.message("settled"), slog.String("decision", call.ID()), slog.String("route", o.target.Name),
			slog.String("outcome", string(result.Outcome)), slog.Int("status", result.Status))
	}
}

// logRefused gives a line to each refusal that has an audit record of its own,
// so the log is as hard to flood as the audit log is.
func (o *Operation) logRefused(ctx context.Context, refusal *mandate.Refusal) {
	level := slog.LevelInfo
	switch {
	case isTrouble(refusal):
		if level = slog.LevelError; !o.trouble.Allow() {
			return
		}
	case refusal.Decision == "":
		o.guard.logCounted(ctx, o.message("refused"), o.target.Name, refusal.Code)
		return
	}
	attributes := []slog.Attr{slog.String("route", o.target.Name), slog.String("code", refusal.Code.Lower())}
	if refusal.Decision != "" {
		attributes = append(attributes, slog.String("decision", refusal.Decision))
	}
	if level == slog.LevelError || refusal.Code == mandate.PolicyDenied {
		attributes = append(attributes, slog.String("error", cmp.Or(refusal.Cause, error(refusal)).Error()))
	}
	o.guard.log(ctx, level, o.message("refused"), attributes...)
}

// isTrouble reports whether a refusal is the operator's to cure.
func isTrouble(refusal *mandate.Refusal) bool {
	if refusal.Code == mandate.PolicyDenied {
		return refusal.Cause != nil && !errors.Is(refusal.Cause, verifier.ErrDenied)
	}
	return refusal.Code.HTTPStatus() >= http.StatusInternalServerError || refusal.Code == mandate.StatusUntrusted
}

func (g *Guard) logCounted(ctx context.Context, message, route string, code mandate.Code) {
	if g.logs(ctx, slog.LevelDebug) && strangerLines.Allow() {
		g.log(ctx, slog.LevelDebug, message, slog.String("route", route), slog.String("code", code.Lower()))
	}
}
