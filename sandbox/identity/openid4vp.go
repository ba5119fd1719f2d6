package identity

import (
	"context"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v4/cert"
	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jws"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
)

// Platforms says which platforms a wallet talks to, and how it reaches them.
type Platforms struct {
	// Roots certify the keys that sign requests.
	Roots *x509.CertPool
	// Transport is [http.DefaultTransport] if nil. A wallet fetches whatever
	// address a link names: if strangers supply links, confine it here.
	Transport http.RoundTripper
}

// A Consent is a platform's verified OpenID4VP request, for the person to read
// before [Consent.Approve] or [Consent.Decline].
type Consent struct {
	// Platform is the common name in the platform's certificate.
	Platform string
	// Mandate is zero for an e-mandate, of which a wallet sees only the words in
	// EMandate. [Consent.Terms] serves both.
	Mandate  mandate.Mandate
	EMandate string
	Expires  time.Time
	// Request is what approving presents. Its Audience is the platform's client_id.
	Request Request

	wallet    *Wallet
	transport http.RoundTripper
	object    requestObject
	// claims are asked of each credential, and signer is the one that signs.
	claims map[string][]string
	signer string
}

type requestObject struct {
	ClientID        string   `json:"client_id"`
	ResponseType    string   `json:"response_type"`
	ResponseMode    string   `json:"response_mode"`
	ResponseURI     string   `json:"response_uri"`
	Nonce           string   `json:"nonce"`
	State           string   `json:"state"`
	Expires         int64    `json:"exp"`
	TransactionData []string `json:"transaction_data"`
	Query           struct {
		Credentials []credentialQuery `json:"credentials"`
	} `json:"dcql_query"`
	Metadata struct {
		JWKS        jsontext.Value `json:"jwks"`
		Encryptions []string       `json:"encrypted_response_enc_values_supported"`
	} `json:"client_metadata"`
}

type credentialQuery struct {
	ID     string `json:"id"`
	Format string `json:"format"`
	Meta   struct {
		Types []string `json:"vct_values"`
	} `json:"meta"`
	Claims []struct {
		Path []string `json:"path"`
	} `json:"claims"`
}

// Open fetches and checks the request behind a link or QR code. It tells the
// platform nothing. If the platform says no, the error is a [*PlatformError].
func (w *Wallet) Open(ctx context.Context, link string, platforms Platforms) (*Consent, error) {
	_, query, _ := strings.Cut(link, "?")
	parameters, err := url.ParseQuery(query)
	if err != nil || !parameters.Has("client_id") || !parameters.Has("request_uri") {
		return nil, errors.New("the link must have client_id and request_uri")
	}
	c := &Consent{wallet: w, transport: platforms.Transport}
	token, err := c.exchange(ctx, parameters.Get("request_uri"), nil)
	if err != nil {
		return nil, err
	}
	leaf, payload, err := verifyRequest(token, platforms.Roots, w.now())
	if err != nil {
		return nil, fmt.Errorf("the request's signature: %w", err)
	}
	if err := json.Unmarshal(payload, &c.object); err != nil {
		return nil, fmt.Errorf("the request: %w", err)
	}
	c.Platform, c.Expires = leaf.Subject.CommonName, time.Unix(c.object.Expires, 0)
	switch {
	case c.object.ClientID != parameters.Get("client_id") || !c.object.isFrom(leaf):
		return nil, errors.New("the link, the request and its certificate do not name one platform")
	case c.object.ResponseType != "vp_token" || c.object.ResponseMode != "direct_post.jwt":
		return nil, errors.New("the request must ask for a vp_token by direct_post.jwt")
	case !w.now().Before(c.Expires):
		return nil, errors.New("the request has expired")
	}
	if err := c.readWishes(); err != nil {
		return nil, err
	}
	return c, nil
}

func verifyRequest(token []byte, roots *x509.CertPool, now time.Time) (leaf *x509.Certificate, payload []byte, err error) {
	message, err := jws.Parse(token, jws.WithCompact())
	if err != nil {
		return nil, nil, err
	}
	header := message.Signatures()[0].ProtectedHeaders()
	chain, _ := header.X509CertChain()
	if typ, _ := header.Type(); typ != "oauth-authz-req+jwt" || chain == nil || chain.Len() == 0 {
		return nil, nil, errors.New("it needs typ oauth-authz-req+jwt, and x5c")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for i := chain.Len() - 1; i >= 0; i-- {
		encoded, _ := chain.Get(i)
		if leaf, err = cert.Parse(encoded); err != nil {
			return nil, nil, err
		}
		options.Intermediates.AddCert(leaf)
	}
	if _, err := leaf.Verify(options); err != nil {
		return nil, nil, err
	}
	payload, err = jws.Verify(token, jws.WithKey(jwa.ES256(), leaf.PublicKey))
	return leaf, payload, err
}

// isFrom applies OpenID4VP section 5.9.3.
func (o *requestObject) isFrom(leaf *x509.Certificate) bool {
	if host, ok := strings.CutPrefix(o.ClientID, "x509_san_dns:"); ok {
		response, err := url.Parse(o.ResponseURI)
		return err == nil && strings.EqualFold(response.Hostname(), host) && slices.Contains(leaf.DNSNames, host)
	}
	return o.ClientID == "x509_hash:"+b64.Hash(leaf.Raw)
}

// Terms says what approving grants.
func (c *Consent) Terms() []mandate.Term {
	if c.EMandate != "" {
		return []mandate.Term{{Label: "E-mandate", Text: c.EMandate}}
	}
	return c.Mandate.Terms()
}

// readWishes refuses to sign what it could not show.
func (c *Consent) readWishes() error {
	c.claims = make(map[string][]string)
	for _, query := range c.object.Query.Credentials {
		if held := c.wallet.credential(query.ID); held.JWT == "" || query.Format != "dc+sd-jwt" || !slices.Contains(query.Meta.Types, held.Type) {
			return fmt.Errorf("the wallet holds no credential that answers the query %.40q", query.ID)
		}
		c.claims[query.ID] = []string{}
		for _, claim := range query.Claims {
			if len(claim.Path) == 0 {
				return errors.New("a requested claim has no path")
			}
			c.claims[query.ID] = append(c.claims[query.ID], claim.Path[0])
		}
	}
	if len(c.object.TransactionData) != 1 {
		return errors.New("the request must hold one mandate as its transaction data")
	}
	if err := c.readMandate(c.object.TransactionData[0]); err != nil {
		return err
	}
	if c.claims[mandate.PIDCredential] == nil || c.claims[c.signer] == nil {
		return errors.New("the request must ask for the PID, and for the credential that is to sign")
	}
	c.Request = Request{Claims: c.claims[mandate.PIDCredential], Audience: c.object.ClientID, Nonce: c.object.Nonce, TransactionData: c.object.TransactionData}
	return nil
}

func (c *Consent) readMandate(transactionData string) (err error) {
	if c.signer, c.EMandate, err = mandate.ShownEMandate(transactionData); err == nil {
		return nil
	}
	approval, err := mandate.Root{TransactionData: transactionData}.Approval()
	if err != nil {
		return err
	}
	received, err := approval.Mandate()
	if err != nil {
		return err
	}
	c.signer, c.Mandate = approval.Credential, received.Mandate
	return nil
}
