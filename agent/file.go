package agent

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/procura/procura/internal/fsync"
	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/mandate"
)

// LoadChain reads a file that holds a chain's JSON.
func LoadChain(path string) (mandate.Chain, error) {
	text, err := textfile.Read(path, mandate.MaxChainBytes)
	if err != nil {
		return mandate.Chain{}, fmt.Errorf("chain %s: %w", path, err)
	}
	chain, err := mandate.ParseChain(text)
	if err != nil {
		return mandate.Chain{}, fmt.Errorf("%s does not hold a chain: %w", path, err)
	}
	return chain, nil
}

// SaveChain writes a chain durably to a new file that only its owner can read,
// since a chain holds personal data. It never overwrites: the error then matches
// [fs.ErrExist].
func SaveChain(path string, chain mandate.Chain) error {
	text, err := chain.JSON()
	if err != nil {
		return err
	}
	if err = fsync.WriteNew(path, append(text, '\n')); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%w, and a chain is never overwritten; choose another name", fs.ErrExist)
	}
	if err != nil {
		return fmt.Errorf("chain %s: %w", path, err)
	}
	return nil
}
