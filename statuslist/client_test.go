package statuslist_test

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/procura/procura/internal/jws"
	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/statuslist"
)

// A scene is a client and an origin whose answer the test sets.
type scene struct {
	t         testing.TB
	key       *ecdsa.PrivateKey
	authority *keyAuthority
	client    *statuslist.Client
	requests  atomic.Int64

	mu      sync.Mutex
	body    string
	code    int
	latency time.Duration
}

func newScene(t testing.TB) *scene {
	s := &scene{t: t, key: newKey(), code: http.StatusOK}
	s.authority = &keyAuthority{origin, &s.key.PublicKey}
	s.client = newClient(t, s, statuslist.ClientOptions{})
	s.serve(s.token(statuslist.Valid))
	return s
}

// inBubble runs a test on a clock that moves only when all goroutines wait.
func inBubble(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) { test(t, newScene(t)) })
}

func (s *scene) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if r.Header.Get("Accept") != "application/statuslist+jwt" || r.Header.Get("Cache-Control") != "max-age=0" {
		s.t.Errorf("request headers: %v", r.Header)
	}
	s.mu.Lock()
	body, code, latency := s.body, s.code, s.latency
	s.mu.Unlock()
	pause(r.Context(), latency)
	w.Header().Set("Location", listURI+"/moved")
	w.WriteHeader(code)
	must.Get(io.WriteString(w, body))
}

func (s *scene) answer(code int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.code, s.body = code, body
}

// token has status at index 3.
func (s *scene) token(status statuslist.Status) statuslist.Token {
	list := must.Get(statuslist.New(2, 16))
	expect(s.t, list.Set(3, status), nil)
	return statuslist.Token{URI: listURI, IssuedAt: time.Now(), Expires: time.Now().Add(time.Hour), List: list}
}

func (s *scene) serve(token statuslist.Token) { s.answer(http.StatusOK, must.Get(token.Sign(s.key))) }

func (s *scene) check(maxAge time.Duration) error {
	return s.client.Check(context.Background(), s.authority, statuslist.Ref{URI: listURI, Index: 3}, maxAge)
}

func (s *scene) checkURI(uri string) error {
	return s.client.Check(context.Background(), s.authority, statuslist.Ref{URI: uri}, time.Minute)
}

func (s *scene) expectRequests(want int64) {
	s.t.Helper()
	synctest.Wait()
	if got := s.requests.Load(); got != want {
		s.t.Fatalf("%d requests, want %d", got, want)
	}
}

func TestAnswers(t *testing.T) {
	// A bubble's clock starts at this second.
	const now = 946684800
	valid := fmt.Sprintf(`{"sub":%q,"iat":%d,"exp":%d,"ttl":60,"status_list":{"bits":2,"lst":%q}}`, listURI, now, now+60, deflate([]byte{0}))
	untrusted, unavailable := statuslist.ErrUntrusted, statuslist.ErrUnavailable
	for name, c := range map[string]struct {
		old, new, typ, wrap string
		code                int
		stranger            bool
		want                error
	}{
		"valid":            {},
		"saved as a file":  {wrap: "\ufeff %s\r\n"},
		"media type":       {typ: "application/StatusList+JWT"},
		"iat within skew":  {old: fmt.Sprint(now), new: fmt.Sprint(now + 30)},
		"far exp":          {old: fmt.Sprint(now + 60), new: "1e300"},
		"revoked":          {old: deflate([]byte{0}), new: deflate([]byte{1 << 6}), want: statuslist.ErrRevoked},
		"suspended":        {old: deflate([]byte{0}), new: deflate([]byte{2 << 6}), want: statuslist.ErrRevoked},
		"other status":     {old: deflate([]byte{0}), new: deflate([]byte{3 << 6}), want: statuslist.ErrRevoked},
		"stranger's key":   {stranger: true, want: untrusted},
		"wrong typ":        {typ: "JWT", want: untrusted},
		"another list":     {old: "lists/1", new: "lists/2", want: untrusted},
		"no exp":           {old: `"exp"`, new: `"Exp"`, want: untrusted},
		"no iat":           {old: `"iat"`, new: `"x"`, want: untrusted},
		"expired":          {old: fmt.Sprint(now + 60), new: fmt.Sprint(now), want: untrusted},
		"iat ahead":        {old: fmt.Sprint(now), new: fmt.Sprint(now + 31), want: untrusted},
		"nbf ahead":        {old: `"ttl":60`, new: fmt.Sprint(`"nbf":`, now+31), want: untrusted},
		"ttl zero":         {old: `"ttl":60`, new: `"ttl":0`, want: untrusted},
		"duplicate claim":  {old: `"ttl":60`, new: `"ttl":60,"ttl":60`, want: untrusted},
		"three bits":       {old: `"bits":2`, new: `"bits":3`, want: untrusted},
		"index past end":   {old: `"bits":2`, new: `"bits":4`, want: untrusted},
		"inflates to 2MiB": {old: deflate([]byte{0}), new: deflate(make([]byte, 2<<20)), want: untrusted},
		"not a token":      {wrap: "<html>%s", want: untrusted},
		"oversize":         {wrap: "%s" + strings.Repeat(" ", 1_000_000), want: unavailable},
		"redirect":         {code: http.StatusFound, want: unavailable},
		"not found":        {code: http.StatusNotFound, want: unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *scene) {
				if c.stranger {
					s.key = newKey()
				}
				header := jws.Header{Type: cmp.Or(c.typ, "statuslist+jwt")}
				token := must.Get(jws.Sign(s.key, header, []byte(strings.Replace(valid, c.old, c.new, 1))))
				s.answer(cmp.Or(c.code, http.StatusOK), fmt.Sprintf(cmp.Or(c.wrap, "%s"), token))
				err := s.check(time.Minute)
				expect(t, err, c.want)
				if err != nil && strings.Contains(err.Error(), "/lists/") {
					t.Errorf("the error names the list: %v", err)
				}
				s.expectRequests(1)
			})
		})
	}
}

func TestOtherOriginsAreNotAsked(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		for _, uri := range []string{
			"", "http://status.example/1", "https://status.example:8443/1", "https://status.example.other.example/1",
			"https://status.example@other.example/1", "https://user@status.example/1", `https://other.example\@status.example/`,
		} {
			expect(t, s.checkURI(uri), statuslist.ErrUntrusted)
		}
		s.expectRequests(0)
		token := s.token(statuslist.Valid)
		token.URI = "https://Status.Example:443/1"
		s.serve(token)
		expect(t, s.checkURI(token.URI), nil)
	})
}

func TestTenThousandColdCallsShareOneFetch(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.latency = time.Second
		// The caller who begins the fetch gives up before it ends.
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		expect(t, s.client.Check(impatient, s.authority, statuslist.Ref{URI: listURI}, time.Minute), statuslist.ErrUnavailable)
		var passed atomic.Int64
		var group sync.WaitGroup
		for range 10_000 {
			group.Go(func() {
				if s.check(5*time.Second) == nil {
					passed.Add(1)
				}
			})
		}
		group.Wait()
		if passed.Load() != 10_000 {
			t.Errorf("only %d calls passed", passed.Load())
		}
		s.expectRequests(1)
	})
}

func TestAgeCountsFromTheStartOfTheFetch(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.latency = 4 * time.Second
		go func() {
			time.Sleep(time.Millisecond)
			s.serve(s.token(statuslist.Revoked))
		}()
		expect(t, s.check(5*time.Second), nil)
		time.Sleep(time.Second)
		expect(t, s.check(5*time.Second), statuslist.ErrRevoked)
	})
}

func TestFetchThatBeganTooEarlyIsNotUsed(t *testing.T) {
	for _, maxAge := range []time.Duration{0, time.Second} {
		inBubble(t, func(t *testing.T, s *scene) {
			s.latency = 3 * time.Second
			go func() { _ = s.check(time.Minute) }()
			synctest.Wait()
			s.serve(s.token(statuslist.Revoked))
			time.Sleep(maxAge)
			expect(t, s.check(maxAge), statuslist.ErrRevoked)
			s.expectRequests(2)
		})
	}
}

func TestSteadyTrafficNeverWaitsAndIdleListsAreLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.latency = time.Second
		expect(t, s.check(5*time.Second), nil)
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			expect(t, s.check(5*time.Second), nil)
			if waited, age := time.Since(began), s.client.OldestAge(); waited > 0 || age <= 0 || age >= 5*time.Second {
				t.Fatalf("waited %v for a list %v old", waited, age)
			}
		}
		synctest.Wait()
		busy := s.requests.Load()
		time.Sleep(time.Hour)
		s.expectRequests(busy)
		if busy > 25 || s.client.OldestAge() != 0 {
			t.Errorf("%d requests in a minute; an idle list has age %v", busy, s.client.OldestAge())
		}
	})
}

func TestNoListOutlivesItsBounds(t *testing.T) {
	for name, c := range map[string]struct{ ttl, exp, maxAge, lasts time.Duration }{
		"caller":   {0, time.Hour, 5 * time.Second, 5 * time.Second},
		"ttl":      {2 * time.Second, time.Hour, time.Minute, 2 * time.Second},
		"exp":      {time.Hour, 3 * time.Second, time.Minute, 3 * time.Second},
		"a minute": {time.Hour, time.Hour, time.Hour, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *scene) {
				token := s.token(statuslist.Valid)
				token.TTL, token.Expires = c.ttl, time.Now().Add(c.exp)
				s.serve(token)
				expect(t, s.check(c.maxAge), nil)
				s.answer(http.StatusInternalServerError, "")
				time.Sleep(c.lasts - 1)
				expect(t, s.check(c.maxAge), nil)
				time.Sleep(time.Nanosecond)
				expect(t, s.check(c.maxAge), statuslist.ErrUnavailable)
			})
		})
	}
}

func TestCachedListServesNoStricterCheckAndNoOtherAuthority(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		expect(t, s.check(time.Minute), nil)
		other := &keyAuthority{origin, &newKey().PublicKey}
		expect(t, s.client.Check(t.Context(), other, statuslist.Ref{URI: listURI}, time.Minute), statuslist.ErrUntrusted)
		time.Sleep(5 * time.Second)
		s.serve(s.token(statuslist.Revoked))
		expect(t, s.check(time.Minute), nil)
		expect(t, s.check(5*time.Second), statuslist.ErrRevoked)
	})
}

func TestNoGoingBack(t *testing.T) {
	for name, c := range map[string]struct {
		first     statuslist.Status
		shift     time.Duration
		revisions [2]int64
		want      error
	}{
		"later":                      {statuslist.Suspended, time.Second, [2]int64{}, nil},
		"earlier":                    {statuslist.Suspended, -time.Second, [2]int64{}, statuslist.ErrUnavailable},
		"earlier, after revocation":  {statuslist.Revoked, -time.Second, [2]int64{}, statuslist.ErrRevoked},
		"same second":                {statuslist.Suspended, 0, [2]int64{}, statuslist.ErrRevoked},
		"same second, next revision": {statuslist.Suspended, 0, [2]int64{1, 2}, nil},
		"slow clock, next revision":  {statuslist.Suspended, -time.Second, [2]int64{1, 2}, nil},
		"fast clock, old revision":   {statuslist.Suspended, time.Second, [2]int64{2, 1}, statuslist.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *scene) {
				first, second := s.token(c.first), s.token(statuslist.Valid)
				first.Revision, second.Revision = c.revisions[0], c.revisions[1]
				second.IssuedAt = first.IssuedAt.Add(c.shift)
				s.serve(first)
				expect(t, s.check(0), statuslist.ErrRevoked)
				s.serve(second)
				for range 2 {
					time.Sleep(time.Minute)
					expect(t, s.check(0), c.want)
				}
			})
		})
	}
}

func TestFailingOriginIsNotHammered(t *testing.T) {
	for name, uri := range map[string]func(int) string{
		"one list":   func(int) string { return listURI },
		"many lists": func(i int) string { return fmt.Sprint(listURI, i) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *scene) {
				s.answer(http.StatusServiceUnavailable, "")
				for i := range 1000 {
					expect(t, s.checkURI(uri(i)), statuslist.ErrUnavailable)
					time.Sleep(10 * time.Millisecond)
				}
				if got := s.requests.Load(); got > 40 {
					t.Errorf("%d requests in ten seconds", got)
				}
				s.serve(s.token(statuslist.Valid))
				time.Sleep(2 * time.Second)
				expect(t, s.check(0), nil)
			})
		})
	}
}

func TestBadURIsDoNotShutOutGoodOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.answer(http.StatusNotFound, "")
		for i := range 100 {
			expect(t, s.checkURI(fmt.Sprint(listURI, i)), statuslist.ErrUnavailable)
		}
		s.serve(s.token(statuslist.Valid))
		expect(t, s.check(0), nil)
	})
}

func TestSilentOriginTimesOut(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.latency = time.Hour
		began := time.Now()
		if err := s.check(0); !errors.Is(err, statuslist.ErrUnavailable) || time.Since(began) != 5*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		s.client.Close()
		time.Sleep(time.Minute)
		expect(t, s.check(0), statuslist.ErrUnavailable)
		s.expectRequests(1)
	})
}

func TestCacheDropsTheLeastRecentlyUsedList(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		s.client = newClient(t, s, statuslist.ClientOptions{CacheBytes: 250_000})
		token := s.token(statuslist.Valid)
		token.List = must.Get(statuslist.New(8, 100_000))
		for _, step := range []struct {
			list     string
			requests int64
		}{{"a", 1}, {"b", 2}, {"a", 2}, {"c", 3}, {"a", 3}, {"b", 4}} {
			token.URI = listURI + step.list
			s.serve(token)
			expect(t, s.checkURI(token.URI), nil)
			s.expectRequests(step.requests)
		}
	})
}

func TestHitAllocatesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, s *scene) {
		expect(t, s.check(time.Minute), nil)
		if allocations := testing.AllocsPerRun(100, func() { _ = s.check(time.Minute) }); allocations > 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}
