// Command agent-platform asks a person for a mandate through "procura platform",
// hands a narrower one to a sub-agent, and has that pay a bill.
package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/keys"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/wallet/api"
)

func main() {
	platformURL := flag.String("platform", "https://localhost:8443", "the platform's `URL`")
	tokenFile := flag.String("token-file", "agents.token", "`file` with the platform's token for agents")
	caFile := flag.String("tls-ca", "ca.crt", "`file` with the root of the platform's certificate")
	bank := flag.String("bank", "http://127.0.0.1:8080", "the gateway's `origin`, which is also its audience")
	flag.Parse()

	platform, err := platformClient(*platformURL, *tokenFile, *caFile)
	if err != nil {
		log.Fatal(err)
	}
	// The person has ten minutes.
	ctx, cancel := context.WithTimeout(context.Background(), 11*time.Minute)
	defer cancel()
	assistant, err := ask(ctx, platform)
	if err != nil {
		log.Fatal(err)
	}
	billPayer, err := delegate(assistant)
	if err != nil {
		log.Fatal(err)
	}
	// The second is within the person's mandate, but not within the sub-agent's.
	for range 2 {
		answer, err := pay(ctx, billPayer, *bank, mandate.Amount{Value: 42_50, Currency: "EUR"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer)
	}
}

// ask returns an agent with a mandate that the person approved. To keep it, make
// the key with keys.Create and store the chain with agent.SaveChain.
func ask(ctx context.Context, platform *api.Client) (*agent.Agent, error) {
	key, request, err := withNewKey(agent.Request{
		Purpose:        "Pay my household bills",
		Actions:        []string{"payments.transfer"},
		Counterparties: []string{"water.example", "power.example"},
		Limits:         &mandate.Limits{Currency: "EUR", Total: new(int64(300_00))},
		MaxDepth:       1,
	})
	if err != nil {
		return nil, err
	}
	ticket, err := platform.Request(ctx, request)
	if err != nil {
		return nil, err
	}
	fmt.Printf("Page: %s\nLink: %s\n", ticket.Page, ticket.Link)
	result, err := platform.Wait(ctx, ticket.ID)
	if err != nil {
		return nil, err
	}
	if result.Chain == nil {
		return nil, fmt.Errorf("no mandate: the request is %s", result.State)
	}
	return agent.New(key, *result.Chain)
}

// delegate needs neither the person nor the platform.
func delegate(parent *agent.Agent) (*agent.Agent, error) {
	key, request, err := withNewKey(agent.Request{
		Counterparties: []string{"water.example"},
		Limits:         &mandate.Limits{Currency: "EUR", Total: new(int64(50_00))},
		TTLSeconds:     3600,
	})
	if err != nil {
		return nil, err
	}
	chain, err := parent.Delegate(request)
	if err != nil {
		return nil, err
	}
	return agent.New(key, chain)
}

func withNewKey(request agent.Request) (*ecdsa.PrivateKey, agent.Request, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err == nil {
		request, err = request.For(key.Public())
	}
	return key, request, err
}

// pay returns the bank's answer, or the guard's refusal.
func pay(ctx context.Context, payer *agent.Agent, bank string, amount mandate.Amount) (string, error) {
	// Store the idem before sending, and a retry after a crash cannot pay twice.
	ctx = agent.WithCall(ctx, agent.Call{Action: "payments.transfer", Counterparty: "water.example", Amount: &amount, Idem: agent.NewIdem()})
	body := fmt.Sprintf(`{"amount":%q,"currency":%q,"payee":"water.example"}`, amount.Decimal(), amount.Currency)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, bank+"/payments", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&agent.Transport{Agent: payer, Audience: bank}).Client().Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if refusal := agent.ReadRefusal(resp); refusal != nil {
		return "refused: " + refusal.Error(), nil
	}
	answer, err := io.ReadAll(resp.Body)
	return resp.Status + ": " + strings.TrimSpace(string(answer)), err
}

func platformClient(url, tokenFile, caFile string) (*api.Client, error) {
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return nil, err
	}
	certificates, err := keys.LoadCertificates(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	for _, certificate := range certificates {
		roots.AddCert(certificate)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &api.Client{URL: url, Token: strings.TrimSpace(string(token)), Transport: transport}, nil
}
