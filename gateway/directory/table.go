package directory

import (
	"hash/maphash"
	"strings"
)

// A table maps text to text. Its few large blocks hold no pointers, so the garbage
// collector skips them, where it would trace two strings for each entry of a map.
type table struct {
	text    strings.Builder
	entries []entry
	// slots is an open-addressed index, at most half full. A slot is 0 if free, and
	// otherwise an entry's position plus one.
	slots []uint32
}

// An entry's key starts at offset in the text, and its value follows.
type entry struct {
	offset, line     uint32
	keyLen, valueLen uint16
}

var seed = maphash.MakeSeed()

func (t *table) key(e entry) string { return t.text.String()[e.offset:][:e.keyLen] }

func (t *table) value(e entry) string {
	return t.text.String()[e.offset:][e.keyLen:][:e.valueLen]
}

// slot returns the one that holds key, or else the one where it belongs.
func (t *table) slot(key string) *uint32 {
	for i, mask := maphash.String(seed, key), uint64(len(t.slots)-1); ; i++ {
		if slot := &t.slots[i&mask]; *slot == 0 || t.key(t.entries[*slot-1]) == key {
			return slot
		}
	}
}

func (t *table) find(key string) (entry, bool) {
	if len(t.slots) > 0 {
		if slot := *t.slot(key); slot != 0 {
			return t.entries[slot-1], true
		}
	}
	return entry{}, false
}

// add returns the entry for key, which is the earlier one if there is one.
func (t *table) add(key, value string, line int) entry {
	if 2*len(t.entries) >= len(t.slots) {
		t.slots = make([]uint32, max(2*len(t.slots), 16))
		for i, e := range t.entries {
			*t.slot(t.key(e)) = uint32(i + 1)
		}
	}
	slot := t.slot(key)
	if *slot == 0 {
		t.entries = append(t.entries, entry{uint32(t.text.Len()), uint32(line), uint16(len(key)), uint16(len(value))})
		t.text.WriteString(key)
		t.text.WriteString(value)
		*slot = uint32(len(t.entries))
	}
	return t.entries[*slot-1]
}
