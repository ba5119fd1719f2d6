package daemon

import (
	"context"
	"crypto/tls"
	"net/http"
	"os"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/keyref"
)

// A configurationEvent records which files the decisions after it were made under.
type configurationEvent struct {
	Digest string `json:"sha256"`
	Policy string `json:"policy_sha256,omitempty"`
}

func (configurationEvent) EventName() string { return "configuration" }

// A refusedReloadEvent leaves the reason to the gateway's own log, since it may
// quote the file.
type refusedReloadEvent struct{}

func (refusedReloadEvent) EventName() string { return "configuration.refused" }

func (g *Gateway) reloadOn(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		err := g.reload(ctx)
		if g.metrics != nil {
			g.metrics.Reloaded(err)
		}
		if err != nil {
			g.ledger.Trail(refusedReloadEvent{})
			g.logger.Error("the configuration was not reloaded, and nothing has changed", "error", keyref.Scrub(err.Error()))
		} else {
			g.logger.Info("reloaded the configuration", "sha256", g.current.Load().config.File.Digest())
		}
	}
}

func (g *Gateway) reload(ctx context.Context) error {
	old := g.current.Load()
	c, err := config.LoadGateway(old.config.File.Name())
	if err != nil {
		return err
	}
	if err := c.CheckReload(old.config); err != nil {
		return err
	}
	s, err := prepare(c, g.logger, old)
	if err != nil {
		return err
	}
	if err := g.openShadow(ctx, c); err != nil {
		_ = s.closers.close()
		return err
	}
	s.mcp.Succeed(old.mcp)
	g.enact(s)
	g.retiring.Go(func() {
		old.inUse.Lock()
		_ = old.closers.close()
	})
	return nil
}

// enact puts prepared settings in force. It cannot fail.
func (g *Gateway) enact(s *settings) {
	s.useLedgers(g.ledger, g.shadow)
	g.attachAdmin(s)
	g.server.ExtendDrain(s.drainTime())
	g.level.Set(s.config.Log.Threshold())
	g.ledger.Trail(configurationEvent{s.config.File.Digest(), s.policyDigest})
	g.current.Store(s)
	if g.metrics != nil {
		g.metrics.SetConfig(s.config.File.Digest())
	}
	for _, warning := range s.config.Warnings() {
		g.logger.Warn(warning)
	}
}

// underSettings serves each request, to its end, under the settings that were in
// force when it arrived.
func (g *Gateway) underSettings(handler func(*settings) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := g.current.Load()
		// Settings are locked only after others have replaced them.
		for !s.inUse.TryRLock() {
			s = g.current.Load()
		}
		defer s.inUse.RUnlock()
		handler(s).ServeHTTP(w, r)
	})
}

func agentsTLS(s *settings) *tls.Config    { return s.tls }
func operatorsTLS(s *settings) *tls.Config { return s.adminTLS }

// reloadable returns a listener's TLS settings, or nil, with the certificate that
// is in force at each handshake.
func (g *Gateway) reloadable(first *settings, of func(*settings) *tls.Config) *tls.Config {
	config := of(first).Clone()
	if config != nil {
		config.Certificates = nil
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &of(g.current.Load()).Certificates[0], nil
		}
	}
	return config
}
