package identity

import (
	"bytes"
	"compress/zlib"
	"crypto"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/mandate"
)

// A State is the value of one entry in a status list.
type State byte

// The states that the Token Status List defines.
const (
	Valid State = iota
	Revoked
	Suspended
)

const (
	entryBits      = 2
	entriesPerByte = 8 / entryBits
)

// A StatusList is a Token Status List in memory. Its entries are handed out in
// order, which a list of real people must not do. It is safe for concurrent use.
type StatusList struct {
	uri    string
	signer signer
	now    func() time.Time

	mu      sync.Mutex
	size    int64
	entries []byte
}

// NewStatusList returns an empty list that is to be served at uri.
func NewStatusList(uri string, key crypto.Signer, now func() time.Time) *StatusList {
	return &StatusList{uri: uri, signer: signer{key: key}, now: now, entries: make([]byte, 4096)}
}

// Add returns a new, valid entry.
func (l *StatusList) Add() *mandate.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Staying well ahead keeps a new entry inside any copy that a verifier has cached.
	if l.size/entriesPerByte >= int64(len(l.entries)/2) {
		l.entries = append(l.entries, make([]byte, len(l.entries))...)
	}
	l.size++
	return &mandate.Status{List: mandate.StatusEntry{URI: l.uri, Index: l.size - 1}}
}

// Set changes an entry that Add returned.
func (l *StatusList) Set(status *mandate.Status, state State) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status == nil || status.List.URI != l.uri || status.List.Index < 0 || status.List.Index >= l.size {
		return errors.New("the entry is not in this status list")
	}
	const mask = 1<<entryBits - 1
	entry, shift := &l.entries[status.List.Index/entriesPerByte], status.List.Index%entriesPerByte*entryBits
	*entry = *entry&^(mask<<shift) | byte(state&mask)<<shift
	return nil
}

// ServeHTTP answers with the list, signed just now.
func (l *StatusList) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	token, err := l.token()
	if err != nil {
		http.Error(w, "the status list cannot be signed", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/statuslist+jwt")
	_, _ = io.WriteString(w, token)
}

func (l *StatusList) token() (string, error) {
	l.mu.Lock()
	entries, now := bytes.Clone(l.entries), l.now()
	l.mu.Unlock()

	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	_, err := compressor.Write(entries)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return "", err
	}
	type list struct {
		Bits int    `json:"bits"`
		List string `json:"lst"`
	}
	return l.signer.sign("statuslist+jwt", struct {
		Subject  string `json:"sub"`
		IssuedAt int64  `json:"iat"`
		Expires  int64  `json:"exp"`
		TTL      int    `json:"ttl"`
		List     list   `json:"status_list"`
	}{l.uri, now.Unix(), now.Add(time.Hour).Unix(), 60, list{entryBits, b64.Encode(packed.Bytes())}})
}
