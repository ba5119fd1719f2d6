package storeurl

import (
	"os"
	"path"
	"strings"
	"testing"

	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/store"
	"github.com/procura/procura/store/storetest"
)

func open(t testing.TB, ref string) store.Store {
	t.Helper()
	s, err := Open(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// The stores are tested here, as users name them, and a shared one through two clients.
func TestContract(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"folder":         func(t *testing.T) string { return t.TempDir() },
		"redis":          func(t *testing.T) string { return testserver.Redis(t).URL + "/3" },
		"redis over TLS": func(t *testing.T) string { return testserver.RedisTLS(t).URL },
		"sentinel":       func(t *testing.T) string { return testserver.RedisSentinel(t).URL },
		"cluster":        func(t *testing.T) string { return testserver.RedisCluster(t).URL },
		"postgres":       func(t *testing.T) string { return testserver.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if ref := start(t); Shared(ref) {
				storetest.Run(t, open(t, ref), open(t, ref))
			} else {
				storetest.Run(t, open(t, ref))
			}
		})
	}
}

func TestShared(t *testing.T) {
	for ref, want := range map[string]bool{
		"data": false, "redis": false, "./postgres": false, `C:\data`: false, "/var/lib/a://b": false,
		"redis://h": true, " REDISS+Cluster://h\r\n": true, "postgresql://h": true, "mysql://h": true, "redis:/h": true,
		"host=db password=p": true, "jdbc:postgresql://h/db": true, "cache.example:6379": true, ":6379": true, "./a=b": false,
	} {
		if Shared(ref) != want {
			t.Errorf("Shared(%q) = %v", ref, !want)
		}
	}
}

func TestBadURLsNameTheFaultAndNotThePassword(t *testing.T) {
	server := testserver.Redis(t, "--requirepass", "another")
	down := testserver.Redis(t)
	down.Kill()
	t.Chdir(t.TempDir())
	for ref, want := range map[string]string{
		"mysql://u:hunter2@HOST":                          "unknown URL scheme",
		"host=127.0.0.1 password=hunter2":                 "unknown URL scheme",
		"redis:/:hunter2@HOST":                            "scheme",
		"redis+ring://:hunter2@HOST":                      "+cluster or +sentinel",
		"redis://:hunter2@HOST":                           "WRONGPASS",
		"redis://:hunter2@" + down.Addr:                   "refused",
		"redis://:hunter2/hunter2@HOST":                   "%2F",
		"redis://:hunter2#hunter2@HOST":                   "%23",
		"redis://:hunter2%zz@HOST":                        "percent-encode",
		"redis://u:hunter2":                               "NAME:PORT",
		"redis://:hunter2@":                               "NAME:PORT",
		"redis://:hunter2@HOST,HOST":                      "redis+cluster://",
		"redis://:hunter2@HOST/x":                         "database's number",
		"redis://:hunter2@HOST?max_retries=3":             "takes durable",
		"redis://:hunter2@HOST?ca=ca.pem":                 "takes durable",
		"redis://:hunter2@HOST?durable=false":             "durable=vouched",
		"rediss://:hunter2@HOST?ca=none.pem":              "none.pem",
		"rediss://:hunter2@HOST?cert=none.pem&key=k.pem":  "none.pem",
		"redis+cluster://:hunter2@HOST/1":                 "only 0",
		"redis+sentinel://:hunter2@HOST":                  "master=NAME",
		"postgres://u:hunter2@" + down.Addr:               "refused",
		"postgres://u:hunter2/hunter2@HOST":               "%2F",
		"postgres://u:hunter2@hunter2@HOST":               "%40",
		"postgres://u:hunter2":                            "malformed",
		"postgres://HOST/d?password=hunter2&sslmode=some": "malformed",
		"postgres://u:hunter2@HOST/d?sslrootcert=no.pem":  "no.pem",
	} {
		s, err := Open(t.Context(), strings.ReplaceAll(ref, "HOST", server.Addr))
		if s != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error with %q", ref, err, want)
		}
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("a URL became the folder %s", left[0].Name())
	}
}

func TestRelativePathsStartAtTheFile(t *testing.T) {
	for _, c := range []struct{ dir, ref, want string }{
		{"/etc/a & b", "data", "/etc/a & b/data"},
		{"env=test", "data", "./env=test/data"},
		{"/etc/a & b", "rediss://h?ca=ca.pem&cert=/c.pem&server_name=key", "rediss://h?ca=%2Fetc%2Fa%20%26%20b%2Fca.pem&cert=/c.pem&server_name=key"},
		{"/etc", "postgres://h/db?sslrootcert=system&sslkey=my%20k.pem", "postgres://h/db?sslrootcert=system&sslkey=%2Fetc%2Fmy%20k.pem"},
	} {
		got := Resolve(c.ref, func(name string) string {
			if path.IsAbs(name) {
				return name
			}
			return path.Join(c.dir, name)
		})
		if got != c.want {
			t.Errorf("%s became %s, want %s", c.ref, got, c.want)
		}
	}
}
