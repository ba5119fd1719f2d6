package trust

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
)

func withEntries(n int) crlEdit {
	return func(l *x509.RevocationList) {
		l.RevokedCertificateEntries = make([]x509.RevocationListEntry, n)
		for i := range n {
			l.RevokedCertificateEntries[i] = x509.RevocationListEntry{SerialNumber: big.NewInt(int64(i)), RevocationTime: time.Now(), ReasonCode: i % 3}
		}
	}
}

func TestCRLInBatchesHasTheSameEntries(t *testing.T) {
	ca := newCA(nil)
	for _, n := range []int{0, 1, 10_000} {
		der := ca.crl(withEntries(n))
		crl, parts, err := parseCRL(der)
		if err != nil || crl.CheckSignatureFrom(ca.Certificate) != nil {
			t.Fatalf("%d entries: %v, or a bad signature", n, err)
		}
		var got []x509.RevocationListEntry
		for entry, err := range parts.eachEntry {
			got = append(got, *must.Get(entry, err))
		}
		if !slices.EqualFunc(got, must.Get(x509.ParseRevocationList(der)).RevokedCertificateEntries, func(a, b x509.RevocationListEntry) bool {
			return bytes.Equal(a.Raw, b.Raw) && a.ReasonCode == b.ReasonCode
		}) {
			t.Errorf("%d entries were read as %d others", n, len(got))
		}
	}
}

func TestForgedCRLIsNotParsed(t *testing.T) {
	ca := newCA(nil)
	l := &link{subject: ca.leaf().Certificate, issuer: ca.Certificate}
	changed := ca.crl(withEntries(5000))
	changed[len(changed)/2] ^= 1
	padded := ca.crl(func(l *x509.RevocationList) {
		l.ExtraExtensions = slices.Repeat([]pkix.Extension{{Id: []int{1, 2, 3}}}, 10_000)
	})
	for complaint, der := range map[string][]byte{"not validly signed": changed, "beside its entries": padded} {
		allocations := testing.AllocsPerRun(1, func() {
			_, err := readCRL(der, l)
			expectComplaint(t, err, complaint)
		})
		if allocations > 2000 {
			t.Errorf("%s: %v allocations", complaint, allocations)
		}
	}
}
