package admin

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// shadowMetrics have names of their own, so that no sum over the real ones takes
// them in.
type shadowMetrics struct{ decisions, outcomes, findings *prometheus.CounterVec }

// Shadow returns the observer of the routes that are in shadow mode.
func (m *Metrics) Shadow() gateway.ShadowObserver { return &m.shadow }

func (m *shadowMetrics) Decided(route string, code mandate.Code, _ time.Duration) {
	m.decisions.WithLabelValues(route, cmp.Or(code.Lower(), "allow")).Inc()
}

func (m *shadowMetrics) Settled(route string, outcome ledger.Outcome, _ time.Duration) {
	m.outcomes.WithLabelValues(route, string(outcome)).Inc()
}

func (m *shadowMetrics) Found(route string, finding gateway.Finding) {
	m.findings.WithLabelValues(route, string(finding)).Inc()
}
