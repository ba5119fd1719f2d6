package testserver

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/procura/procura/internal/must"
)

// Redis starts a durable server. The flags, such as "--appendonly", "no", are
// added to its command line and override the defaults.
func Redis(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := newRedis(t)
	s.command = append(s.command, flags...)
	s.Start()
	return s
}

func newRedis(t testing.TB) *Server {
	t.Helper()
	s := newServer(t)
	s.URL, s.ready = "redis://"+s.Addr, "Ready to accept connections"
	// Sentinel records a server's role in its file, where a restart finds it.
	config := filepath.Join(filepath.Dir(s.Dir), "redis.conf")
	must.Succeed(t, os.WriteFile(config, nil, 0o600))
	s.command = []string{
		find(t, "redis-server"), config, "--bind", "127.0.0.1", "--port", s.Port(), "--dir", s.Dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--repl-diskless-sync-delay", "0",
	}
	return s
}

// RedisTLS starts a durable server that takes only TLS, with a certificate
// from no public CA, and asks for [Password]. Its URL names both.
func RedisTLS(t testing.TB) *Server {
	t.Helper()
	s := newRedis(t)
	certificate, key := writeCertificate(t, filepath.Dir(s.Dir))
	s.URL = "rediss://:" + Password + "@" + s.Addr + "?ca=" + url.QueryEscape(certificate)
	s.command = append(s.command, "--port", "0", "--tls-port", s.Port(), "--tls-auth-clients", "no",
		"--tls-cert-file", certificate, "--tls-key-file", key, "--requirepass", Password)
	s.Start()
	return s
}

// Do sends one command to a Redis server that needs neither TLS nor a password.
func (s *Server) Do(args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, MaxRetries: -1, ReadTimeout: patience})
	defer client.Close()
	return client.Do(context.Background(), args...)
}

func writeCertificate(t testing.TB, dir string) (certificateFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Succeed(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "test server"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.Succeed(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must.Succeed(t, err)
	certificateFile, keyFile = filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem")
	must.Succeed(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must.Succeed(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certificateFile, keyFile
}
