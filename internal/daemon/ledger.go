package daemon

import (
	"context"
	"crypto"
	"errors"

	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/store"
	"github.com/procura/procura/verifier/ledger"
)

// InitLedger creates an empty ledger in the gateway's store.
func InitLedger(ctx context.Context, c *config.Gateway) error {
	return withStore(ctx, c, func(s store.Store) error { return ledger.Init(ctx, s, c.Audit.Dir) })
}

// RecoverLedger rebuilds the ledger in the gateway's store. The folders and the
// keys default to the gateway's own.
func RecoverLedger(ctx context.Context, c *config.Gateway, opts ledger.RecoverOptions) (report ledger.Recovery, err error) {
	if len(opts.Dirs) == 0 {
		opts.Dirs = []string{c.Audit.Dir}
	}
	if len(opts.Keys) == 0 {
		key, err := keyref.Public(c.KeyRef(c.Audit.Key))
		if err != nil {
			return report, c.File.Errorf("/audit/key", "%w; or name the logs' keys with --key", err)
		}
		opts.Keys = []crypto.PublicKey{key}
	}
	err = withStore(ctx, c, func(s store.Store) (err error) {
		report, err = ledger.Recover(ctx, s, opts)
		return err
	})
	return report, err
}

func withStore(ctx context.Context, c *config.Gateway, use func(store.Store) error) error {
	if err := c.CheckStore(); err != nil {
		return err
	}
	s, err := storeurl.Open(ctx, c.Store)
	if err == nil {
		err = errors.Join(use(s), s.Close())
	}
	if err != nil {
		return Failure{err}
	}
	return nil
}
