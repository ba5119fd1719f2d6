package main

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/internal/keyref"
	"github.com/procura/procura/mandate"
)

// rootFlags describe a new root mandate, its agent's key and its file.
type rootFlags struct {
	terms                termFlags
	key, out             string
	eMandate, euid, role string
}

func (f *rootFlags) add(cmd *cobra.Command) {
	f.terms.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the agent's private key: a `file` or a pkcs11: URI")
	flags.StringVar(&f.out, "out", "", "new `file` for the chain")
	flags.StringVar(&f.eMandate, "emandate", "", "make it a TS12 e-mandate, signed with this `credential`: pid or sca")
	flags.StringVar(&f.euid, "legal-person", "", "act for the legal person with this `EUID`")
	flags.StringVar(&f.role, "role", "", "the representative's role `code` at the legal person")
	requireFlags(cmd, "key", "out", "action")
}

// request returns the root that the flags describe, and the agent's key, which it
// opens or makes.
func (f *rootFlags) request() (r agent.Request, key crypto.Signer, err error) {
	cmd := f.terms.cmd
	forLegalPerson := cmd.Flag("legal-person").Changed
	switch {
	case f.eMandate == "" && cmd.Flag("emandate").Changed:
		return r, nil, errors.New("--emandate is empty")
	case f.role != "" && !forLegalPerson:
		return r, nil, errors.New("--role needs --legal-person")
	}
	if err := checkNewFile(f.out); err != nil {
		return r, nil, err
	}
	if key, err = openOrCreateKey(cmd, f.key); err != nil {
		return r, nil, err
	}
	r, err = f.terms.request(key.Public(), "EUR")
	if r.EMandate = strings.ToLower(f.eMandate); forLegalPerson {
		r.Principal = &mandate.Principal{Type: mandate.LegalPerson, EUID: f.euid, Role: f.role}
	}
	return r, key, err
}

// checkNewFile spares the person an approval whose chain could not be saved.
func checkNewFile(path string) error {
	if _, err := os.Lstat(path); err == nil || path == "" {
		return fmt.Errorf("--out %q must name a new file: a chain is never overwritten", path)
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".procura-*")
	if err != nil {
		return fmt.Errorf("--out %s: %w", path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func openOrCreateKey(cmd *cobra.Command, ref string) (crypto.Signer, error) {
	key, err := keyref.Open(ref)
	if !errors.Is(err, fs.ErrNotExist) || !keyref.IsFile(ref) {
		return key, err
	}
	if key, err = keyref.Create(ref); err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Made a new key in %s.\n", ref)
	}
	return key, err
}
