package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/serve"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/store"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
)

// A Gateway is a gateway's file, opened.
type Gateway struct {
	config  *config.Gateway
	logger  *slog.Logger
	closers closers

	trust  verifier.Config
	tls    *tls.Config
	log    *audit.Log
	ledger *ledger.Ledger
	guard  *gateway.Guard
	proxy  *gateway.Handler
	mcp    *mcp.Proxy
	server *serve.Server
	admin  adminSide

	draining atomic.Bool
}

// CheckGateway finds every fault that a start would find in the file and in the
// files that it names. It creates nothing and leaves the store alone.
func CheckGateway(c *config.Gateway, logger *slog.Logger) error {
	g := &Gateway{config: c, logger: logger}
	return errors.Join(g.prepare(), g.closers.close())
}

// OpenGateway opens the store and the audit log, and binds the address. Call Run
// next.
func OpenGateway(ctx context.Context, c *config.Gateway, logger *slog.Logger) (*Gateway, error) {
	g := &Gateway{config: c, logger: logger}
	err := g.prepare()
	if err == nil {
		err = g.open(ctx)
	}
	if err != nil {
		_ = g.closers.close()
		return nil, err
	}
	return g, nil
}

// prepare does all that has no effect outside the process.
func (g *Gateway) prepare() (err error) {
	c := g.config
	if g.tls, err = c.ServerTLS("", c.Listener); err != nil {
		return err
	}
	if _, err := auditKey(&c.Service, false); err != nil {
		return err
	}
	if err := g.prepareAdmin(); err != nil {
		return err
	}
	upstreams, err := c.OpenUpstreams()
	if err != nil {
		return err
	}
	if len(c.Routes) == 0 && len(c.MCP) == 0 {
		return c.File.Errorf("/routes", `list at least one route, or an MCP server under mcp; "procura init" writes an example`)
	}
	g.guard = &gateway.Guard{Audience: c.Audience, Logger: g.logger}
	if g.guard.Payees, err = c.OpenPayees(); err != nil {
		return err
	}
	if g.guard.Owners, err = c.OpenOwners(); err != nil {
		return err
	}
	if g.proxy, err = g.guard.Proxy(c.Routes, upstreams); err != nil {
		return c.Locate(err)
	}
	if g.mcp, err = openMCP(c, g.guard, upstreams); err != nil {
		return err
	}
	if g.trust, err = c.OpenTrust(g.logger); err != nil {
		return err
	}
	g.closers.addFunc(g.trust.Issuers.Close)
	g.closers.addFunc(g.trust.Publishers.Close)
	return nil
}

func (g *Gateway) open(ctx context.Context) error {
	c := g.config
	log, opened, err := openState(ctx, &c.Service, &g.closers)
	if err != nil {
		return err
	}
	g.log = log
	if err := g.openLedger(ctx, opened, ledger.Options{Log: log, Create: !storeurl.Shared(c.Store), Logger: g.logger}); err != nil {
		return err
	}
	g.ledger.Trail(configurationEvent{c.File.Digest()})

	if g.server, err = serve.Listen(c.Listen, g.tls, g.logger); err != nil {
		return Failure{c.File.Errorf("/listen", "%w", err)}
	}
	if err := g.openAdmin(); err != nil {
		return errors.Join(err, g.server.Close())
	}
	return nil
}

// A configurationEvent records which file the decisions after it were made under.
type configurationEvent struct {
	Digest string `json:"sha256"`
}

func (configurationEvent) EventName() string { return "configuration" }

func (g *Gateway) openLedger(ctx context.Context, s store.Store, opts ledger.Options) (err error) {
	if g.ledger, err = ledger.Open(ctx, s, opts); err != nil {
		return Failure{err}
	}
	g.closers.add(g.ledger.Close)
	settings := g.trust
	settings.Ledger, settings.Rate = g.ledger, *g.config.Rate
	g.guard.Verifier = verifier.New(settings)
	g.closers.addFunc(g.guard.Verifier.Close)
	return nil
}

// URL is where the gateway listens.
func (g *Gateway) URL() string { return g.server.URL }

// Run announces the address on out and serves until ctx ends. It then lets the
// calls under way finish, and closes the ledger and the log.
func (g *Gateway) Run(ctx context.Context, out io.Writer) error {
	for _, warning := range g.config.Warnings() {
		g.logger.Warn(warning)
	}
	g.server.Announce(out)
	if server := g.admin.server; server != nil {
		fmt.Fprintf(out, "admin API on %s\n", server.URL)
		// It outlives the drain, so that health checks can see it.
		adminCtx, stop := context.WithCancel(context.Background())
		stopped := make(chan error, 1)
		go func() { stopped <- server.Run(adminCtx, g.adminHandler(), 10*time.Second) }()
		g.closers.add(func() error {
			stop()
			return <-stopped
		})
	}
	context.AfterFunc(ctx, func() { g.draining.Store(true) })
	context.AfterFunc(ctx, g.mcp.Drain)
	g.closers.addFunc(g.mcp.Close)
	err := g.server.Run(ctx, g.mcp.Handler(g.proxy), g.drainTime())
	if err = errors.Join(err, g.closers.close()); err != nil {
		return Failure{err}
	}
	return nil
}

// drainTime lets the slowest upstream answer, since a call cut short would be
// left unknown.
func (g *Gateway) drainTime() time.Duration {
	longest := ledger.DefaultTimeout
	for _, upstream := range g.config.Upstreams {
		longest = max(longest, upstream.Timeout)
	}
	return longest + 5*time.Second
}
