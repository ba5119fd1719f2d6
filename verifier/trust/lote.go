package trust

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	etsiListTypes = "http://uri.etsi.org/19602/LoTEType/"
	pidListType   = etsiListTypes + "EUPIDProvidersList"
	pidIssuance   = "http://uri.etsi.org/19602/SvcType/PID/Issuance"
	pidRevocation = "http://uri.etsi.org/19602/SvcType/PID/Revocation"
	granted       = "http://uri.etsi.org/TrstSvc/TrustedList/Svcstatus/granted"

	maxEntities           = 10_000
	maxServices           = 256
	maxServiceIdentities  = 64
	maxCertificateLetters = (64 << 10) * 4 / 3
)

// A lote is a list of trusted entities (ETSI TS 119 602), reduced to its anchors.
type lote struct {
	sequence      int64
	issued, until time.Time
	digest        [sha256.Size]byte
	// anchors has a set for each role.
	anchors [2]*anchorSet
	// unreadable counts the certificates that were left out.
	unreadable int
}

type loteJSON struct {
	LoTE struct {
		ListAndSchemeInformation struct {
			LoTEVersionIdentifier, LoTESequenceNumber *int64
			LoTEType                                  string
			SchemeOperatorName                        []jsontext.Value
			ListIssueDateTime, NextUpdate             time.Time
		}
		TrustedEntitiesList []struct {
			TrustedEntityServices []struct{ ServiceInformation serviceJSON }
		}
	}
}

type serviceJSON struct {
	ServiceTypeIdentifier, ServiceStatus string
	StatusStartingTime                   time.Time
	ServiceDigitalIdentity               struct {
		X509Certificates []struct {
			Val string `json:"val"`
		}
	}
}

// parseLoTE reads a list's payload. It follows no pointers to other lists.
func parseLoTE(payload []byte, now time.Time) (*lote, error) {
	var document loteJSON
	if err := json.Unmarshal(payload, &document); err != nil {
		return nil, fmt.Errorf("it is not a list of trusted entities: %w", err)
	}
	scheme, entities := document.LoTE.ListAndSchemeInformation, document.LoTE.TrustedEntitiesList
	switch {
	case scheme.LoTEVersionIdentifier == nil || scheme.LoTESequenceNumber == nil || len(scheme.SchemeOperatorName) == 0 ||
		scheme.ListIssueDateTime.IsZero() || scheme.NextUpdate.IsZero():
		return nil, errors.New("it needs LoTEVersionIdentifier, LoTESequenceNumber, SchemeOperatorName, ListIssueDateTime and NextUpdate")
	case strings.HasPrefix(scheme.LoTEType, etsiListTypes) && scheme.LoTEType != pidListType:
		// One operator signs several kinds of list, each with its own sequence.
		return nil, errors.New("its LoTEType is not that of PID providers")
	case scheme.ListIssueDateTime.After(now.Add(issueSkew)):
		return nil, errors.New("its ListIssueDateTime is in the future")
	case !scheme.NextUpdate.After(now) || !scheme.NextUpdate.After(scheme.ListIssueDateTime):
		return nil, errors.New("its NextUpdate has passed, or precedes its issue")
	case len(entities) > maxEntities:
		return nil, fmt.Errorf("it has over %d entities", maxEntities)
	}
	l := &lote{sequence: *scheme.LoTESequenceNumber, issued: scheme.ListIssueDateTime, until: scheme.NextUpdate, digest: sha256.Sum256(payload)}
	var issuance, revocation []*x509.Certificate
	for _, entity := range entities {
		if len(entity.TrustedEntityServices) > maxServices {
			return nil, fmt.Errorf("an entity has over %d services", maxServices)
		}
		for _, item := range entity.TrustedEntityServices {
			switch service := item.ServiceInformation; {
			case len(service.ServiceDigitalIdentity.X509Certificates) > maxServiceIdentities:
				return nil, fmt.Errorf("a service has over %d certificates", maxServiceIdentities)
			case service.ServiceStatus != "" && service.ServiceStatus != granted, service.StatusStartingTime.After(now):
			case service.ServiceTypeIdentifier == pidIssuance:
				issuance = append(issuance, l.certificatesOf(service)...)
			case service.ServiceTypeIdentifier == pidRevocation:
				revocation = append(revocation, l.certificatesOf(service)...)
			}
		}
	}
	l.anchors[credentials], l.anchors[statusLists] = newAnchorSet(issuance), newAnchorSet(slices.Concat(issuance, revocation))
	return l, nil
}

// certificatesOf skips what it cannot read, so that one provider's mistake does
// not shut out the others.
func (l *lote) certificatesOf(service serviceJSON) []*x509.Certificate {
	var certificates []*x509.Certificate
	for _, identity := range service.ServiceDigitalIdentity.X509Certificates {
		if certificate, err := parseCertificate(identity.Val); err == nil && len(identity.Val) <= maxCertificateLetters {
			certificates = append(certificates, certificate)
		} else {
			l.unreadable++
		}
	}
	return certificates
}

// follows refuses to go back to a list that may still have a withdrawn provider.
// A list may be reissued under its number, with a later date.
func (l *lote) follows(earlier *lote) bool {
	if l.sequence != earlier.sequence {
		return l.sequence > earlier.sequence
	}
	return l.digest == earlier.digest || l.issued.After(earlier.issued)
}
