package identity

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v4/jwa"
	"github.com/lestrrat-go/jwx/v4/jwe"
	"github.com/lestrrat-go/jwx/v4/jwk"

	"github.com/procura/procura/mandate"
)

// A PlatformError is a platform's refusal of a wallet's call.
type PlatformError struct {
	Status int `json:"-"`
	// Code is a refusal code in lower case, such as "pid_revoked".
	Code        string `json:"code"`
	Description string `json:"error_description"`
}

func (e *PlatformError) Error() string {
	return fmt.Sprintf("the platform answered %d %s: %s", e.Status, e.Code, e.Description)
}

type authorizationResponse struct {
	State string              `json:"state,omitzero"`
	Token map[string][]string `json:"vp_token,omitzero"`
	Error string              `json:"error,omitzero"`
}

// Approve presents the PID and signs the mandate. It returns where the platform
// wants the person taken, which for Procura's is their private link.
func (c *Consent) Approve(ctx context.Context) (redirectURI string, err error) {
	claims := maps.Clone(c.claims)
	claims[mandate.PIDCredential] = c.Request.Claims
	presentations, err := c.wallet.presentEach(claims, c.signer, c.Request)
	if err != nil {
		return "", err
	}
	token := make(map[string][]string)
	for id, presentation := range presentations {
		token[id] = []string{presentation}
	}
	return c.answer(ctx, authorizationResponse{Token: token})
}

// Decline tells the platform that the person said no.
func (c *Consent) Decline(ctx context.Context) error {
	_, err := c.answer(ctx, authorizationResponse{Error: "access_denied"})
	return err
}

func (c *Consent) answer(ctx context.Context, response authorizationResponse) (string, error) {
	response.State = c.object.State
	plaintext, err := json.Marshal(response)
	if err != nil {
		return "", err
	}
	encrypted, err := c.encrypt(plaintext)
	if err != nil {
		return "", fmt.Errorf("encrypting the answer: %w", err)
	}
	body, err := c.exchange(ctx, c.object.ResponseURI, url.Values{"response": {string(encrypted)}})
	if err != nil {
		return "", err
	}
	var reply struct {
		RedirectURI string `json:"redirect_uri"`
	}
	err = json.Unmarshal(body, &reply)
	return reply.RedirectURI, err
}

func (c *Consent) encrypt(plaintext []byte) ([]byte, error) {
	keys, err := jwk.Parse(c.object.Metadata.JWKS)
	if err != nil {
		return nil, err
	}
	key, ok := keys.Key(0)
	if !ok {
		return nil, errors.New("the request offers no key")
	}
	encryption := jwa.A128GCM()
	if slices.Contains(c.object.Metadata.Encryptions, "A256GCM") {
		encryption = jwa.A256GCM()
	}
	return jwe.Encrypt(plaintext, jwe.WithKey(jwa.ECDH_ES(), key), jwe.WithContentEncryption(encryption))
}

// exchange posts form to uri, or gets uri if there is no form.
func (c *Consent) exchange(ctx context.Context, uri string, form url.Values) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, uri, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	client := http.Client{
		Transport: c.transport, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err == nil && response.StatusCode != http.StatusOK {
		refusal := &PlatformError{Status: response.StatusCode}
		_ = json.Unmarshal(body, refusal) // The status alone says enough.
		return nil, refusal
	}
	return body, err
}
