package config

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/internal/yamlfile"
)

// CheckReload refuses a file that differs from the one in force in a setting
// that only a start can apply.
func (g *Gateway) CheckReload(running *Gateway) error {
	for _, fixed := range []struct {
		pointer, what string
		same          bool
	}{
		{"/listen", "the address", g.Listen == running.Listen},
		{"/tls", "whether TLS is served", (g.TLS == nil) == (running.TLS == nil)},
		{"/store", "the store", g.Store == running.Store},
		{"/shadow_store", "the shadow ledger's folder", g.ShadowStore == running.ShadowStore || g.Audit != running.Audit},
		{"/audit", "the audit log's folder or key", g.Audit == running.Audit},
		{"/admin", "the admin address, or whether it serves TLS,", g.Admin.binding() == running.Admin.binding()},
		{"/log/format", "the log's format", g.Log.Format == running.Log.Format},
	} {
		if !fixed.same {
			return g.File.Errorf(fixed.pointer, "%s cannot change in a reload: put it back, or restart the gateway", fixed.what)
		}
	}
	return nil
}

func (a *Admin) binding() string {
	if a == nil {
		return ""
	}
	return fmt.Sprint(a.Listen, " ", a.TLS != nil)
}

// TrustDigest is the same for two files only if their trust and extensions
// are, and the keys and certificates that those name.
func (s *Service) TrustDigest() [sha256.Size]byte {
	files := []string{s.Trust.TLSCA}
	for _, entry := range slices.Concat(s.Trust.PID, s.Extensions.EMandate.Settings.SCA, s.Extensions.LegalPerson.Settings.Trust) {
		if files = append(files, entry.Key, entry.Anchors); entry.TrustedList != nil {
			files = append(files, entry.TrustedList.Signer)
		}
	}
	for _, entry := range s.Trust.Status {
		files = append(files, entry.Key, entry.Anchors)
	}
	// What cannot be read, such as a key in an HSM, counts as changed.
	orRandom := func(data []byte, err error) [sha256.Size]byte {
		if err != nil {
			data = []byte(rand.Text())
		}
		return sha256.Sum256(data)
	}
	digest := orRandom(json.Marshal([]any{&s.Trust, &s.Extensions}, json.Deterministic(true)))
	for _, name := range files {
		if name != "" {
			content := orRandom(textfile.Read(s.File.Path(name), yamlfile.MaxBytes))
			digest = sha256.Sum256(append(digest[:], content[:]...))
		}
	}
	return digest
}
