package mcp_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
	"github.com/procura/procura/internal/testworld"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/sandbox/identity"
)

func TestKeyInAnHSM(t *testing.T) {
	bank := openBank(newSite(t))
	bank.Write("softhsm2.conf", []byte("directories.tokendir = "+t.TempDir()+"\n"))
	bank.Write("pin", []byte("s3cret\n"))
	env := "SOFTHSM2_CONF=" + bank.Path("softhsm2.conf")
	run := func(program string, args ...string) []byte {
		cmd := exec.Command(program, args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), env), t.Output()
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v; scripts/test installs SoftHSM", program, err)
		}
		return output
	}
	run("softhsm2-util", "--init-token", "--free", "--label", "agent", "--pin", "s3cret", "--so-pin", "officer")
	key := "pkcs11:token=agent;object=bridge?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-source=file:" + bank.Path("pin")
	jwk := run(must.Get(process.Procura()), "keys", "new", key)

	approved := bank.Approve(testworld.Limits(100_00, 300_00), func(m *mandate.Mandate) { m.Agent.JWK = jwk })
	startAssistant(t, append(bank.BridgeArgs(approved), "--key", key), env).want("pay", bill, "paid 4250")
}

func TestFromNoMandateToAPayment(t *testing.T) {
	site := newSite(t)
	must.Get(process.Procura())
	address, pidKey := site.FreeAddress(), identity.NewKey()
	_, port, _ := net.SplitHostPort(address)
	url, access := "https://localhost:"+port, must.Get(identity.NewAccess("Test platform", "localhost", time.Now()))
	site.WriteKey("pid.pem", pidKey)
	site.WriteKey("status.pem", identity.NewKey())
	site.WriteKey("platform.pem", access.Key)
	site.Write("platform.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: access.Certificates[0].Raw}))
	site.Write("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: access.CA.Raw}))
	site.Write("agents.token", []byte("\ufeffthe-token-for-agents\r\n"))
	site.Write("admin.token", []byte("the-token-of-the-operator\n"))
	trust := "trust:\n  pid: [{issuer: https://pid.example, key: pid.pem, without_status: true}]\n"
	site.Write("platform.yaml", fmt.Appendf(nil, `listen: %s
public_url: %s
store: platform-data
audit: {dir: platform-audit, key: platform-audit.pem}
tls: {certificate: platform.crt, key: platform.pem}
signer: {certificate: platform.crt, key: platform.pem}
status: {key: status.pem}
token_file: agents.token
admin_token_file: admin.token
%s`, address, url, trust))
	site.Start("platform", "--config", site.Path("platform.yaml"))
	site.Trust = fmt.Sprintf("%s  status: [{origin: %q, key: status.pem}]\n  tls_ca: ca.crt\n", trust, url)
	bank := openBank(site)

	a := startAssistant(t, []string{
		"bridge", "--url", site.URL, "--audience", testworld.Audience, "--state", site.Path("state"),
		"--platform", url, "--token-file", site.Path("agents.token"), "--tls-ca", site.Path("ca.crt"),
	})
	a.want("", nil, "mandate_status request_mandate")
	links := a.want("request_mandate", arguments{
		"purpose": "Pay my water bill", "actions": []string{"payments.transfer"}, "payees": []string{"water.example"}, "total": 50,
	}, url)

	provider := must.Get(identity.NewProvider(identity.ProviderConfig{Issuer: "https://pid.example", Key: pidKey, WithoutStatus: true}))
	platforms := identity.Platforms{Roots: access.Roots(), Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: access.Roots()}}}
	link := regexp.MustCompile(`device: (\S+)`).FindStringSubmatch(links.Text)[1]
	must.Get(must.Get(must.Get(provider.NewWallet(testworld.Maria)).Open(t.Context(), link, platforms)).Approve(t.Context()))

	await(t, "the list change", func() bool { return a.call("", nil).Changes > 0 })
	a.want("", nil, "mandate_status pay request_mandate")
	a.want("pay", bill, "paid 4250")
	a.want("pay", arguments{"payee": "water.example", "cents": 7_51}, "DENY LIMIT_TOTAL")
	a.want("mandate_status", nil, "which leaves 7.50 EUR")
	if got := len(bank.payments()); got != 1 {
		t.Errorf("%d payments were made", got)
	}
}
