package bridge_test

import (
	"context"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/procura/procura/agent/bridge"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/identity"
)

func (f *fixture) saved() []string {
	return must.Get(filepath.Glob(filepath.Join(f.config.StateDir, "payments", "*")))
}

func TestIdenticalPaymentsShareAnIdem(t *testing.T) {
	f := simple(t)
	// Two windows of one client start two bridges on one folder.
	clients := []*client{f.connect(), f.connect()}
	var calls sync.WaitGroup
	for i := range 12 {
		calls.Go(func() {
			if text := clients[i%2].say("pay", bill()); !strings.Contains(text, "payment 1") && !strings.Contains(text, "still running") {
				t.Errorf("got %s", text)
			}
		})
		time.Sleep(time.Duration(i%2) * 3 * time.Millisecond)
	}
	calls.Wait()
	f.wantPayments(1)
	clients[0].want("mandate_status", nil, "Paid through this bridge: 42.50 EUR")
}

func TestPayingTwice(t *testing.T) {
	everyWay(t, func(_ *testing.T, f *fixture) {
		c := f.connect()
		c.want("pay", bill(), "payment 1")
		c.want("pay", bill(), "payment 1", "Nothing more was paid", "procura_repeat 2")
		c.want("pay", bill("procura_repeat", 2), "payment 2")
		c.want("pay", bill("procura_repeat", "2"), "payment 2", "procura_repeat 3")
		c.want("pay", bill("procura_repeat", nil), "payment 1")
		f.renew()
		c.want("pay", bill(), "DENY ALREADY_EXECUTED", "earlier mandate")
		f.wantPayments(2)
	})
}

func TestTheWindowOpensOnlyWhenTheClientKnows(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture) {
		f.config.DuplicateWindow = time.Nanosecond
		c, slow := f.connect(), bill("then", "wait")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { f.await("the payment", func() bool { return f.Payments.Load() == 1 }); cancel() }()
		if _, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "pay", Arguments: slow}); err == nil {
			t.Fatal("the call was not cancelled")
		}
		c.want("pay", slow, "IDEMPOTENCY_")
		c.want("pay", bill("then", "wait", "procura_repeat", 2), "IDEMPOTENCY_UNRESOLVED", "and no procura_repeat")
		close(f.Proceed)

		f.loseAnswer()
		c.want("pay", bill(), "not known whether", "exactly the same arguments")
		c = f.connect()
		c.want("pay", bill(), "payment 2", "stored answer")
		f.wantPayments(2)
		f.await("the window to end", func() bool { return strings.Contains(c.say("pay", bill()), "payment 3") })
	})
}

func TestARenewedMandateCannotRetry(t *testing.T) {
	f := simple(t)
	c := f.connect()
	f.loseAnswer()
	c.want("pay", bill(), "not known whether")
	f.renew()
	c.want("pay", bill("procura_repeat", 2), "IDEMPOTENCY_UNRESOLVED")
	text := c.want("pay", bill(), "IDEMPOTENCY_UNRESOLVED", "earlier mandate", "procura bridge forget")
	f.wantPayments(1)

	idem := regexp.MustCompile(`idem ([\w-]+)`).FindStringSubmatch(text)[1]
	c.want("mandate_status", nil, "pay of 42.50 EUR to water.example", idem)
	if _, err := bridge.Forget(f.config.StateDir, "another"); err == nil {
		t.Error("an unknown idem was forgotten")
	}
	must.Get(bridge.Forget(f.config.StateDir, idem))
	c.want("pay", bill(), "payment 2")
}

func TestARefusalDoesNotHideAnEarlierAttempt(t *testing.T) {
	f := simple(t)
	c := f.connect()
	f.loseAnswer()
	c.want("pay", bill(), "not known whether")
	f.meddle(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusTooManyRequests)
	})
	c.want("pay", bill(), "not known whether")
	f.agent.Revoke()
	f.Advance(10 * time.Second)
	c.want("pay", bill(), "DENY REVOKED", "an earlier one may have been")
	c.want("mandate_status", nil, "pay of 42.50 EUR")
}

func TestAFailedToolKeepsItsIdem(t *testing.T) {
	f := simple(t)
	c := f.connect()
	c.want("pay", bill("then", "fail"), "timed out", "cannot tell")
	c.want("pay", bill("then", "fail"), "IDEMPOTENCY_UNRESOLVED", "reconcile")
	f.wantPayments(1)
}

func TestAServersFailureIsNotTakenForTheGuardsRefusal(t *testing.T) {
	everyWay(t, func(_ *testing.T, f *fixture) {
		c := f.connect()
		for _, then := range []string{"error 1001", "quote"} {
			c.want("pay", bill("then", then), "cannot pay twice")
			c.want("pay", bill("then", then), "IDEMPOTENCY_UNRESOLVED")
		}
		f.wantPayments(2)
	})
}

func TestWhatCertainlyDidNotRunIsForgotten(t *testing.T) {
	f := simple(t)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives, f.config.Transport = true, transport
	c := f.connect()
	c.want("pay", bill("cents", 200_00), "LIMIT_PER_OPERATION")
	c.want("pay", bill("then", "refuse"))
	f.Unplug()
	c.want("pay", bill(), "was not sent")
	if saved := f.saved(); len(saved) > 0 {
		t.Errorf("the folder has %v", saved)
	}
}

func TestTheIdemIsSavedBeforeSending(t *testing.T) {
	f := simple(t)
	f.meddle(func(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
		if len(f.saved()) != 1 {
			t.Error("nothing was saved")
		}
		proxy.ServeHTTP(w, r)
	})
	c := f.connect()
	c.want("pay", bill(), "payment 1")
	c.want("mandate_status", nil)
	must.Get(0, filepath.WalkDir(f.config.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	dir := filepath.Join(f.config.StateDir, "payments")
	must.Get(0, os.Rename(dir, dir+".gone"))
	must.Get(0, os.WriteFile(dir, nil, 0o600))
	c.want("pay", bill("cents", 1), "DENY INTERNAL")
	f.wantPayments(1)
}

func TestADamagedPaymentIsNotMadeAgain(t *testing.T) {
	f := simple(t)
	c := f.connect()
	f.loseAnswer()
	c.want("pay", bill(), "not known whether")
	must.Get(0, os.WriteFile(f.saved()[0], []byte(`[{"idem":`), 0o600))
	c.want("pay", bill(), "DENY INTERNAL")
	c.want("mandate_status", nil, "is damaged")
	f.wantPayments(1)
}

// The files are as the first release wrote them, and every later one must read them.
func TestStateOfFormat1(t *testing.T) {
	f := simple(t)
	must.Get(0, os.CopyFS(f.config.StateDir, os.DirFS("testdata/state1")))
	f.connect().want("pay", bill(), "IDEMPOTENCY_UNRESOLVED", "7d0a4c1e-52f3-4b0e-9a57-1c2f6e8b3d90")
}

func TestBadSettings(t *testing.T) {
	f := simple(t)
	for want, edit := range map[string]func(*bridge.Config){
		"must be https":          func(c *bridge.Config) { c.URL = "http://bank.example/mcp" },
		"audience is missing":    func(c *bridge.Config) { c.Audience = "" },
		"a mandate is needed":    func(c *bridge.Config) { c.ChainFile = "" },
		"needs the key":          func(c *bridge.Config) { c.Key = nil },
		"granted to another key": func(c *bridge.Config) { c.Key = identity.NewKey() },
		"no such file":           func(c *bridge.Config) { c.ChainFile += "x" },
		"upgrade procura": func(c *bridge.Config) {
			c.StateDir = t.TempDir()
			must.Get(0, os.WriteFile(filepath.Join(c.StateDir, "bridge.json"), []byte(`{"version":2,"paid":[]}`), 0o600))
		},
	} {
		config := f.config
		edit(&config)
		if _, err := bridge.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
