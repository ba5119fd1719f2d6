package wallet

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/subtle"
	"net/url"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/mandate"
	"github.com/procura/procura/verifier"
)

// MaxResponseBytes bounds the form that a wallet posts.
const MaxResponseBytes = 512 << 10

// maxPlaintextBytes leaves room around the largest chain. A compressed JWE may
// inflate tenfold, and parsing tiny values takes a hundred times their size.
const maxPlaintextBytes = 2 * mandate.MaxChainHeaderBytes

// An Approval is a wallet's verified "yes".
type Approval struct {
	// Chain is for the agent. It carries personal data.
	Chain mandate.Chain
	Grant *verifier.Grant
}

// Declined is a wallet's "no", as an error. It is one of OpenID4VP's error codes
// or "unknown_error", and never text of the sender's choosing.
type Declined string

func (d Declined) Error() string { return "the wallet answered " + string(d) }

var walletErrors = []string{
	"access_denied", "invalid_request", "invalid_client", "invalid_scope", "invalid_transaction_data",
	"vp_formats_not_supported", "invalid_request_uri_method", "wallet_unavailable", "server_error", "temporarily_unavailable",
}

// Accept judges the form that was posted to a session's response URI. The error
// is [Declined], which ends the session, or a [*mandate.Refusal], which should
// not: anyone can post nonsense. Nothing is fetched until a trusted PID has
// proved to answer this very session.
//
// The caller must see to it that a session ends only once.
func (r *Requester) Accept(ctx context.Context, s *Session, form url.Values) (*Approval, error) {
	if r.config.Now().Unix() >= s.Expires {
		return nil, mandate.RootInvalid.Refuse("the request has expired; ask for a new one")
	}
	presentations, err := s.presentations(form)
	if err != nil {
		return nil, err
	}
	chain := mandate.Chain{Root: mandate.Root{TransactionData: s.TransactionData, Mandate: s.Mandate}.With(presentations), Delegations: []string{}}
	if header, err := chain.Header(); err != nil || len(header) > mandate.MaxChainHeaderBytes {
		return nil, mandate.Malformed.Refuse("the presentation is too long: a chain may take %d bytes in a call", mandate.MaxChainHeaderBytes)
	}
	grant, err := r.config.Verifier.Inspect(chain)
	if err != nil {
		return nil, err
	}
	switch client, nonce := grant.ApprovedFor(); {
	case client != s.ClientID:
		return nil, mandate.RootInvalid.Refuse("the key binding's aud must be the whole client_id, with its prefix")
	case !equal(nonce, s.Nonce):
		return nil, mandate.RootInvalid.Refuse("the key binding's nonce is not this request's")
	}
	if err := checkResponseMode(grant.RootBinding()); err != nil {
		return nil, err
	}
	if err := r.config.Verifier.CheckPID(ctx, grant); err != nil {
		return nil, err
	}
	return &Approval{Chain: chain, Grant: grant}, nil
}

func (s *Session) presentations(form url.Values) (map[string]string, error) {
	for _, name := range []string{"response", "state", "error"} {
		if len(form[name]) > 1 {
			return nil, mandate.Malformed.Refuse("the form has %s more than once", name)
		}
	}
	if !form.Has("response") {
		// A wallet that cannot encrypt may send its error in the clear (OpenID4VP section 8.3.1).
		if !form.Has("error") {
			return nil, mandate.Malformed.Refuse("the answer must be encrypted, in the form field response")
		}
		if err := s.checkState(form.Get("state")); err != nil {
			return nil, err
		}
		return nil, declined(form.Get("error"))
	}

	plaintext, err := decrypt(form.Get("response"), s.DecryptionKey)
	if err != nil {
		return nil, mandate.Malformed.Refuse("response must be a compact JWE to this request's key, with ECDH-ES and A128GCM or A256GCM").Because(err)
	}
	if len(plaintext) > maxPlaintextBytes {
		return nil, mandate.Malformed.Refuse("the decrypted response is too long: it may have %d KiB", maxPlaintextBytes>>10)
	}
	answer, err := jsontree.Parse(plaintext)
	if err != nil || !answer.Is(jsontree.Object) {
		return nil, mandate.Malformed.Refuse("the decrypted response must be a JSON object with no repeated member")
	}
	state, _ := answer.Get("state").Str()
	if err := s.checkState(state); err != nil {
		return nil, err
	}
	if reported := answer.Get("error"); reported != nil && !reported.Is(jsontree.Null) {
		code, _ := reported.Str()
		return nil, declined(code)
	}
	return readToken(answer.Get("vp_token"))
}

// readToken leaves it to the verifier to want exactly the attestations that the
// root needs.
func readToken(token *jsontree.Node) (map[string]string, error) {
	malformed := mandate.Malformed.Refuse("vp_token must be an object with %s and any other credential that was asked for, each a list of one presentation", mandate.PIDCredential)
	if token.Get(mandate.PIDCredential) == nil {
		return nil, malformed
	}
	presentations := make(map[string]string)
	for _, list := range token.Children {
		if list.Kind != jsontree.Array || len(list.Children) != 1 || list.Children[0].Kind != jsontree.String {
			return nil, malformed
		}
		presentations[list.Name] = list.Children[0].Text
	}
	return presentations, nil
}

func (s *Session) checkState(state string) error {
	if state == "" || !equal(state, s.State) {
		return mandate.RootInvalid.Refuse("state is missing or is not this request's")
	}
	return nil
}

func declined(code string) Declined {
	if !slices.Contains(walletErrors, code) {
		return "unknown_error"
	}
	return Declined(code)
}

func decrypt(compact string, rawKey []byte) ([]byte, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), rawKey)
	if err != nil {
		return nil, err
	}
	encrypted, err := jose.ParseEncryptedCompact(compact, []jose.KeyAlgorithm{jose.ECDH_ES}, contentEncryptions)
	if err != nil {
		return nil, err
	}
	return encrypted.Decrypt(key)
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
