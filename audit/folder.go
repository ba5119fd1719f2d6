package audit

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const lockFile = ".lock"

// Dir returns the log's folder.
func (l *Log) Dir() string { return filepath.Dir(l.lock.Path()) }

// InUse reports whether a process on this machine has the folder's log open.
func InUse(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
