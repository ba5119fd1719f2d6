//go:build linux

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate/binding"
)

var once = testworld.Idem("one-intention-0001")

// stall makes the bank hold the next order until the returned function is called.
func (b *bank) stall() (arrived <-chan struct{}, proceed func()) {
	reached, gate := make(chan struct{}), make(chan struct{})
	b.setFate(func() fate {
		b.setFate(nil)
		close(reached)
		<-gate
		return paid
	})
	return reached, func() { close(gate) }
}

func TestKillForgetsNoBudgetNonceOrKey(t *testing.T) {
	t.Parallel()
	w, b := testworld.New(t), newBank(t)
	n := newNode(t, w, "data", b.URL, "").start()
	agent := w.Approve(testworld.Limits(100, 300))
	plain, inFlight := order{Cents: 100}.sign(agent), testworld.Idem("cut-short-00000001")
	n.pay(plain).want(t, 200, "")
	n.pay(order{Cents: 100}.sign(agent, once)).want(t, 200, "")

	arrived, proceed := b.stall()
	go n.pay(order{Cents: 100}.sign(agent, inFlight))
	<-arrived
	n.kill()
	proceed()
	n.start()

	n.pay(plain).want(t, 409, "replay")
	contains(t, n.pay(order{Cents: 100}.sign(agent, once)).want(t, 200, "").body, "paid")
	if a := n.pay(order{Cents: 100}.sign(agent, inFlight)); a.code != "idempotency_in_progress" && a.code != "idempotency_unresolved" {
		t.Errorf("the retry of the call that was cut short got %+v", a)
	}
	n.pay(order{Cents: 1}.sign(agent)).want(t, 403, "limit_total")
	n.stop()
	if b.count() != 3 || b.unaudited(t, []*node{n}) != nil {
		t.Errorf("executed %v", b.executions())
	}
}

func TestSIGTERMLetsCallsFinish(t *testing.T) {
	t.Parallel()
	w, b := testworld.New(t), newBank(t)
	n := newNode(t, w, "data", b.URL, "").start()
	arrived, proceed := b.stall()
	answered := make(chan answer)
	go func() { answered <- n.pay(order{Cents: 100}.sign(w.Approve(testworld.Limits(100, 100)))) }()
	<-arrived
	n.server.Signal(syscall.SIGTERM)
	testserver.Eventually(t, func() error {
		if a := n.api(http.MethodGet, "/readyz", ""); a.status != http.StatusServiceUnavailable {
			return fmt.Errorf("/readyz while draining: %+v", a)
		}
		return nil
	})
	proceed()
	(<-answered).want(t, 200, "")
	must.Succeed(t, n.down().Wait())

	contains(t, n.run(0, "audit", "verify", "audit", "--key", "audit.pem", "--json"), `"unsigned": 0`)
	contains(t, n.start().operate(0, "ledger", "list"), "No reservation is open")
}

func TestTLSOnBothSides(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	upstream := httptest.NewUnstartedServer(new(bank))
	upstream.EnableHTTP2 = true
	upstream.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	upstream.Config.ErrorLog = log.New(io.Discard, "", 0)
	upstream.StartTLS()
	defer upstream.Close()
	n := newNode(t, w, "data", upstream.URL, "tls: {certificate: c.pem, key: k.pem}")
	pair := upstream.TLS.Certificates[0]
	n.write("c.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	n.write("k.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	agent := w.Approve(testworld.Limits(100, 200))
	pay := func() answer { return send(upstream.Client(), order{Cents: 100}.sign(agent).to(n.server.URL)) }

	// An upstream that cannot be trusted is never sent anything, so nothing is spent.
	n.start()
	for range 3 {
		contains(t, pay().want(t, 500, "processing_error").body, "did not run")
	}
	n.stop()
	n.write("procura.yaml", strings.Replace(string(must.Get(os.ReadFile(n.path("procura.yaml")))), "timeout: 20s", "tls_ca: c.pem", 1))
	n.start()
	pay().want(t, 200, "")
	pay().want(t, 200, "")
	pay().want(t, 403, "limit_total")
}

func TestOversizedHeadersAreNamed(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	n := newNode(t, w, "data", newBank(t).URL, "").start()
	p := order{Cents: 1}.sign(w.Approve())
	p.chain = strings.Repeat("A", 200<<10)
	contains(t, n.pay(p).want(t, 431, "header_too_large").body, binding.HeaderChain)
	p.chain = strings.Repeat("A", 300<<10)
	n.pay(p).want(t, 431, "")
}

func TestASecondGatewayOnTheSameFilesIsRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t, testworld.New(t), "data", newBank(t).URL, "").start()
	contains(t, n.run(1, "gateway"), "audit")
	contains(t, n.run(0, "check"), "is valid")
}

func TestStoreThatIsDownForgetfulOrWiped(t *testing.T) {
	t.Parallel()
	w, b, redis := testworld.New(t), newBank(t), testserver.Redis(t)
	n := newNode(t, w, redis.URL, b.URL, "")
	contains(t, n.run(1, "gateway"), "procura ledger init")
	n.run(0, "ledger", "init")
	contains(t, n.run(1, "ledger", "init"), "already holds a ledger")

	agent := w.Approve(testworld.Limits(100, 200))
	pay := func() answer { return n.pay(order{Cents: 100}.sign(agent)) }
	refusedFor := func(cause string) {
		t.Helper()
		testserver.Eventually(t, func() error {
			if a := pay().want(t, 503, "internal"); !strings.Contains(a.body, cause) {
				return errors.New(a.body)
			}
			return nil
		})
	}
	n.start()
	pay().want(t, 200, "")

	redis.Kill()
	refusedFor("cannot be reached")
	n.api(http.MethodGet, "/healthz", "").want(t, 200, "")
	redis.Start("--appendfsync", "everysec")
	refusedFor("not set up to keep its data")
	n.stop()
	contains(t, n.run(1, "gateway"), "appendfsync")
	redis.Kill()
	contains(t, n.run(1, "gateway"), redis.Addr)

	redis.Start()
	n.start()
	must.Succeed(t, redis.Do("FLUSHALL").Err())
	refusedFor("procura ledger recover")
	contains(t, n.run(1, "ledger", "recover"), "stop it first")
	n.stop()
	contains(t, n.run(1, "gateway"), "procura ledger recover")
	contains(t, n.run(1, "ledger", "init"), "procura ledger recover")
	contains(t, n.run(0, "ledger", "recover"), "1 committed")

	n.start()
	pay().want(t, 200, "")
	pay().want(t, 403, "limit_total")
	if b.count() != 2 {
		t.Errorf("executed %v", b.executions())
	}
}

func TestAFaultyStoreURLIsBadConfiguration(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	for _, url := range []string{"mysql://:s3cret@127.0.0.1", "redis+sentinel://:s3cret@127.0.0.1", "postgres://u:s3cret@127.0.0.1:port/db"} {
		n := newNode(t, w, url, newBank(t).URL, "")
		for _, command := range [][]string{{"check"}, {"gateway"}, {"ledger", "init"}} {
			if output := n.run(2, command...); !strings.Contains(output, "procura.yaml:3") || strings.Contains(output, "s3cret") {
				t.Errorf("%s with %s: %s", command, url, output)
			}
		}
	}
}

func TestRecoverAfterTheAuditKeyWasRotated(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	n := newNode(t, w, "data", newBank(t).URL, "").start()
	agent := w.Approve(testworld.Limits(100, 200))
	n.pay(order{Cents: 100}.sign(agent)).want(t, 200, "")
	n.stop()
	must.Succeed(t, os.Rename(n.path("audit.pem"), n.path("old.pem")))
	n.run(0, "keys", "new", "audit.pem")
	n.start().pay(order{Cents: 100}.sign(agent)).want(t, 200, "")
	n.kill()

	must.Succeed(t, os.RemoveAll(n.path("data")))
	contains(t, n.run(1, "ledger", "recover"), "not among those given")
	n.run(0, "ledger", "recover", "--key", "old.pem", "--key", "audit.pem")
	n.start().pay(order{Cents: 1}.sign(agent)).want(t, 403, "limit_total")
}
