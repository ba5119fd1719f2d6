package gateway

import (
	"net/http"
	"uuid"

	"github.com/procura/procura/internal/uuid4"
	"github.com/procura/procura/verifier"
)

// An IdempotencyKey gives each guarded call a key of its own, in the header where
// the service wants it. The key is the decision's id. An idem is forwarded under a
// new decision only after it certainly did not run, which is just when a service
// that replays its errors needs a new key.
type IdempotencyKey struct {
	Header string `json:"header"`
	// Format is "id", the default, for the id's 32 hex digits, or "uuid".
	Format string `json:"format,omitzero"`
}

func (k IdempotencyKey) compile(route Route) (IdempotencyKey, error) {
	if k == (IdempotencyKey{}) {
		return k, nil
	}
	k.Header = http.CanonicalHeaderKey(k.Header)
	switch {
	case route.Public:
		return k, setting("/idempotency", "a public request has no decision to take a key from: remove it")
	case !isOurs(k.Header) || k.Header == "Authorization":
		return k, setting("/idempotency/header", "name the header in which the API takes a key, such as Idempotency-Key")
	case k.Format != "" && k.Format != "id" && k.Format != "uuid":
		return k, setting("/idempotency/format", "write id for 32 hex digits, or uuid")
	}
	return k, nil
}

func (k IdempotencyKey) set(header http.Header, call *verifier.Verified) {
	if k.Header == "" || call == nil {
		return
	}
	key := call.ID()
	if k.Format == "uuid" {
		key = uuid4.From(uuid.MustParse(key))
	}
	header[k.Header] = []string{key}
}
