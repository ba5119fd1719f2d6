package wallet_test

import (
	"bufio"
	"fmt"
	"image"
	"image/color"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	qr "github.com/piglig/go-qr"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/wallet/api"
)

var requestArguments = []string{
	"mandate", "request", "--token-file", "agents.token", "--tls-ca", "ca.crt", "--key", "agent.pem", "--out", "chain.json",
	"--action", "payments.transfer", "--payee", "water.example", "--per-call", "150", "--total", "300",
}

// request runs "procura mandate request", and has the wallet answer its link.
func (s *site) request(decision string) (a answer, link, stderr string, exit int) {
	cmd := s.procura(slices.Concat(requestArguments, []string{"--platform", s.url})...)
	var said strings.Builder
	cmd.Stderr = &said
	lines := bufio.NewScanner(must.Get(cmd.StdoutPipe()))
	must.Get(0, cmd.Start())
	for lines.Scan() {
		if text, ok := strings.CutPrefix(lines.Text(), "Link: "); ok {
			a, link = s.answer(decision, text), text
		}
	}
	_ = cmd.Wait()
	return a, link, said.String(), cmd.ProcessState.ExitCode()
}

func TestApprovePayRevoke(t *testing.T) {
	s := newSite(t, "")
	var paid atomic.Int64
	bank := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { paid.Add(1) }))
	defer bank.Close()
	s.write("gateway.yaml", fmt.Sprintf(`listen: 127.0.0.1:0
audience: https://bank.example
%s  status:
    - {origin: %q, key: status.pem}
  tls_ca: ca.crt
  platforms: ["x509_san_dns:localhost"]
upstreams: {bank: {url: %q}}
routes:
  - match: POST /payments
    upstream: bank
    action: payments.transfer
    amount: {value: /amount, unit: decimal, currency: EUR}
    payee: {host: /payee}
    owner: none
`, trustYAML, s.url, bank.URL))
	gateway := s.start("gateway")
	pay := func() (string, error) {
		output, err := s.procura("call", gateway.URL+"/payments", "--audience", "https://bank.example", "--key", "agent.pem", "--chain", "chain.json",
			"--action", "payments.transfer", "--payee", "water.example", "--amount", "0.10", "--data", `{"amount":"0.10","payee":"water.example"}`).CombinedOutput()
		return string(output), err
	}

	approval, link, stderr, exit := s.request("approve")
	if exit != 0 || approval.ClientID != "x509_san_dns:localhost" || *approval.Mandate.Limits.Total != 300_00 {
		t.Fatalf("the wallet saw %+v, and the command exited with %d:\n%s", approval, exit, stderr)
	}
	if got := scan(stderr); got != link {
		t.Errorf("the terminal's QR code holds %q, want %q", got, link)
	}
	if output, err := pay(); err != nil || paid.Load() != 1 {
		t.Fatalf("paying: %v\n%s", err, output)
	}

	s.browse(http.MethodPost, approval.RedirectURI+"/revoke")
	revoked := time.Now()
	// Judged by when each payment began, so that a slow machine cannot fail it.
	for {
		began, before := time.Since(revoked), paid.Load()
		output, err := pay()
		if err != nil {
			if !strings.Contains(strings.ToLower(output), "revoked") || paid.Load() != before {
				t.Fatalf("the payment failed otherwise: %s", output)
			}
			t.Logf("a payment begun %v after the revocation was refused", began)
			return
		}
		if began > 5*time.Second {
			t.Fatalf("a payment went through %v after the revocation", began)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// scan reads a QR code that was drawn in half blocks.
func scan(terminal string) string {
	const scale = 4
	lines := regexp.MustCompile(`m([ ▀▄█]+)\x1b`).FindAllStringSubmatch(terminal, -1)
	size := len([]rune(lines[0][1])) * scale
	picture := image.NewGray(image.Rect(0, 0, size, size))
	for y := range size {
		row, lit := []rune(lines[y/scale/2][1]), []string{"█▀", "█▄"}[y/scale%2]
		for x := range size {
			if strings.ContainsRune(lit, row[x/scale]) {
				picture.Set(x, y, color.White)
			}
		}
	}
	return must.Get(qr.Decode(picture))
}

func TestDecline(t *testing.T) {
	s := newSite(t, "")
	_, _, stderr, exit := s.request("decline")
	if _, err := os.Stat(s.path("chain.json")); exit != 1 || !strings.Contains(stderr, "refused the mandate (access_denied)") || err == nil {
		t.Errorf("exit %d, chain.json: %v\n%s", exit, err, stderr)
	}
}

func TestHighAssuranceSettings(t *testing.T) {
	s := newSite(t, "client_id: x509_hash\nwallet_url: haip-vp://\n")
	ticket := s.ask("")
	a := s.answer("approve", ticket.Link, "A256GCM")
	if result := must.Get(s.agents.Result(t.Context(), ticket.ID)); !strings.HasPrefix(ticket.Link, "haip-vp://?") ||
		!strings.HasPrefix(a.ClientID, "x509_hash:") || result.Chain == nil {
		t.Errorf("%s was answered for %s, and is %s", ticket.Link, a.ClientID, result.State)
	}
}

func TestWhatWasAcknowledgedSurvivesKill(t *testing.T) {
	s := newSite(t, "")
	crash := func() {
		s.server.Kill()
		s.server = s.start("platform")
	}
	ticket := s.ask("")
	crash()
	a := s.answer("approve", ticket.Link)
	crash()
	if result := must.Get(s.agents.Result(t.Context(), ticket.ID)); result.State != api.Approved || result.Chain == nil {
		t.Fatalf("the request is %s", result.State)
	}
	must.Get(0, s.admin.Revoke(t.Context(), a.Mandate.ID))
	crash()
	if state := s.browse(http.MethodGet, a.RedirectURI+"/state"); !strings.Contains(state, "revoked") {
		t.Errorf("the mandate is %s", state)
	}

	must.Get(0, s.server.Stop())
	if output, err := s.procura("audit", "verify", "platform-audit", "--key", "platform-audit.pem").CombinedOutput(); err != nil {
		t.Errorf("the audit log: %v\n%s", err, output)
	}
	var records string
	for _, name := range must.Get(filepath.Glob(s.path("platform-audit/*.jsonl"))) {
		records += string(must.Get(os.ReadFile(name)))
	}
	if strings.Count(records, `"mandate.approved"`) != 1 || strings.Count(records, `"status":"revoked"`) != 1 {
		t.Errorf("the log holds\n%s", records)
	}
}

func TestPagesInABrowser(t *testing.T) {
	s := newSite(t, "")
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("chromium is missing: run scripts/test")
	}
	s.node([]string{"browser.mjs", chromium, s.ask(`Pay my <b>water</b> bills this spring`).Page})
}
