package trust

import (
	"crypto/x509"
	"errors"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// crlBatchBytes is how much of a CRL's entries is parsed at once, and how large
// the rest of it may be.
const crlBatchBytes = 64 << 10

var errNotCRL = errors.New("it is not a version 2 CRL")

// crlParts are a CRL's DER, cut around its entries. crypto/x509 needs thirty
// times their size to parse them, so it gets a batch at a time, and none until
// the signature has been checked.
type crlParts struct {
	before, entries, after, signature cryptobyte.String
	hasEntries                        bool
}

// parseCRL returns a CRL without its entries, on which the signature can be checked.
func parseCRL(der cryptobyte.String) (*x509.RevocationList, *crlParts, error) {
	p := new(crlParts)
	var signed, field cryptobyte.String
	if !der.ReadASN1(&p.signature, asn1.SEQUENCE) || !p.signature.ReadASN1Element(&signed, asn1.SEQUENCE) {
		return nil, nil, errNotCRL
	}
	if element := signed; !element.ReadASN1(&p.after, asn1.SEQUENCE) {
		return nil, nil, errNotCRL
	}
	// The entries are the third sequence, after the algorithm and the issuer.
	fields := p.after
	for sequences := 0; !p.hasEntries && !p.after.Empty(); {
		var tag asn1.Tag
		if !p.after.ReadAnyASN1(&field, &tag) {
			return nil, nil, errNotCRL
		}
		if tag == asn1.SEQUENCE {
			sequences++
		}
		if p.hasEntries = sequences == 3; p.hasEntries {
			p.entries = field
		} else {
			p.before = fields[:len(fields)-len(p.after)]
		}
	}
	if len(p.before)+len(p.after)+len(p.signature) > crlBatchBytes {
		return nil, nil, errors.New("it has over 64 KiB beside its entries")
	}
	crl, err := p.parseWith(nil)
	if err != nil {
		return nil, nil, err
	}
	crl.RawTBSRevocationList = signed
	return crl, p, nil
}

func (p *crlParts) parseWith(entries []byte) (*x509.RevocationList, error) {
	var der cryptobyte.Builder
	der.AddASN1(asn1.SEQUENCE, func(crl *cryptobyte.Builder) {
		crl.AddASN1(asn1.SEQUENCE, func(signed *cryptobyte.Builder) {
			signed.AddBytes(p.before)
			if p.hasEntries {
				signed.AddASN1(asn1.SEQUENCE, func(list *cryptobyte.Builder) { list.AddBytes(entries) })
			}
			signed.AddBytes(p.after)
		})
		crl.AddBytes(p.signature)
	})
	crl, err := x509.ParseRevocationList(der.BytesOrPanic()) // Only a length over 4 GiB can fail.
	if err != nil {
		return nil, errNotCRL
	}
	return crl, nil
}

func (p *crlParts) eachEntry(yield func(*x509.RevocationListEntry, error) bool) {
	for rest := p.entries; !rest.Empty(); {
		start := rest
		for !rest.Empty() && len(start)-len(rest) < crlBatchBytes {
			if !rest.SkipASN1(asn1.SEQUENCE) {
				yield(nil, errNotCRL)
				return
			}
		}
		batch, err := p.parseWith(start[:len(start)-len(rest)])
		if err != nil {
			yield(nil, err)
			return
		}
		for i := range batch.RevokedCertificateEntries {
			if !yield(&batch.RevokedCertificateEntries[i], nil) {
				return
			}
		}
	}
}
