package daemon

import (
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/serve"
)

func (g *Gateway) prepareAdmin() (err error) {
	c := g.config
	if c.Admin == nil {
		return nil
	}
	if g.admin.token, err = c.Secret("/admin/token_file", c.Admin.TokenFile); err != nil {
		return err
	}
	g.admin.tls, err = c.ServerTLS("/admin", c.Admin.Listener)
	return err
}

func (g *Gateway) openAdmin() (err error) {
	c := g.config
	if c.Admin == nil {
		return nil
	}
	if g.admin.server, err = serve.Listen(c.Admin.Listen, g.admin.tls, g.logger); err != nil {
		return Failure{c.File.Errorf("/admin/listen", "%w", err)}
	}
	g.admin.metrics = g.newMetrics()
	g.guard.Observer = g.admin.metrics
	return nil
}

func (g *Gateway) adminHandler() http.Handler {
	return admin.Handler(admin.Config{Verifier: g.guard.Verifier, Token: g.admin.token, Ready: g.ready, Metrics: g.admin.metrics, Logger: g.logger})
}

func (g *Gateway) ready() error {
	if g.draining.Load() {
		return errors.New("the gateway is shutting down")
	}
	return errors.Join(g.ledger.Err(), g.log.Err())
}

func (g *Gateway) newMetrics() *admin.Metrics {
	m := admin.NewMetrics(g.ledger)
	m.SetConfig(g.config.File.Digest())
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
	m.Gauge("procura_status_list_age_seconds", "Age of the oldest status list in use.", func() float64 {
		return max(g.trust.Issuers.OldestStatusList(), g.trust.Publishers.OldestStatusList()).Seconds()
	})
	m.Gauge("procura_certificate_expiry_timestamp_seconds", "When the first configured certificate expires; 0 if there is none.", func() float64 {
		var first time.Time
		for _, expiry := range []time.Time{g.trust.Issuers.EarliestExpiry(), g.trust.Publishers.EarliestExpiry(), expiryOf(g.tls), expiryOf(g.admin.tls)} {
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

// adminSide is the gateway's second listener, if it has one.
type adminSide struct {
	token   string
	tls     *tls.Config
	server  *serve.Server
	metrics *admin.Metrics
}
