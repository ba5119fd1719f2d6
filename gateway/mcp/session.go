package mcp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// A session that begins with an Authorization header belongs to that credential.
// The client's id for it is the server's, encrypted under a key made from the
// credential. So a stolen id is of no use alone, and any gateway can tell that
// without keeping a table.
const boundPrefix = "procura."

func sessionCipher(authorization string) cipher.AEAD {
	key := sha256.Sum256([]byte("procura mcp session\x00" + authorization))
	// Neither can fail with a key of this size.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// bindSession returns the client's id for a session of the server's.
func bindSession(session, authorization string) string {
	if authorization == "" && !strings.HasPrefix(session, boundPrefix) {
		return session
	}
	return boundPrefix + base64.RawURLEncoding.EncodeToString(sessionCipher(authorization).Seal(nil, nil, []byte(session), nil))
}

// unbindSession is the reverse of bindSession.
func unbindSession(id, authorization string) (session string, ok bool) {
	encoded, bound := strings.CutPrefix(id, boundPrefix)
	if !bound {
		return id, true
	}
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return "", false
	}
	opened, err := sessionCipher(authorization).Open(nil, nil, sealed, nil)
	return string(opened), err == nil
}
