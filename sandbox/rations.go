package sandbox

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/procura/procura/internal/httpapi"
)

const (
	maxStreams           = 4096
	maxStreamsPerAddress = 32
	maxRunning           = 16
	maxRunningPerAddress = 4
	maxAddresses         = 50_000
)

// A ration is something of which a public sandbox gives each address only so much.
type ration int

const (
	requests ration = iota
	// starts are new visits and runs of scenarios.
	starts
	wrongCodes
)

var allowances = [...]struct {
	burst int
	every time.Duration
}{
	requests:   {200, 50 * time.Millisecond},
	starts:     {30, time.Minute},
	wrongCodes: {10, time.Minute},
}

type bucketKey struct {
	address netip.Prefix
	ration  ration
}

type rations struct {
	public  bool
	now     func() time.Time
	buckets *otter.Cache[bucketKey, *rate.Limiter]
	// streams are live pages, and runs are scenarios under way.
	streams, runs *places
}

func newRations(options Options) *rations {
	return &rations{
		public: options.Public, now: options.now,
		streams: newPlaces(options, maxStreams, maxStreamsPerAddress), runs: newPlaces(options, maxRunning, maxRunningPerAddress),
		buckets: otter.Must(&otter.Options[bucketKey, *rate.Limiter]{MaximumSize: maxAddresses * len(allowances)}),
	}
}

// address returns who sent r.
func (s *Sandbox) address(r *http.Request) netip.Prefix {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr()
	// Only the last entry is the proxy's own word.
	if hops := strings.Join(r.Header.Values("X-Forwarded-For"), ","); s.options.Proxied {
		if last, err := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:])); err == nil {
			address = last
		}
	}
	return httpapi.Subscriber(address)
}

func (r *rations) bucket(address netip.Prefix, of ration) *rate.Limiter {
	bucket, ok := r.buckets.GetIfPresent(bucketKey{address, of})
	if !ok {
		bucket, _ = r.buckets.SetIfAbsent(bucketKey{address, of}, rate.NewLimiter(rate.Every(allowances[of].every), allowances[of].burst))
	}
	return bucket
}

func (r *rations) take(address netip.Prefix, of ration) bool {
	return !r.public || r.bucket(address, of).AllowN(r.now(), 1)
}

// exhausted reports whether take would fail.
func (r *rations) exhausted(address netip.Prefix, of ration) bool {
	return r.public && r.bucket(address, of).TokensAt(r.now()) < 1
}

// places counts things that stay open for a while.
type places struct {
	total, each int

	mu        sync.Mutex
	taken     int
	byAddress map[netip.Prefix]int
}

// newPlaces limits an address to its share only if the sandbox is public.
func newPlaces(options Options, total, share int) *places {
	if !options.Public {
		share = total
	}
	return &places{total: total, each: share, byAddress: map[netip.Prefix]int{}}
}

// enter reports whether there is room. If so, leave later.
func (p *places) enter(address netip.Prefix) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken == p.total || p.byAddress[address] == p.each {
		return false
	}
	p.taken++
	p.byAddress[address]++
	return true
}

func (p *places) leave(address netip.Prefix) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken--
	if p.byAddress[address]--; p.byAddress[address] == 0 {
		delete(p.byAddress, address)
	}
}

func (p *places) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken
}
