//go:build cgo

package pkcs11

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/eclipse-keypont/crypto11/v2"
	p11 "github.com/eclipse-keypont/pkcs11-go/cryptoki"
)

// resetPause keeps one failing key from resetting its module all the time.
const resetPause = time.Second

// A module is a loaded PKCS#11 library. Its state belongs to the whole process,
// so all keys share it.
type module struct {
	path string

	// mu is held for reading while a key signs, and for writing otherwise.
	mu     sync.RWMutex
	logins map[p11.SlotID]login // by slot
	// resets counts how often all handles became void.
	resets    int
	lastReset time.Time
	refused   map[attempt]bool
}

type login struct {
	*crypto11.Context
	pin string
}

// An attempt is a PIN offered to a token.
type attempt struct{ label, serial, pin string }

var modules sync.Map // by resolved path

func moduleAt(path string) (*module, error) {
	// Under two names, one library would be initialised twice.
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, fmt.Errorf("module-path: %w", err)
	}
	m, _ := modules.LoadOrStore(path, &module{path: path, logins: map[p11.SlotID]login{}, refused: map[attempt]bool{}})
	return m.(*module), nil
}

// reset ends every session, which unloads the library. Many see a token that
// has come back only after that.
func (m *module) reset() {
	for _, l := range m.logins {
		l.Close()
	}
	clear(m.logins)
	m.resets++
	m.lastReset = time.Now()
}

var errWrongPIN = errors.New("the token refused the PIN, which is not offered again lest the token lock; correct it")

func (m *module) login(u uri) (*crypto11.Context, error) {
	pin, err := u.pin()
	if err != nil {
		return nil, err
	}
	slot, token, err := m.findToken(u)
	if err != nil {
		return nil, err
	}
	if l, ok := m.logins[slot]; ok {
		// The token would not check a second PIN until the next login.
		if l.pin != pin {
			return nil, errors.New("its PIN differs from the one that another key logged in to this token with")
		}
		return l.Context, nil
	}
	try := attempt{token.Label, token.SerialNumber, pin}
	switch {
	case m.refused[try]:
		return nil, errWrongPIN
	case token.Flags&p11.CKF_USER_PIN_LOCKED != 0:
		return nil, errors.New("the token's PIN is locked; its security officer must reset it")
	case token.Flags&p11.CKF_USER_PIN_FINAL_TRY != 0:
		// A supervisor that restarts us forgets what was refused.
		return nil, errors.New("one more wrong PIN would lock the token, so none is offered; log in once with the HSM's own tool")
	}
	context, err := crypto11.Configure(&crypto11.Config{
		Path: m.path, SlotNumber: new(int(slot)), Pin: pin, MaxSessions: 16,
	})
	if code, _ := errors.AsType[p11.Error](err); slices.Contains([]p11.Error{p11.CKR_PIN_INCORRECT, p11.CKR_PIN_INVALID, p11.CKR_PIN_LEN_RANGE}, code) {
		m.refused[try] = true
		return nil, errWrongPIN
	}
	if err != nil {
		return nil, err
	}
	m.logins[slot] = login{context, pin}
	return context, nil
}

// findToken returns the one token that matches all the URI says. crypto11 would
// take the first that matches one attribute, and offer it the PIN.
func (m *module) findToken(u uri) (slot p11.SlotID, token p11.TokenInfo, err error) {
	library, err := p11.New(m.path)
	if err != nil {
		return 0, token, fmt.Errorf("module-path: %s cannot be loaded as a PKCS#11 library: %w", m.path, err)
	}
	defer library.Destroy()
	if len(m.logins) == 0 {
		if err := library.Initialize(); err != nil {
			return 0, token, fmt.Errorf("the module does not start; check its own configuration: %w", err)
		}
		defer library.Finalize() //nolint:errcheck // The next Initialize reports what matters.
	}
	slots, err := library.GetSlotList(true)
	if err != nil {
		return 0, token, fmt.Errorf("listing tokens: %w", err)
	}
	var labels []string
	matches := 0
	for _, s := range slots {
		info, err := library.GetTokenInfo(s)
		if err != nil || info.Flags&p11.CKF_TOKEN_INITIALIZED == 0 {
			continue
		}
		labels = append(labels, info.Label)
		if u.selects(s, info) {
			slot, token = s, info
			matches++
		}
	}
	switch matches {
	case 0:
		err = fmt.Errorf("no token matches; the module has %q", labels)
	case 1:
	default:
		err = fmt.Errorf("%d tokens match; add serial", matches)
	}
	return slot, token, err
}

func (u uri) selects(slot p11.SlotID, token p11.TokenInfo) bool {
	for name, actual := range map[string]string{
		"slot-id":      strconv.FormatUint(uint64(slot), 10),
		"token":        token.Label,
		"serial":       token.SerialNumber,
		"manufacturer": token.ManufacturerID,
		"model":        token.Model,
	} {
		if want, ok := u[name]; ok && want != actual {
			return false
		}
	}
	return true
}
