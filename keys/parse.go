package keys

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/procura/procura/internal/textfile"
)

// maxFileSize leaves room for a bundle of a thousand certificates.
const maxFileSize = 4 << 20

var (
	errKeyType   = errors.New("its key is not an EC, RSA or Ed25519 signature key")
	errEncrypted = errors.New(`its key is encrypted; decrypt it with "openssl pkey -in FILE -out NEW", or keep the key in an HSM`)
)

// contents is what a file holds. The parsers' own errors can quote their input,
// so none of them is passed on.
type contents struct {
	private      []crypto.Signer
	public       []crypto.PublicKey
	certificates []*x509.Certificate
}

// read returns at least one key or certificate, or an error.
func read(path string) (contents, error) {
	data, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return contents{}, err
	}
	return parse(data)
}

func parse(data []byte) (found contents, err error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		err = found.addJSON(bytes.TrimSpace(data))
	} else if certificates, notDER := x509.ParseCertificates(data); notDER == nil {
		found.certificates = certificates
	} else {
		err = found.addPEM(data)
	}
	if err == nil && len(found.private)+len(found.public)+len(found.certificates) == 0 {
		err = errors.New("it holds no PEM key, JWK or certificate")
	}
	return found, err
}

func (c *contents) addPEM(data []byte) error {
	// Pasting indents lines and doubles line breaks, and joining files leaves
	// byte order marks inside.
	var text []byte
	for line := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r == '\n' || r == '\r' || r == '\ufeff' }) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			text = append(append(text, line...), '\n')
		}
	}
	// pem.Decode skips a damaged block, which would drop a trust anchor unnoticed.
	blocks := bytes.Count(text, []byte("-----BEGIN"))
	for range max(blocks, bytes.Count(text, []byte("-----END"))) {
		var block *pem.Block
		if block, text = pem.Decode(text); block == nil {
			return errors.New("a PEM block in it is damaged or cut short; copy it again, with its BEGIN and END lines")
		}
		if err := c.addBlock(block); err != nil {
			return err
		}
	}
	return nil
}

func (c *contents) addBlock(block *pem.Block) (err error) {
	if strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return errEncrypted
	}
	var key any
	switch block.Type {
	case "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		key, err = x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return fmt.Errorf("its certificate %d is damaged, or has a key on a curve other than P-256, P-384 and P-521", len(c.certificates)+1)
		}
		c.certificates = append(c.certificates, certificate)
		return nil
	case "ENCRYPTED PRIVATE KEY":
		return errEncrypted
	case "OPENSSH PRIVATE KEY":
		return errors.New("it holds an OpenSSH key, not a PKCS #8 or SEC 1 one; " + makeOne)
	default:
		return nil // Such as the EC PARAMETERS that openssl puts before a key.
	}
	if err != nil {
		return fmt.Errorf("its %s is damaged, or on a curve other than P-256, P-384 and P-521", block.Type)
	}
	return c.addKey(key)
}

// addJSON reads a JWK or a JWK Set.
func (c *contents) addJSON(data []byte) error {
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(data, &set) != nil {
		return errors.New("it starts like a JWK, but is not valid JSON or repeats a member")
	}
	if set.Keys == nil {
		set.Keys = append(set.Keys, data)
	}
	for _, text := range set.Keys {
		var jwk jose.JSONWebKey
		if jwk.UnmarshalJSON(text) != nil {
			return errors.New("it is not a valid JWK of type EC (P-256, P-384, P-521), RSA or OKP (Ed25519)")
		}
		if key, ok := jwk.Key.(*ecdsa.PrivateKey); ok && !consistent(key) {
			return errors.New("its JWK's d does not belong to its x and y")
		}
		if err := c.addKey(jwk.Key); err != nil {
			return err
		}
	}
	return nil
}

func (c *contents) addKey(key any) error {
	if private, ok := key.(crypto.Signer); ok && verifies(private.Public()) {
		c.private = append(c.private, private)
	} else if verifies(key) {
		c.public = append(c.public, key)
	} else {
		return errKeyType
	}
	return nil
}

func verifies(key crypto.PublicKey) bool {
	switch key.(type) {
	case *ecdsa.PublicKey, *rsa.PublicKey, ed25519.PublicKey:
		return true
	}
	return false
}

// consistent reports whether the public half is the one that the scalar gives.
func consistent(key *ecdsa.PrivateKey) bool {
	scalar, err := key.Bytes()
	if err != nil {
		return false
	}
	derived, err := ecdsa.ParseRawPrivateKey(key.Curve, scalar)
	return err == nil && derived.PublicKey.Equal(key.Public())
}
