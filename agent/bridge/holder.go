package bridge

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/keys"
)

// A holder has the agent's key, and follows the files that a chain may be in.
type holder struct {
	key    crypto.Signer
	logger *slog.Logger

	mu      sync.Mutex
	sources []*chainSource
	// usable is the hash of the mandate in force, or empty.
	usable string
	change chan struct{}
}

type chainSource struct {
	path  string
	seen  fs.FileInfo
	agent *agent.Agent
}

func newHolder(config Config, s *state) (*holder, error) {
	h := &holder{key: config.Key, logger: config.Logger, change: make(chan struct{})}
	if h.key == nil {
		err := s.locked(func(*summary) (err error) {
			if h.key, err = keys.Load(s.path(keyFile)); errors.Is(err, fs.ErrNotExist) {
				h.key, err = keys.Create(s.path(keyFile))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if config.ChainFile != "" {
		given := &chainSource{path: config.ChainFile}
		if err := given.load(h.key); err != nil {
			return nil, err
		}
		h.sources = append(h.sources, given)
	}
	if config.Platform != nil {
		h.sources = append(h.sources, &chainSource{path: s.path(chainFile)})
	}
	h.current()
	return h, nil
}

func (s *chainSource) load(key crypto.Signer) error {
	chain, err := agent.LoadChain(s.path)
	if err != nil {
		return err
	}
	loaded, err := agent.New(key, chain)
	if err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	s.agent = loaded
	return nil
}

// refresh keeps the last good chain while the file is half written.
func (s *chainSource) refresh(key crypto.Signer) error {
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.seen, s.agent = nil, nil
	}
	if err != nil || s.seen != nil && os.SameFile(info, s.seen) && info.ModTime().Equal(s.seen.ModTime()) && info.Size() == s.seen.Size() {
		return nil
	}
	s.seen = info
	return s.load(key)
}

// current returns the agent with the newest mandate, which may have ended, or nil.
func (h *holder) current() (newest *agent.Agent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, source := range h.sources {
		if err := source.refresh(h.key); err != nil {
			h.logger.Warn("a chain cannot be used", "error", err)
		}
		if a := source.agent; a != nil && (newest == nil || a.Mandate().NotBefore >= newest.Mandate().NotBefore) {
			newest = a
		}
	}
	usable := ""
	if newest != nil && newest.Mandate().CheckWindow(time.Now()) == nil {
		usable = newest.Mandate().Hash
	}
	if usable != h.usable {
		close(h.change)
		h.usable, h.change = usable, make(chan struct{})
	}
	return newest
}

// changed is closed when a mandate next starts, ends or is replaced.
func (h *holder) changed() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.change
}
