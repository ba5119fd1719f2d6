// Package daemon assembles the gateway and the platform from their files, and
// runs them.
package daemon

import (
	"context"
	"crypto"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/procura/procura/audit"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/internal/storeurl"
	"github.com/procura/procura/store"
)

// A Failure is trouble with the store, the log or the network, as opposed to a
// fault in the configuration.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// closers are undone in the reverse of the order in which they were opened.
type closers []func() error

func (c *closers) add(close func() error) { *c = append(*c, close) }

func (c *closers) addFunc(close func()) { c.add(func() error { close(); return nil }) }

func (c *closers) close() (err error) {
	for _, close := range slices.Backward(*c) {
		err = errors.Join(err, close())
	}
	*c = nil
	return err
}

// openState opens a service's audit log and store. The log goes first: its lock
// is what keeps a second process off the same files.
func openState(ctx context.Context, s *config.Service, c *closers) (*audit.Log, store.Store, error) {
	signer, err := auditKey(s, true)
	if err != nil {
		return nil, nil, err
	}
	log, err := audit.Open(s.Audit.Dir, audit.Options{Signer: signer})
	if err != nil {
		return nil, nil, Failure{err}
	}
	c.add(log.Close)
	opened, err := storeurl.Open(ctx, s.Store)
	if err != nil {
		return nil, nil, Failure{err}
	}
	c.add(opened.Close)
	return log, opened, nil
}

// auditKey opens the key that signs the log. On a first start its file is made,
// if create is set; otherwise the key is nil then.
func auditKey(s *config.Service, create bool) (crypto.Signer, error) {
	ref := s.KeyRef(s.Audit.Key)
	if _, err := os.Stat(ref); !keyref.IsFile(ref) || !errors.Is(err, fs.ErrNotExist) {
		return s.Signer("/audit/key", s.Audit.Key)
	}
	if head, _ := audit.Head(s.Audit.Dir); head != nil {
		return nil, s.File.Errorf("/audit/key", `%s is missing, though %s holds a log: restore the key, or make another with "procura keys new"`, ref, s.Audit.Dir)
	}
	if !create {
		return nil, nil
	}
	signer, err := keyref.Create(ref)
	if errors.Is(err, fs.ErrExist) {
		// Another gateway that shares the file has just made it.
		return s.Signer("/audit/key", s.Audit.Key)
	}
	if err != nil {
		return nil, s.File.Errorf("/audit/key", "%w", err)
	}
	return signer, nil
}
