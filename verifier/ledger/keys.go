package ledger

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/internal/b64"
	"github.com/procura/procura/store"
)

// format is the version of all that the ledger stores, keys and values.
const format = 1

// The ledger's keys. None holds text that a caller chose, only hashes of it.
const (
	stampKey  = "stamp"
	rosterKey = "roster"

	openPrefix    = store.Listed + "o/"
	counterPrefix = store.Listed + "t/"
)

func writerKey(gateway string) string         { return "w/" + gateway }
func openKey(id string) string                { return openPrefix + id }
func closedKey(id string) string              { return "c/" + id }
func responseKey(id string) string            { return "b/" + id }
func enrolmentKey(root, holder string) string { return "e/" + digest(root, holder) }

// nonceKey is scoped by root, so that nobody can spend another person's nonce.
func nonceKey(root, nonce string) string { return store.Brief + b64.Hash(root + nonce)[:shortHash] }

// intentKey is scoped by the root's hash and not by chain_hash, which an agent
// can change by spelling one signature another way.
func intentKey(audience, root, idem string) string { return "k/" + digest(audience, root, idem) }

// counterScope starts the keys of the last mandate's counters. It depends on
// the whole path from the root, since one mandate can hang under two parents.
func counterScope(path []string) string {
	depth := len(path) - 1
	scope := counterPrefix + path[0] + "/" + strconv.Itoa(depth)
	if depth > 0 {
		scope += "." + path[depth] + "." + digest(path...)[:shortHash]
	}
	return scope + "/"
}

// shortHash is 132 bits. It is used only where a collision would refuse more.
const shortHash = 22

func digest(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(strconv.Itoa(len(part)))
		b.WriteByte(':')
		b.WriteString(part)
	}
	return b64.Hash(b.String())
}

// newID returns 32 hex digits: the time, so that ids sort oldest first, the
// partition, so that an id is enough to find its reservation, and 72 random bits.
func newID(now time.Time, partition int) string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMilli())<<16)
	id[6] = byte(partition)
	_, _ = rand.Read(id[7:])
	return hex.EncodeToString(id[:])
}

func partitionOfID(id string) (int, bool) {
	b, err := hex.DecodeString(id)
	if err != nil || len(b) != 16 || b[6] >= store.Partitions {
		return 0, false
	}
	return int(b[6]), true
}

// How long things are kept, in seconds. Every admission has a deadline on the
// store's own clock, and what it depends on outlives that deadline.
const (
	nonceMemory       = 120
	responseRetention = 24 * 60 * 60
	// retention runs from a reservation's settlement, and from a mandate's end.
	retention = 7 * 24 * 60 * 60
)
