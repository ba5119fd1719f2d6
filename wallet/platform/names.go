package platform

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"uuid"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/uuid4"
)

// A request has three names. Each is a hash of the one before, so it leads to
// those after it and never back:
//
//	invitation  in the link and the page: lets a wallet answer
//	requestID   the agent's: collects the chain, with the token
//	mandate id  in the mandate, the store and the logs: no secret
//
// The first two are never stored, and what they give access to is stored
// encrypted under them. The files of a store outlive its keys' expiry, and so do
// backups; this way they hold no usable decryption key or PID.
//
// Stored data depends on these derivations, so they can never change.
type (
	invitation string
	requestID  string
)

func newInvitation() invitation { return invitation(rand.Text()) }

func (i invitation) requestID() requestID {
	return requestID(b64.Hash("procura request id " + string(i)))
}

func (id requestID) mandateID() string {
	namespace := uuid.Nil()
	sum := sha256.Sum256(append(namespace[:], "procura mandate id "+id...))
	return uuid4.From(uuid.UUID(sum[:]))
}

func (i invitation) seal() cipher.AEAD { return newSeal("procura session key " + string(i)) }
func (id requestID) seal() cipher.AEAD { return newSeal("procura chain key " + string(id)) }

func newSeal(secret string) cipher.AEAD {
	key := sha256.Sum256([]byte(secret))
	// Neither fails with a key of this length.
	block, _ := aes.NewCipher(key[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}
