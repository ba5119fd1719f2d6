package wallet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/url"
	"strings"
	"time"
	"uuid"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/mandate"
)

const (
	// RequestLifetime is how long a person has to answer.
	RequestLifetime = 10 * time.Minute
	// RequestMediaType is that of [Session.RequestObject].
	RequestMediaType = "application/" + requestType
	// DefaultWalletURL opens whichever wallet the person's device has.
	DefaultWalletURL = "openid4vp://"

	responseMode = "direct_post.jwt"
	requestType  = "oauth-authz-req+jwt"
	// anyWallet is the audience under static discovery (OpenID4VP section 5.8).
	anyWallet = "https://self-issued.me/v2"
)

// HAIP has a verifier offer both.
var contentEncryptions = []jose.ContentEncryption{jose.A128GCM, jose.A256GCM}

// A Session is one request, to be kept until it is answered or expires and no
// longer. It holds the key that opens the answer, so keep it out of logs.
type Session struct {
	// RequestObject is what to serve at the request URI.
	RequestObject string `json:"request_object"`
	// Expires is the Unix second from which no answer is taken.
	Expires int64 `json:"expires"`

	ClientID        string `json:"client_id"`
	Nonce           string `json:"nonce"`
	State           string `json:"state"`
	TransactionData string `json:"transaction_data"`
	DecryptionKey   []byte `json:"decryption_key"`
	// Mandate is the one that an e-mandate stands for.
	Mandate jsontext.Value `json:"mandate,omitzero"`
}

type requestObject struct {
	Audience        string         `json:"aud"`
	IssuedAt        int64          `json:"iat"`
	Expires         int64          `json:"exp"`
	ClientID        string         `json:"client_id"`
	ResponseType    string         `json:"response_type"`
	ResponseMode    string         `json:"response_mode"`
	ResponseURI     string         `json:"response_uri"`
	Nonce           string         `json:"nonce"`
	State           string         `json:"state"`
	Query           query          `json:"dcql_query"`
	TransactionData []string       `json:"transaction_data"`
	Metadata        clientMetadata `json:"client_metadata"`
}

type clientMetadata struct {
	Keys        jose.JSONWebKeySet       `json:"jwks"`
	Encryptions []jose.ContentEncryption `json:"encrypted_response_enc_values_supported"`
	Formats     map[string]algorithms    `json:"vp_formats_supported"`
}

type algorithms struct {
	Issuer []string `json:"sd-jwt_alg_values"`
	Holder []string `json:"kb-jwt_alg_values"`
}

// Ask signs a request to approve m. Since state comes back encrypted, it cannot
// tell which session an answer is for: give each its own responseURI.
func (r *Requester) Ask(m *mandate.Mandate, responseURI string) (*Session, error) {
	root, err := r.Root(m, "")
	if err != nil {
		return nil, err
	}
	return r.AskRoot(root, responseURI)
}

// AskRoot is [Requester.Ask] for what [Requester.Root] returned.
func (r *Requester) AskRoot(root mandate.Root, responseURI string) (*Session, error) {
	now := r.config.Now()
	if err := r.checkCertificates(now); err != nil {
		return nil, err
	}
	if u, err := url.Parse(responseURI); err != nil || !strings.EqualFold(u.Hostname(), r.config.Host) {
		return nil, fmt.Errorf("the response URI must be on %s", r.config.Host)
	}
	approval, m, err := r.config.Verifier.Preview(root)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	s := &Session{
		Expires:  min(now.Add(RequestLifetime).Unix(), m.Expires),
		ClientID: r.config.ClientID, Nonce: rand.Text(), State: rand.Text(), TransactionData: root.TransactionData, Mandate: root.Mandate,
	}
	if s.DecryptionKey, err = key.Bytes(); err != nil {
		return nil, err
	}
	ecdsaFamily := []string{"ES256", "ES384", "ES512"}
	payload, err := json.Marshal(requestObject{
		Audience: anyWallet, IssuedAt: now.Unix(), Expires: s.Expires,
		ClientID: s.ClientID, Nonce: s.Nonce, State: s.State,
		ResponseType: "vp_token", ResponseMode: responseMode, ResponseURI: responseURI,
		Query: r.queryFor(approval), TransactionData: []string{root.TransactionData},
		Metadata: clientMetadata{
			Keys: jose.JSONWebKeySet{Keys: []jose.JSONWebKey{
				{Key: key.Public(), KeyID: uuid.NewV4().String(), Use: "enc", Algorithm: string(jose.ECDH_ES)},
			}},
			Encryptions: contentEncryptions,
			Formats:     map[string]algorithms{sdJWTFormat: {Issuer: ecdsaFamily, Holder: ecdsaFamily}},
		},
	})
	if err != nil {
		return nil, err
	}
	s.RequestObject, err = jws.Sign(r.config.Key, jws.Header{Type: requestType, Certificates: r.config.Certificates}, payload)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Link returns what a button or a QR code holds to send the wallet at walletURL
// to the request object at requestURI.
func Link(walletURL, clientID, requestURI string) string {
	return walletURL + "?" + url.Values{"client_id": {clientID}, "request_uri": {requestURI}}.Encode()
}
