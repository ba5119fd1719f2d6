package storeurl_test

import (
	"path"
	"testing"

	"github.com/procura/procura/internal/storeurl"
)

func TestRelativePathsStartAtTheFile(t *testing.T) {
	locate := func(name string) string {
		if path.IsAbs(name) {
			return name
		}
		return path.Join("/etc/a & b", name)
	}
	for ref, want := range map[string]string{
		"data": "/etc/a & b/data",
		"rediss://h?ca=ca.pem&cert=/c.pem&server_name=key":     "rediss://h?ca=%2Fetc%2Fa%20%26%20b%2Fca.pem&cert=/c.pem&server_name=key",
		"postgres://h/db?sslrootcert=system&sslkey=my%20k.pem": "postgres://h/db?sslrootcert=system&sslkey=%2Fetc%2Fa%20%26%20b%2Fmy%20k.pem",
	} {
		if got := storeurl.Resolve(ref, locate); got != want {
			t.Errorf("%s became %s, want %s", ref, got, want)
		}
	}
}
