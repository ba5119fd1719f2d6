package daemon

import (
	"crypto/tls"
	"errors"
	"time"

	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/serve"
)

func (g *Gateway) openAdmin(s *settings) (err error) {
	c := s.config
	if c.Admin == nil {
		return nil
	}
	if g.admin, err = serve.Listen(c.Admin.Listen, g.reloadable(s, operatorsTLS), g.logger); err != nil {
		return Failure{c.File.Errorf("/admin/listen", "%w", err)}
	}
	g.metrics = g.newMetrics()
	return nil
}

func (g *Gateway) attachAdmin(s *settings) {
	if g.admin != nil {
		s.guard.Observer, s.guard.Shadow.Observer = g.metrics, g.metrics.Shadow()
		s.operators = admin.Handler(admin.Config{Verifier: s.guard.Verifier, Token: s.adminToken, Ready: g.ready, Metrics: g.metrics, Logger: g.logger})
	}
}

func (g *Gateway) ready() error {
	if g.draining.Load() {
		return errors.New("the gateway is shutting down")
	}
	return errors.Join(g.ledger.Err(), g.log.Err())
}

func (g *Gateway) newMetrics() *admin.Metrics {
	m := admin.NewMetrics(g.ledger)
	up := func(err func() error) func() float64 {
		return func() float64 {
			if err() != nil {
				return 0
			}
			return 1
		}
	}
	m.Gauge("procura_ledger_up", "1 while the ledger can admit calls.", up(g.ledger.Err))
	m.Gauge("procura_audit_up", "1 while the audit log can be written and signed.", up(g.log.Err))
	m.Counter("procura_chain_cache_misses_total", "Calls whose chain had to be read anew, forgeries included.", func() float64 {
		return float64(g.current.Load().guard.Verifier.CacheMisses())
	})
	m.Gauge("procura_status_list_age_seconds", "Age of the oldest status list in use.", func() float64 {
		trust := &g.current.Load().verification
		oldest := trust.Publishers.OldestStatusList()
		for _, issuers := range append(trust.Extensions.Issuers(), trust.Issuers) {
			oldest = max(oldest, issuers.OldestStatusList())
		}
		return oldest.Seconds()
	})
	m.Gauge("procura_certificate_expiry_timestamp_seconds", "When the first configured certificate expires; 0 if there is none.", func() float64 {
		var first time.Time
		s := g.current.Load()
		expiries := []time.Time{s.verification.Publishers.EarliestExpiry(), expiryOf(s.tls), expiryOf(s.adminTLS)}
		for _, issuers := range append(s.verification.Extensions.Issuers(), s.verification.Issuers) {
			expiries = append(expiries, issuers.EarliestExpiry())
		}
		for _, expiry := range expiries {
			if first.IsZero() || !expiry.IsZero() && expiry.Before(first) {
				first = expiry
			}
		}
		return float64(max(first.Unix(), 0))
	})
	return m
}

func expiryOf(config *tls.Config) time.Time {
	if config == nil {
		return time.Time{}
	}
	return config.Certificates[0].Leaf.NotAfter
}
