package trust

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/internal/jsontree"
	"github.com/procura/procura/internal/jws"
)

var jadesAlgorithms = map[string]struct {
	x509 x509.SignatureAlgorithm
	// curveBits is 0 for RSA.
	curveBits int
}{
	"ES256": {x509.ECDSAWithSHA256, 256},
	"ES384": {x509.ECDSAWithSHA384, 384},
	"ES512": {x509.ECDSAWithSHA512, 521},
	"PS256": {x509.SHA256WithRSAPSS, 0},
	"PS384": {x509.SHA384WithRSAPSS, 0},
	"PS512": {x509.SHA512WithRSAPSS, 0},
}

// verifyJAdES returns the payload and the signer of a compact JAdES baseline B
// signature (ETSI TS 119 182-1) by one of the pinned certificates.
func verifyJAdES(compact string, pinned []*x509.Certificate, now time.Time) ([]byte, *x509.Certificate, error) {
	token, err := jws.Parse(compact)
	if errors.Is(err, jws.ErrLongHeader) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, errors.New("it is not a compact JWS; XML, the JWS JSON form and unsigned lists are not accepted")
	}
	signer, err := pinnedSigner(token.Header, pinned)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case !inDate(signer, now):
		return nil, nil, errors.New("its signer's certificate has expired or is not yet valid")
	case signer.KeyUsage != 0 && signer.KeyUsage&(x509.KeyUsageDigitalSignature|x509.KeyUsageContentCommitment) == 0:
		return nil, nil, errors.New("its signer's certificate is not for signing")
	}
	if err := checkJAdESHeader(token.Header, signer, now); err != nil {
		return nil, nil, err
	}
	alg, _ := token.Header.Get("alg").Str()
	if !signatureHolds(compact, alg, signer) {
		return nil, nil, errors.New("its signature is not a valid ES256/384/512 or PS256/384/512 one by its signer")
	}
	return token.Payload, signer, nil
}

func pinnedSigner(header *jsontree.Node, pinned []*x509.Certificate) (*x509.Certificate, error) {
	x5c, digest := header.Get("x5c"), header.Get("x5t#S256")
	if x5c == nil && digest == nil {
		return nil, errors.New("it names no signer by x5c or x5t#S256")
	}
	var presented []*x509.Certificate
	if x5c != nil {
		var err error
		if presented, err = parseX5C(x5c); err != nil {
			return nil, err
		}
	}
	for _, candidate := range pinned {
		if (x5c == nil || presented[0].Equal(candidate)) && (digest == nil || digest.Equals(b64.Hash(candidate.Raw))) {
			return candidate, nil
		}
	}
	return nil, errors.New("its signer is not a pinned certificate; pin the signer itself, not its CA")
}

func checkJAdESHeader(header *jsontree.Node, signer *x509.Certificate, now time.Time) error {
	// Each of these changes what is signed, or by whom.
	for _, name := range []string{"b64", "sigD", "sigX5ts", "x5t#o"} {
		if header.Get(name) != nil {
			return fmt.Errorf("its header has %s, which is not supported", name)
		}
	}
	sigT := header.Get("sigT")
	if crit := header.Get("crit"); crit != nil && (sigT == nil || !crit.Is(jsontree.Array) || len(crit.Children) == 0 ||
		slices.ContainsFunc(crit.Children, func(name jsontree.Node) bool { return !name.Equals("sigT") })) {
		return errors.New("its crit header may list only sigT, which must be present")
	}
	if sigT == nil {
		return nil
	}
	text, _ := sigT.Str()
	signedAt, err := time.Parse(time.RFC3339, text)
	if err != nil || signedAt.UTC().Format(time.RFC3339) != text {
		return errors.New("its sigT is not a UTC time in whole seconds")
	}
	if signedAt.After(now.Add(issueSkew)) || !inDate(signer, signedAt) {
		return errors.New("its sigT is in the future, or outside its signer's validity")
	}
	return nil
}

// signatureHolds goes to crypto/x509 because go-jose refuses a token whose crit lists sigT.
func signatureHolds(compact, alg string, signer *x509.Certificate) bool {
	algorithm, known := jadesAlgorithms[alg]
	signed, encoded, _ := strings.CutLast(compact, ".")
	signature, err := b64.DecodeLoosely(encoded)
	if !known || err != nil || checkKey(signer.PublicKey) != nil {
		return false
	}
	if key, ok := signer.PublicKey.(*ecdsa.PublicKey); ok {
		half := (algorithm.curveBits + 7) / 8
		if key.Params().BitSize != algorithm.curveBits || len(signature) != 2*half {
			return false
		}
		r, s := new(big.Int).SetBytes(signature[:half]), new(big.Int).SetBytes(signature[half:])
		if signature, err = asn1.Marshal([]*big.Int{r, s}); err != nil {
			return false
		}
	}
	return signer.CheckSignature(algorithm.x509, []byte(signed), signature) == nil
}
