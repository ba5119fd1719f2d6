package sandbox

import (
	"errors"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/sandbox/world"
)

func TestVisitsExpire(t *testing.T) {
	s := newSite(t, Options{})
	idle, busy := s.approved(), s.approved()
	live := s.watch(idle.code())
	defer live.Close()
	for range maxLife/(idleLife/2) - 1 {
		s.skip(idleLife / 2)
		s.get(busy.path).expect(200)
	}
	if !live.await("event: gone") {
		t.Error("the live page was not told")
	}
	s.get(idle.path).expect(404, "unknown or has expired")
	s.get("/demo/" + idle.code()).expect(404)

	s.skip(idleLife / 2)
	s.get(busy.path).expect(404)
	if len(s.folders()) > 0 || len(s.guests.byKey) > 0 {
		t.Errorf("left: %v, %v", s.folders(), s.guests.byKey)
	}
	s.approved()
}

func TestWorldsAreBounded(t *testing.T) {
	s := newSite(t, Options{})
	var visitors []reply
	for range maxWorlds {
		visitors = append(visitors, s.post("/play", household()).expect(200))
		s.guests.worlds[len(s.guests.worlds)-1].taken = visitsPerWorld
	}
	s.post("/play", household()).expect(503, "The sandbox is full")

	// After an hour the oldest make room, however busy they are.
	s.skipped.Add(int64(idleLife))
	s.post("/play", household()).expect(200)
	s.get(visitors[0].path).expect(404)
	s.get(visitors[1].path).expect(200)
	if len(s.folders()) != maxWorlds {
		t.Errorf("there are %d audit folders", len(s.folders()))
	}
}

func TestCallsAreBounded(t *testing.T) {
	s := newSite(t, Options{})
	page := s.approved()
	visit := s.guests.find(watching, page.code()).visit
	for range world.MaxCalls {
		must.Get(visit.Do(t.Context(), world.Blocking()))
	}
	if _, err := visit.Do(t.Context(), world.Reading("")); !errors.Is(err, world.ErrTooManyCalls) {
		t.Fatalf("got %v", err)
	}
	s.post(page.path+"/revoke", nil).expect(200, "Revoked")
}

func TestPublicRations(t *testing.T) {
	s := newSite(t, Options{Public: true, Proxied: true})
	code := s.approved().code()

	s.from = "2001:db8::1"
	for range allowances[wrongCodes].burst {
		s.get("/api/demo/ZZZZZZ").expect(404)
	}
	s.from = "192.0.2.9, 2001:db8::2"
	s.get("/demo/ZZZZZZ").expect(429, "Too many wrong codes")
	s.get("/demo/" + code).expect(429)
	s.skip(time.Minute)
	s.get("/demo/" + code).expect(200)

	s.from = "192.0.2.1"
	for range allowances[starts].burst {
		s.post("/play", household()).expect(200)
	}
	s.post("/play", household()).expect(429)
	s.post("/scenarios/replay/run", nil).expect(429)

	s.from = "192.0.2.2"
	for i := range maxStreamsPerAddress + 1 {
		live := s.watch(code)
		defer live.Close()
		if refused := live.status == http.StatusTooManyRequests; refused != (i == maxStreamsPerAddress) {
			t.Fatalf("stream %d: status %d", i, live.status)
		}
	}

	s.from = "192.0.2.3"
	for range allowances[requests].burst {
		s.get("/healthz").expect(200)
	}
	s.get("/healthz").expect(429)
}

func TestForwardedAddressNeedsTheFlag(t *testing.T) {
	s := newSite(t, Options{Public: true})
	for range allowances[wrongCodes].burst {
		s.get("/demo/ZZZZZZ").expect(404)
	}
	s.from = "192.0.2.1"
	s.get("/demo/ZZZZZZ").expect(429)
}

func TestPublicURL(t *testing.T) {
	page := newSite(t, Options{URL: "https://sandbox.example/"}).get("/").expect(200, "procura https://sandbox.example/mcp")
	if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	for _, bad := range []string{"sandbox.example", "https://sandbox.example/try", "ftp://sandbox.example"} {
		if _, err := New(t.Context(), Options{URL: bad}); err == nil {
			t.Errorf("%s was taken", bad)
		}
	}
}

func TestGuessesOverMCPAreRationed(t *testing.T) {
	s := newSite(t, Options{Public: true})
	a := s.connect()
	code := a.request("Bills").Code
	for range allowances[wrongCodes].burst {
		a.call("mandate_status", arguments{"demo_code": "ZZZZZZ"}, true, "six letters and digits")
	}
	a.call("mandate_status", arguments{"demo_code": code}, true, "many codes")
	a.call("mandate_status", nil, false, "pending")
}

func TestOneAddressCannotTakeEveryStage(t *testing.T) {
	s := newSite(t, Options{Public: true, Proxied: true})
	for range maxRunningPerAddress {
		s.rations.runs.enter(netip.MustParsePrefix("192.0.2.1/32"))
	}
	s.from = "192.0.2.1"
	s.post("/scenarios/wallet-refusal/run", nil).expect(503, "Many scenarios are running")
	s.from = "192.0.2.2"
	s.post("/scenarios/wallet-refusal/run", nil).expect(200)
	eventually(t, "its place is free again", func() bool { return s.rations.runs.count() == maxRunningPerAddress })
}

func TestMemoryReturnsWhenPagesClose(t *testing.T) {
	s := newSite(t, Options{})
	page := s.approved()
	collections := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	before := collections()
	// The pages have to be open at one of the sandbox's glances, so they come back until they were.
	eventually(t, "memory is handed back", func() bool {
		var pages []stream
		for range 2 * crowd {
			pages = append(pages, s.watch(page.code()))
		}
		time.Sleep(1200 * time.Millisecond)
		for _, live := range pages {
			live.Close()
		}
		eventually(t, "the streams have ended", func() bool { return s.rations.streams.count() == 0 })
		time.Sleep(1200 * time.Millisecond)
		return collections() > before
	})
	s.post(page.path+"/pay", paying("1")).expect(200, "ALLOW")
}
