package testserver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/procura/procura/internal/must"
)

// Nginx starts nginx with what site returns as the inside of its http block. site
// is given the server, for its Addr and Dir.
func Nginx(t testing.TB, site func(*Server) string) *Server {
	t.Helper()
	s := newServer(t)
	config := "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + kind + ";\n"
	}
	file := filepath.Join(s.Dir, "nginx.conf")
	must.Succeed(t, os.WriteFile(file, []byte(config+site(s)+"}\n"), 0o600))
	s.ready, s.command = "event method", []string{find(t, "nginx"), "-p", s.Dir, "-c", file, "-e", "stderr"}
	s.Start()
	return s
}
