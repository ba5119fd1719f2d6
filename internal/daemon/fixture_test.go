package daemon_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testserver"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/sandbox/identity"
)

const (
	waterIBAN = "DE66999999990000000002"
	gasIBAN   = "DE89370400440532013000"
	// ownIBAN is in the path of each payment.
	ownIBAN    = "DE02120300000000202051"
	adminToken = "the-first-token-of-this-gateway"
)

const siteYAML = `listen: 127.0.0.1:0
audience: https://bank.example
admin: {listen: "127.0.0.1:0", token_file: admin.token}
rate: 0
payees:
  water.example: [` + waterIBAN + `]
upstreams:
  api: {url: "API"}
routes:
  - match: POST /accounts/{account}/payments
    upstream: api
    action: payments.transfer
    amount: {value: /cents, unit: minor, currency: EUR}
    payee: {account: /iban}
    owner: none
`

// A site is the real binary in front of an API, with a folder of its own.
type site struct {
	world *testworld.World
	*process.Server
	t      *testing.T
	dir    string
	yaml   string
	api    *httptest.Server
	client *http.Client

	mu       sync.Mutex
	received []received
	respond  http.HandlerFunc
}

type received struct {
	*http.Request
	body string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{world: testworld.New(t), t: t, dir: t.TempDir()}
	s.api = httptest.NewServer(s)
	t.Cleanup(s.api.Close)
	s.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 16, TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()},
	}}
	t.Cleanup(s.client.CloseIdleConnections)
	s.yaml = s.world.TrustYAML() + strings.Replace(siteYAML, "API", s.api.URL, 1)
	s.write("admin.token", adminToken)
	return s.edit()
}

// ServeHTTP is the API.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.received = append(s.received, received{r, string(body)})
	respond := s.respond
	s.mu.Unlock()
	if respond != nil {
		respond(w, r)
	}
	fmt.Fprint(w, "paid")
}

func (s *site) answerWith(respond http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.respond = respond
}

func (s *site) calls() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// replace takes pairs of old and new text, and appends where the old is empty.
func replace(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		switch {
		case pair[0] == "":
			text += pair[1]
		case !strings.Contains(text, pair[0]):
			t.Fatalf("there is no %q to replace", pair[0])
		default:
			text = strings.ReplaceAll(text, pair[0], pair[1])
		}
	}
	return text
}

func (s *site) edit(pairs ...string) *site {
	s.t.Helper()
	s.yaml = replace(s.t, s.yaml, pairs...)
	s.write("procura.yaml", s.yaml)
	return s
}

func (s *site) start() *site {
	s.t.Helper()
	server, err := process.StartProcura("gateway", "--config", s.path("procura.yaml"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.Server = server
	s.t.Cleanup(server.Kill)
	s.await("admin API on ", 1)
	return s
}

func (s *site) stop() {
	s.t.Helper()
	s.client.CloseIdleConnections()
	if err := s.Stop(); err != nil {
		s.t.Fatalf("%v\n%s", err, s.Output())
	}
}

// procura runs a command in the site's folder.
func (s *site) procura(args ...string) (output string, status int) {
	cmd := exec.Command(must.Get(process.Procura()), args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "REDIS_PASSWORD="+testserver.Password)
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

func (s *site) await(text string, times int) {
	s.t.Helper()
	testserver.Eventually(s.t, func() error {
		if strings.Count(s.Output(), text) < times {
			return fmt.Errorf("%q is not %d times in\n%s", text, times, s.Output())
		}
		return nil
	})
}

// hangUp sends SIGHUP and waits for one more line with the given text.
func (s *site) hangUp(text string) {
	s.t.Helper()
	before := strings.Count(s.Output(), text)
	s.Signal(syscall.SIGHUP)
	s.await(text, before+1)
}

func (s *site) reload(pairs ...string) {
	s.t.Helper()
	s.edit(pairs...).hangUp("reloaded the configuration")
}

// payment returns a payment to the water company's account, signed unless agent is nil.
func (s *site) payment(agent *testworld.Agent, cents int64, edits ...func(*mandate.Invocation)) *http.Request {
	return s.paymentTo(agent, "/accounts/"+ownIBAN+"/payments", "water.example", waterIBAN, cents, edits...)
}

func (s *site) paymentTo(agent *testworld.Agent, target, payee, iban string, cents int64, edits ...func(*mandate.Invocation)) *http.Request {
	body := fmt.Sprintf(`{"iban":%q,"cents":%d}`, iban, cents)
	r := s.request(http.MethodPost, target, body)
	if agent != nil {
		call := testworld.Pay(payee, cents)
		call.ArgsHash = must.Get(binding.ReadHTTP(r.Method, target, r.Header, []byte(body), binding.JSON)).Hash()
		r.Header.Set(binding.HeaderChain, agent.Header())
		r.Header.Set(binding.HeaderInvocation, agent.Sign(call, edits...))
	}
	return r
}

func (s *site) request(method, target, body string) *http.Request {
	r := must.Get(http.NewRequest(method, s.URL+target, strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	return r
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (s *site) do(r *http.Request) reply {
	r = r.Clone(s.t.Context())
	if r.GetBody != nil {
		r.Body = must.Get(r.GetBody())
	}
	response, err := s.client.Do(r)
	if err != nil {
		return reply{t: s.t, body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return reply{s.t, response.StatusCode, response.Header, string(body)}
}

func (r reply) want(status int, text string) reply {
	r.t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		r.t.Errorf("got %d %.400s, want %d %s", r.status, r.body, status, text)
	}
	return r
}

func (s *site) admin(method, path, token, body string) reply {
	origin := regexp.MustCompile(`admin API on (\S+)`).FindStringSubmatch(s.Output())[1]
	r := must.Get(http.NewRequest(method, origin+path, strings.NewReader(body)))
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	return s.do(r)
}

// metric sums the series that match a pattern.
func (s *site) metric(pattern string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(s.admin(http.MethodGet, "/metrics", "", "").body, -1) {
		sum += must.Get(strconv.ParseFloat(match[1], 64))
	}
	return sum
}

// audited returns the audit log of a gateway that has stopped.
func (s *site) audited() (text string) {
	for _, file := range must.Get(filepath.Glob(s.path("audit/*.jsonl"))) {
		text += string(must.Get(os.ReadFile(file)))
	}
	return text
}

// wantLines checks how many lines of text have all of the parts.
func wantLines(t *testing.T, text string, want int, parts ...string) {
	t.Helper()
	got := 0
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			got++
		}
	}
	if got != want {
		t.Errorf("%d lines have %q, want %d, in\n%.6000s", got, parts, want, text)
	}
}

func (s *site) writeKey(name string, key *ecdsa.PrivateKey) {
	s.write(name, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(key))})))
}

// newCertificate writes certificate.pem and key.pem, and makes the client's new
// connections trust only those.
func (s *site) newCertificate() {
	key := identity.NewKey()
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = rand.Text()
	certificate := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	s.write("certificate.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	s.writeKey("key.pem", key)
	s.client.CloseIdleConnections()
	transport := s.client.Transport.(*http.Transport).Clone()
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	transport.TLSClientConfig.RootCAs.AddCert(must.Get(x509.ParseCertificate(certificate)))
	s.client.Transport = transport
}

func readFile(path ...string) string { return string(must.Get(os.ReadFile(filepath.Join(path...)))) }
