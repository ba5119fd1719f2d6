// Package service runs a program that has the guard inside it, from a gateway's
// configuration file. The program gets all that "procura gateway" does around its
// proxy: trust, the ledger in any store, the audit log, policy, TLS, bounds on slow
// clients, the admin API and metrics.
//
// It links every store's driver. To choose them, or to use a server of your own, fill
// in a [gateway.Guard] yourself, as the example of package verifier begins to.
package service

import (
	"context"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/daemon"
)

// Run serves what handler returns until ctx ends or the process is told to stop,
// and then lets the calls under way finish. It logs to standard error.
//
// The file has no routes, mcp or upstreams: handler states them, with
// [gateway.Guard.Protect] or sdkguard.Protect. It may first set the guard's Payees
// and Owners. The guard gets its Verifier only after handler has returned.
func Run(ctx context.Context, file string, handler func(*gateway.Guard) (http.Handler, error)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once draining has begun, a second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	settings, err := config.LoadGateway(file)
	if err != nil {
		return err
	}
	// Whoever lists a route here would believe that it is guarded.
	if len(settings.Routes)+len(settings.MCP)+len(settings.Upstreams) > 0 {
		return settings.File.Errorf("", "this program states its own routes and tools; remove routes, mcp and upstreams")
	}
	settings.Program = handler
	running, err := daemon.OpenGateway(ctx, settings, os.Stderr)
	if err != nil {
		return err
	}
	return running.Run(ctx, os.Stderr, nil)
}
