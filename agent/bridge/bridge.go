// Package bridge is an MCP server that lets an unmodified client act under a
// mandate. It holds the agent's key and chain, relays the client's messages to a
// gateway, and signs each call on a guarded tool.
//
// Make one with [New], then call [Bridge.ServeStdio] or serve it over HTTP on a
// loopback address. Whoever can reach it can spend.
package bridge

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/procura/procura/internal/loopback"
	"github.com/procura/procura/internal/mcpwire"
	"github.com/procura/procura/wallet/api"
)

// DefaultDuplicateWindow is how long an identical call counts as a retry of a
// payment that succeeded.
const DefaultDuplicateWindow = 10 * time.Minute

// Config says where a bridge relays to, and under which mandate.
type Config struct {
	// URL is the gateway's MCP endpoint: https, or http on loopback.
	URL string
	// Audience is the only one that the bridge signs for.
	Audience string
	// StateDir is made if it is missing. Several bridges may share it.
	StateDir string
	// Key is the agent's. If it is nil, one is kept in StateDir.
	Key crypto.Signer
	// ChainFile is read again when it changes.
	ChainFile string
	// Platform adds the tool request_mandate. It or ChainFile must be set.
	Platform *api.Client
	// Authorization is the header to send for a client that brings none.
	Authorization string
	// DuplicateWindow is [DefaultDuplicateWindow] if zero.
	DuplicateWindow time.Duration
	// Transport is [http.DefaultTransport] if nil.
	Transport http.RoundTripper
	Logger    *slog.Logger
}

// A Bridge is safe for concurrent use.
type Bridge struct {
	config  Config
	state   *state
	holder  *holder
	catalog catalog

	closed     context.Context
	close      context.CancelFunc
	background sync.WaitGroup
	collecting sync.Mutex
}

// New opens the state folder and the chain. It does not contact the gateway.
func New(config Config) (*Bridge, error) {
	switch u, err := url.Parse(config.URL); {
	case err != nil || !loopback.OrHTTPS(u) || u.User != nil:
		return nil, errors.New("the gateway's URL must be https, or http on loopback, since the chain travels over it, and may hold no password")
	case config.Audience == "":
		return nil, errors.New("the audience is missing: the name that the gateway is configured with, such as mcp://bank.example")
	case config.ChainFile == "" && config.Platform == nil:
		return nil, errors.New("a mandate is needed: give a key and its chain, or a platform to ask for one")
	case config.ChainFile != "" && config.Key == nil:
		return nil, errors.New("a chain needs the key that it was granted to")
	case config.DuplicateWindow < 0:
		return nil, errors.New("the duplicate window cannot be negative")
	}
	if config.Platform != nil {
		if u, err := url.Parse(config.Platform.URL); err != nil || !loopback.OrHTTPS(u) {
			return nil, api.ErrURL
		}
	}
	config.DuplicateWindow = cmp.Or(config.DuplicateWindow, DefaultDuplicateWindow)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Transport == nil {
		config.Transport = http.DefaultTransport
	}

	b := &Bridge{config: config}
	var err error
	if b.state, err = openState(config.StateDir); err != nil {
		return nil, err
	}
	if b.holder, err = newHolder(config, b.state); err != nil {
		return nil, err
	}
	b.closed, b.close = context.WithCancel(context.Background())
	b.every(time.Second, func() { b.holder.current() })
	b.every(time.Minute, b.sweep)
	if config.Platform != nil {
		b.every(time.Second, func() { _ = b.collect(b.closed) })
	}
	return b, nil
}

// Close ends the streams that only wait for news. Calls under way go on.
func (b *Bridge) Close() {
	b.close()
	b.background.Wait()
}

func (b *Bridge) every(interval time.Duration, work func()) {
	b.background.Go(func() {
		for work(); sleep(b.closed, interval); {
			work()
		}
	})
}

// sleep reports whether ctx lasted that long.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

func (b *Bridge) sweep() {
	if err := b.state.sweep(); err != nil {
		b.config.Logger.Warn("old payments could not be cleared from the state folder", "error", err)
	}
}

// exchange answers one message, whichever way it came.
func (b *Bridge) exchange(ctx context.Context, r *request) *reply {
	if !r.IsRequest() {
		if r.Method == mcpwire.MethodCall {
			return refuse(r, mcpwire.Invalid("%s needs an id", r.Method))
		}
		return b.relay(ctx, r, nil)
	}
	switch r.Method {
	case mcpwire.MethodCall:
		return b.call(ctx, r)
	case mcpwire.MethodListen:
		return b.listen(ctx, r)
	case mcpwire.MethodList:
		return b.relay(ctx, r, editResult(func(result *mcpwire.Object) { b.offer(result, !r.Params.Has("cursor")) }))
	case mcpwire.MethodInitialize, mcpwire.MethodDiscover:
		return b.relay(ctx, r, editResult(promiseListChanges))
	}
	return b.relay(ctx, r, nil)
}
