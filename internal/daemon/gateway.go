package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/serve"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/store/embedded"
	"github.com/procura/procura/verifier/ledger"
)

// A Gateway is a gateway's file, opened. Its own fields last from start to end;
// what a reload may change is in its settings.
type Gateway struct {
	logger  *slog.Logger
	level   slog.LevelVar
	closers closers

	log            *audit.Log
	ledger, shadow *ledger.Ledger
	server         *serve.Server
	// admin and metrics are nil without an admin listener.
	admin   *serve.Server
	metrics *admin.Metrics

	current  atomic.Pointer[settings]
	retiring sync.WaitGroup
	draining atomic.Bool
}

// CheckGateway finds every fault that a start would find in the file and in the
// files that it names. It creates nothing and leaves the store alone.
func CheckGateway(c *config.Gateway, logger *slog.Logger) error {
	s, err := prepare(c, logger, nil)
	if err != nil {
		return err
	}
	return s.closers.close()
}

// OpenGateway opens the store and the audit log, and binds the address. It logs
// to out. Call Run next.
func OpenGateway(ctx context.Context, c *config.Gateway, out io.Writer) (*Gateway, error) {
	g := new(Gateway)
	g.level.Set(c.Log.Threshold())
	g.logger = c.Log.Logger(out, &g.level)
	s, err := prepare(c, g.logger, nil)
	if err != nil {
		return nil, err
	}
	if err := g.open(ctx, s); err != nil {
		_ = s.closers.close()
		_ = g.closers.close()
		return nil, err
	}
	return g, nil
}

func (g *Gateway) open(ctx context.Context, s *settings) error {
	c := s.config
	log, opened, err := openState(ctx, &c.Service, &g.closers)
	if err != nil {
		return err
	}
	g.log = log
	if g.ledger, err = ledger.Open(ctx, opened, ledger.Options{Log: log, Create: !storeurl.Shared(c.Store), Logger: g.logger}); err != nil {
		return Failure{err}
	}
	g.closers.add(g.ledger.Close)
	if err := g.openShadow(ctx, c); err != nil {
		return err
	}
	if g.server, err = serve.Listen(c.Listen, g.reloadable(s, agentsTLS), g.logger); err != nil {
		return Failure{c.File.Errorf("/listen", "%w", err)}
	}
	if err := g.openAdmin(s); err != nil {
		return errors.Join(err, g.server.Close())
	}
	g.enact(s)
	return nil
}

// openShadow opens the shadow ledger when a route first needs it. It has no audit
// log: nothing depends on it, and deleting its folder starts it afresh.
func (g *Gateway) openShadow(ctx context.Context, c *config.Gateway) error {
	if g.shadow != nil || !c.HasShadows() {
		return nil
	}
	folder, err := embedded.Open(c.ShadowStore, embedded.Options{})
	if err != nil {
		return Failure{c.File.Errorf("/shadow_store", "%w", err)}
	}
	if g.shadow, err = ledger.Open(ctx, folder, ledger.Options{Create: true, Logger: g.logger.With("ledger", "shadow")}); err != nil {
		return Failure{c.File.Errorf("/shadow_store", "%w", errors.Join(err, folder.Close()))}
	}
	g.closers.add(folder.Close)
	g.closers.add(g.shadow.Close)
	return nil
}

// URL is where the gateway listens.
func (g *Gateway) URL() string { return g.server.URL }

// Run announces the address on out and serves until ctx ends. It then lets the
// calls under way finish, and closes the ledger and the log. Each signal on
// reloads, which may be nil, makes it read its file again.
func (g *Gateway) Run(ctx context.Context, out io.Writer, reloads <-chan os.Signal) error {
	g.server.Announce(out)
	adminCtx, stopAdmin := context.WithCancel(context.Background())
	var adminErr error
	var running sync.WaitGroup
	if g.admin != nil {
		fmt.Fprintf(out, "admin API on %s\n", g.admin.URL)
		running.Go(func() { adminErr = g.admin.Run(adminCtx, g.underSettings(operatorsHandler), 10*time.Second) })
	}
	ctx, stop := context.WithCancel(ctx)
	running.Go(func() {
		g.reloadOn(ctx, reloads)
		g.current.Load().mcp.Drain()
	})
	context.AfterFunc(ctx, func() { g.draining.Store(true) })

	err := g.server.Run(ctx, g.underSettings(agentsHandler), 0)
	stop()
	// The admin listener outlives the drain, so that health checks can see it.
	stopAdmin()
	running.Wait()
	g.retiring.Wait()
	if err = errors.Join(err, adminErr, g.current.Load().closers.close(), g.closers.close()); err != nil {
		return Failure{err}
	}
	return nil
}

func agentsHandler(s *settings) http.Handler    { return s.agents }
func operatorsHandler(s *settings) http.Handler { return s.operators }
