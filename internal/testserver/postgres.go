package testserver

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/procura/procura/internal/must"
)

// Postgres starts a durable server with an empty database. The flags, such as
// "-c", "fsync=off", are added to its command line.
func Postgres(t testing.TB, flags ...string) *Server {
	t.Helper()
	initdb := "initdb"
	// Debian keeps the server's programs off the PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = found[len(found)-1]
	}
	initdb = find(t, initdb)

	s := newServer(t)
	root := filepath.Dir(s.Dir)
	passwordFile := filepath.Join(root, "password")
	must.Succeed(t, os.WriteFile(passwordFile, []byte(Password), 0o600))
	if os.Geteuid() == 0 {
		// Postgres refuses to run as root.
		s.user = credential(t, "nobody")
		for _, path := range []string{root, s.Dir, passwordFile} {
			must.Succeed(t, os.Chown(path, int(s.user.Uid), int(s.user.Gid)))
		}
	}
	out, err := s.prepare(initdb, "-D", s.Dir, "-U", "procura", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--no-locale", "--encoding", "UTF8", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}

	s.URL = "postgres://procura:" + Password + "@" + s.Addr + "/postgres?sslmode=disable"
	s.ready, s.quit = "database system is ready to accept", syscall.SIGQUIT
	s.command = append([]string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", s.Dir, "-h", "127.0.0.1", "-p", s.Port(), "-k", "",
	}, flags...)
	s.Start()
	return s
}

// SQL runs statements on a Postgres server, as its superuser.
func (s *Server) SQL(statements string) {
	s.t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL)
	must.Succeed(s.t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	must.Succeed(s.t, err)
}

func credential(t testing.TB, name string) *syscall.Credential {
	t.Helper()
	account, err := user.Lookup(name)
	must.Succeed(t, err)
	uid, err := strconv.ParseUint(account.Uid, 10, 32)
	must.Succeed(t, err)
	gid, err := strconv.ParseUint(account.Gid, 10, 32)
	must.Succeed(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
