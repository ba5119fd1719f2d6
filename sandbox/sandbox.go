// Package sandbox serves Procura's playground on one port: a home page, a test
// wallet, an MCP endpoint for assistants, and a live page for each mandate.
//
// Start with [New]. People and money are invented; package sandbox/world has the
// real parts that decide.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/procura/procura/internal/httpapi"
	"github.com/procura/procura/sandbox/bank"
)

// MaxConnections is how many connections a sandbox's listener should hold open.
const MaxConnections = 2 * maxStreams

// maxBodyBytes bounds a form, an MCP message, or a call to the bank.
const maxBodyBytes = 32 << 10

// Options are all optional.
type Options struct {
	// URL is the origin in links. By default it is http and the request's host.
	URL string
	// Public rations what each address may do.
	Public bool
	// Proxied takes a visitor's address from the end of X-Forwarded-For.
	Proxied bool
	Logger  *slog.Logger

	// now is the clock by which visits and rations lapse.
	now   func() time.Time
	inUse func() uint64
}

// A Sandbox is an [http.Handler]. It is safe for concurrent use.
type Sandbox struct {
	options Options
	guests  *registry
	rations *rations
	handler http.Handler

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// New returns a sandbox. When ctx ends so do its live pages, which would
// otherwise keep a server from draining. Close it after the last request.
func New(ctx context.Context, options Options) (*Sandbox, error) {
	if options.URL = strings.TrimRight(options.URL, "/"); options.URL != "" {
		u, err := url.Parse(options.URL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || !strings.EqualFold(options.URL, u.Scheme+"://"+u.Host) {
			return nil, errors.New("the URL must be an origin with no path, such as https://sandbox.example")
		}
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.now == nil {
		options.now = time.Now
	}
	if options.inUse == nil {
		options.inUse = memoryInUse
	}
	s := &Sandbox{options: options, guests: newRegistry(options), rations: newRations(options)}
	s.life, s.end = context.WithCancel(ctx)
	s.handler = http.NewCrossOriginProtection().Handler(s.routes())
	s.background.Go(s.keepHouse)
	return s, nil
}

func (s *Sandbox) routes() http.Handler {
	mux := http.NewServeMux()
	page := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				s.apologise(w, r, err)
			}
		})
	}
	page("/", func(http.ResponseWriter, *http.Request) error { return errNoPage })
	page("GET /{$}", s.getHome)
	page("POST /play", s.postMandate)
	page("GET /play/{secret}", s.getPlayground)
	page("POST /play/{secret}/{move}", s.postMove)
	page("GET /play/{secret}/agent.pem", s.getKey)
	page("GET /play/{secret}/chain.json", s.getChain)
	page("GET /play/{secret}/iban.txt", s.getAccount)
	page("GET /wallet/{secret}", s.getWallet)
	page("POST /wallet/{secret}/{move}", s.postAnswer)
	page("POST /scenarios/{name}/run", s.postRun)
	page("GET /demo", s.getByCode)
	page("GET /demo/{code}", s.getWatch)
	page("GET /api/demo/{code}", s.getView)
	page("GET /api/demo/{code}/stream", s.getStream)
	page(bank.Accounts, s.relay)
	mux.Handle("/mcp", s.newEndpoint())
	for _, name := range []string{"page.css", "page.js", "icon.svg"} {
		mux.HandleFunc("GET /assets/"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/"+name) })
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}

func (s *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	httpapi.ShieldPage(header)
	// The wallet's and the playground's URLs are secrets.
	header.Set("Referrer-Policy", "same-origin")
	if r.URL.Path != "/" {
		header.Set("X-Robots-Tag", "noindex")
	}
	if !s.rations.take(s.address(r), requests) {
		s.apologise(w, r, errTooFast)
		return
	}
	if !s.hasRoomFor(r) {
		s.apologise(w, r, errFull)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	s.handler.ServeHTTP(w, r)
}

// origin starts the links that are given to the sender of r, and to nobody else.
func (s *Sandbox) origin(r *http.Request) string { return cmp.Or(s.options.URL, "http://"+r.Host) }

// Close ends every visit, and deletes the audit logs.
func (s *Sandbox) Close() error {
	s.end()
	s.background.Wait()
	return s.guests.close()
}
