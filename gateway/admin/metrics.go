package admin

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier/ledger"
)

// Metrics are a gateway's Observer, and serve what it observed to Prometheus.
// Labels come only from the configuration and from fixed lists: no account,
// mandate or person is ever one.
type Metrics struct {
	http.Handler
	factory promauto.Factory

	decisions, outcomes    *prometheus.CounterVec
	decisionTime, callTime *prometheus.HistogramVec
	config                 *prometheus.GaugeVec
	reloads                *prometheus.CounterVec
	shadow                 shadowMetrics
}

// NewMetrics returns metrics that include the open reservations of l.
func NewMetrics(l *ledger.Ledger) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), &openReservations{ledger: l})
	f := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return f.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10)}, []string{"route"})
	}
	return &Metrics{
		Handler:      promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		factory:      f,
		decisions:    counter("procura_decisions_total", "Decisions, by route and by refusal code or allow.", "route", "code"),
		outcomes:     counter("procura_outcomes_total", "Calls let through, by what became of them.", "route", "outcome"),
		decisionTime: histogram("procura_decision_seconds", "Time to verify, reserve and audit a call."),
		callTime:     histogram("procura_call_seconds", "Time from a call's admission to its settlement."),
		config:       f.NewGaugeVec(prometheus.GaugeOpts{Name: "procura_config_info", Help: "The configuration in force."}, []string{"digest"}),
		reloads:      counter("procura_config_reloads_total", "Reloads, by whether they were applied or refused.", "result"),
		shadow: shadowMetrics{
			decisions: counter("procura_shadow_decisions_total", "Would-be decisions in shadow mode.", "route", "code"),
			outcomes:  counter("procura_shadow_outcomes_total", "Calls that shadow mode would allow, by what became of them.", "route", "outcome"),
			findings:  counter("procura_shadow_findings_total", "Requests in shadow mode that no mandate could allow.", "route", "finding"),
		},
	}
}

// Decided counts a decision.
func (m *Metrics) Decided(route string, code mandate.Code, took time.Duration) {
	m.decisions.WithLabelValues(route, cmp.Or(code.Lower(), "allow")).Inc()
	if took > 0 {
		m.decisionTime.WithLabelValues(route).Observe(took.Seconds())
	}
}

// Settled counts an outcome.
func (m *Metrics) Settled(route string, outcome ledger.Outcome, took time.Duration) {
	m.outcomes.WithLabelValues(route, string(outcome)).Inc()
	m.callTime.WithLabelValues(route).Observe(took.Seconds())
}

// SetConfig publishes which configuration is in force.
func (m *Metrics) SetConfig(digest string) {
	m.config.Reset()
	m.config.WithLabelValues(digest).Set(1)
}

// Reloaded counts a reload, with the error that refused it or nil.
func (m *Metrics) Reloaded(err error) {
	result := "applied"
	if err != nil {
		result = "refused"
	}
	m.reloads.WithLabelValues(result).Inc()
}

// Gauge adds a value that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Counter is like Gauge, for a value that only rises or starts again at 0.
func (m *Metrics) Counter(name, help string, read func() float64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read)
}

// openReservations counts what is unsettled. Anyone may scrape, so the store is
// read at most once in countInterval.
type openReservations struct {
	ledger *ledger.Ledger

	mu      sync.Mutex
	counted time.Time
	// kinds is nil if the store could not be read: a gap, not a reassuring 0.
	kinds map[string]*openKind
}

type openKind struct {
	count  int
	oldest time.Time
}

const (
	countInterval = 2 * time.Second
	maxCounted    = 100_000
)

var (
	openCount  = prometheus.NewDesc("procura_open_reservations", "Unsettled reservations of all gateways, up to 100,000.", []string{"state"}, nil)
	openOldest = prometheus.NewDesc("procura_oldest_open_reservation_seconds", "Age of the oldest unsettled reservation.", []string{"state"}, nil)
)

func (o *openReservations) Describe(out chan<- *prometheus.Desc) {
	out <- openCount
	out <- openOldest
}

func (o *openReservations) Collect(out chan<- prometheus.Metric) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.counted) >= countInterval {
		o.kinds, o.counted = o.count(), time.Now()
	}
	for state, kind := range o.kinds {
		var age time.Duration
		if kind.count > 0 {
			age = time.Since(kind.oldest)
		}
		out <- prometheus.MustNewConstMetric(openCount, prometheus.GaugeValue, float64(kind.count), state)
		out <- prometheus.MustNewConstMetric(openOldest, prometheus.GaugeValue, age.Seconds(), state)
	}
}

func (o *openReservations) count() map[string]*openKind {
	if o.ledger.Err() != nil {
		return nil
	}
	kinds := map[string]*openKind{"pending": {}, "unknown": {}, "accepted": {}}
	seen := 0
	for r, err := range o.ledger.Unsettled(context.Background(), "") {
		if err != nil {
			return nil
		}
		kind := kinds[Standing(r)]
		if kind.count++; kind.count == 1 {
			kind.oldest = r.Created
		}
		if seen++; seen == maxCounted {
			break
		}
	}
	return kinds
}

// Standing is a reservation's state, except that an unknown one which the
// upstream took and has not settled yet is "accepted".
func Standing(r ledger.Reservation) string {
	if r.State == ledger.Unknown && r.Accepted {
		return "accepted"
	}
	return string(r.State)
}
