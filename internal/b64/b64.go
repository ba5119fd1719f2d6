// Package b64 is unpadded base64url, and the SHA-256 digest written in it.
package b64

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

var (
	strict = base64.RawURLEncoding.Strict()

	errNotBase64 = errors.New("not unpadded base64url")
)

// Encode returns b in unpadded base64url.
func Encode(b []byte) string { return strict.EncodeToString(b) }

// Decode accepts only text that Encode can produce.
func Decode(s string) ([]byte, error) { return decode(strict, s) }

// DecodeLoosely also accepts stray bits in the last character, as the JOSE
// libraries of other implementations do.
func DecodeLoosely(s string) ([]byte, error) { return decode(base64.RawURLEncoding, s) }

func decode(encoding *base64.Encoding, s string) ([]byte, error) {
	b, err := encoding.DecodeString(s)
	// The standard decoder skips line breaks.
	if err != nil || strings.IndexByte(s, '\n') >= 0 || strings.IndexByte(s, '\r') >= 0 {
		return nil, errNotBase64
	}
	return b, nil
}

// Hash is the profile's H: the SHA-256 of data, in 43 characters.
func Hash[T string | []byte](data T) string {
	var text [43]byte
	sum := Sum(data)
	strict.Encode(text[:], sum[:])
	return string(text[:])
}

// Sum is the SHA-256 of data. It passes a string through the stack, since
// converting one would leave a copy to the collector.
func Sum[T string | []byte](data T) (sum [sha256.Size]byte) {
	var piece [512]byte
	h := sha256.New()
	for len(data) > 0 {
		n := copy(piece[:], data)
		h.Write(piece[:n])
		data = data[n:]
	}
	h.Sum(sum[:0])
	return sum
}

// InAlphabet reports whether s has only base64url characters.
func InAlphabet(s string) bool {
	for i := range len(s) {
		if !alphabet[s[i]] {
			return false
		}
	}
	return true
}

var alphabet = func() (table [256]bool) {
	for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_" {
		table[c] = true
	}
	return table
}()
