package statuslist

import (
	"container/list"
	"fmt"
	"iter"
	"strings"
	"time"
)

// entryOverhead is a generous guess at what an entry costs beside its URI and list.
const entryOverhead = 2048

type cacheKey struct {
	authority Authority
	uri       string
}

// A snapshot is a verified list. It never changes.
type snapshot struct {
	Token
	origin  string
	recheck Recheck
	// began is when its fetch began: the server may have read its state any
	// time after that. The list serves for lifetime from then.
	began    time.Time
	lifetime time.Duration
}

func (s *snapshot) refusal(status Status) error {
	return fmt.Errorf("%w: the list from %s says %v", ErrRevoked, s.origin, status)
}

// An entry is all that is known of one list.
type entry struct {
	key    cacheKey
	origin string
	place  *list.Element
	bytes  int
	used   time.Time

	held   *snapshot
	flight *flight
	// After a failed fetch, failure is the answer until retryAt.
	failure error
	retryAt time.Time
	pause   time.Duration
}

// A cache drops the least recently used entries to stay under a number of
// bytes. Unlike a cache that weighs frequency, it always admits a new entry,
// which is what lets concurrent misses find one fetch.
type cache struct {
	entries      map[cacheKey]*entry
	recent       list.List
	bytes, limit int
}

func (c *cache) get(key cacheKey) *entry {
	e := c.entries[key]
	if e != nil {
		c.recent.MoveToFront(e.place)
	}
	return e
}

func (c *cache) add(key cacheKey, origin string) *entry {
	// The URI may be a slice of a whole chain, which must not be kept alive.
	key.uri = strings.Clone(key.uri)
	e := &entry{key: key, origin: origin}
	e.place = c.recent.PushFront(e)
	c.entries[key] = e
	c.weigh(e)
	return e
}

// weigh accounts for e's present size, unless it has been dropped.
func (c *cache) weigh(e *entry) {
	if c.entries[e.key] != e {
		return
	}
	c.bytes -= e.bytes
	e.bytes = entryOverhead + len(e.key.uri)
	if e.held != nil {
		e.bytes += cap(e.held.List.packed)
	}
	c.bytes += e.bytes
	for c.bytes > c.limit && c.recent.Len() > 1 {
		oldest := c.recent.Remove(c.recent.Back()).(*entry)
		delete(c.entries, oldest.key)
		c.bytes -= oldest.bytes
	}
}

func (c *cache) usedSince(since time.Time) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for place := c.recent.Front(); place != nil; place = place.Next() {
			if e := place.Value.(*entry); e.used.Before(since) || !yield(e) {
				return
			}
		}
	}
}
