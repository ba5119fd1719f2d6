package daemon_test

import (
	"strings"
	"testing"
)

func TestCallTrustsTheRootsThatItIsGiven(t *testing.T) {
	s := newSite(t).edit("", "tls: {certificate: certificate.pem, key: key.pem}\n")
	s.newCertificate()
	agent := s.start().world.Approve(plenty())
	s.writeKey("agent.pem", agent.Key)
	s.write("chain.json", string(agent.JSON()))
	call := []string{
		"call", s.URL + "/accounts/1/payments", "--audience", "https://bank.example", "--key", "agent.pem", "--chain", "chain.json",
		"--action", "payments.transfer", "--payee", "water.example", "--amount", "1", "--data", `{"iban":"` + waterIBAN + `","cents":100}`,
	}
	if output, status := s.procura(call...); status != 1 || !strings.Contains(output, "unknown authority") {
		t.Errorf("%d %s", status, output)
	}
	if output, status := s.procura(append(call, "--tls-ca", "certificate.pem")...); status != 0 {
		t.Errorf("%d %s", status, output)
	}
}

func TestCommandsSayWhatIsMissing(t *testing.T) {
	s := newSite(t)
	for command, want := range map[string]string{"ledger list": "needs a running gateway", "gateway -c absent.yaml": `"procura init" writes one`} {
		if output, _ := s.procura(strings.Fields(command)...); !strings.Contains(output, want) {
			t.Errorf("%s: %s", command, output)
		}
	}
}
