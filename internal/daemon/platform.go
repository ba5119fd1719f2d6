package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/serve"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/wallet/platform"
)

// platformDrain is longer than a wallet's answer may take.
const platformDrain = 20 * time.Second

// RunPlatform announces the platform's address on out and serves until ctx ends.
func RunPlatform(ctx context.Context, c *config.Platform, logger *slog.Logger, out io.Writer) (err error) {
	var opened closers
	defer func() {
		if closing := opened.close(); closing != nil {
			err = errors.Join(err, Failure{closing})
		}
	}()
	tls, err := c.ServerTLS("", c.Listener)
	if err != nil {
		return err
	}
	p, err := openPlatform(ctx, c, logger, &opened)
	if err != nil {
		return err
	}
	server, err := serve.Listen(c.Listen, tls, logger)
	if err != nil {
		return Failure{c.File.Errorf("/listen", "%w", err)}
	}
	logger.Info("the platform is ready", "public_url", c.PublicURL, "client_id", p.ClientID())
	server.Announce(out)
	if err := server.Run(ctx, p, platformDrain); err != nil {
		return Failure{err}
	}
	return nil
}

func openPlatform(ctx context.Context, c *config.Platform, logger *slog.Logger, opened *closers) (*platform.Platform, error) {
	if err := c.CheckStore(); err != nil {
		return nil, err
	}
	settings, err := c.Open()
	if err != nil {
		return nil, err
	}
	trust, err := c.OpenTrust(logger)
	if err != nil {
		return nil, err
	}
	opened.addFunc(trust.Issuers.Close)
	opened.addFunc(trust.Publishers.Close)
	opened.addFunc(trust.Extensions.Close)
	settings.Wallet.Verifier, settings.Logger = verifier.New(trust), logger
	opened.addFunc(settings.Wallet.Verifier.Close)

	if settings.Audit, settings.Store, err = openState(ctx, &c.Service, opened); err != nil {
		return nil, err
	}
	p, err := platform.New(settings)
	if err != nil {
		return nil, c.Locate(err)
	}
	if len(trust.Platforms) > 0 && !slices.Contains(trust.Platforms, p.ClientID()) {
		return nil, c.File.Errorf("/trust/platforms", "leaves out this platform, %s, which could then accept no approval", p.ClientID())
	}
	return p, nil
}
