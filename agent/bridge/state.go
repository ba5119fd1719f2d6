package bridge

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/procura/procura/internal/fsync"
)

// stateVersion covers every file in the folder.
const stateVersion = 1

const (
	summaryFile = "bridge.json"
	chainFile   = "chain.json"
	keyFile     = "key.pem"
	lockFile    = "lock"
	paymentsDir = "payments"

	lockPatience = 20 * time.Second
)

// A state is the bridge's folder. Clients start a bridge for each window, so the
// lock is taken for each change and nothing is remembered in between.
type state struct{ dir string }

type summary struct {
	Version int `json:"version"`
	// Paid is in minor units, by the hash of the mandate.
	Paid map[string]int64 `json:"paid,omitempty"`
	// Requests are the mandates asked for and not yet answered.
	Requests []mandateRequest `json:"requests,omitempty"`
	// LastAnswer says what became of the latest request that has ended.
	LastAnswer string `json:"last_answer,omitempty"`
}

func openState(dir string) (*state, error) {
	if dir == "" {
		return nil, errors.New("a state folder is needed, to remember payments across restarts")
	}
	s := &state{dir}
	if err := fsync.MkdirAll(s.path(paymentsDir)); err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	return s, s.update(func(*summary) error { return nil })
}

func (s *state) path(names ...string) string {
	return filepath.Join(s.dir, filepath.Join(names...))
}

// locked runs work while no other goroutine or bridge does. It checks the version
// each time, since a newer bridge may have started beside this one.
func (s *state) locked(work func(*summary) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(s.path(lockFile), flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("locking the state folder %s: %w", s.dir, err)
	}
	defer lock.Close()
	sum, err := s.summary()
	if err != nil {
		return err
	}
	return work(sum)
}

func (s *state) update(change func(*summary) error) error {
	return s.locked(func(sum *summary) error {
		if err := change(sum); err != nil {
			return err
		}
		return writeJSON(s.path(summaryFile), sum)
	})
}

// summary needs no lock, since files are replaced whole.
func (s *state) summary() (*summary, error) {
	sum := &summary{Version: stateVersion, Paid: map[string]int64{}}
	err := readJSON(s.path(summaryFile), sum)
	if sum.Version > stateVersion {
		return nil, fmt.Errorf("the state folder %s has format %d, and this release reads only up to %d: upgrade procura", s.dir, sum.Version, stateVersion)
	}
	return sum, err
}

// readJSON leaves value alone if there is no such file.
func readJSON[T any](path string, value *T) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	return fsync.Replace(path, append(data, '\n'))
}
