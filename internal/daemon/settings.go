package daemon

import (
	"crypto/sha256"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/verifier"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/policy"
)

// settings are all that one reading of the file gives, and that a reload replaces.
// Each has a verifier of its own, so no chain stays cached under withdrawn trust.
type settings struct {
	config  *config.Gateway
	closers closers

	tls, adminTLS *tls.Config
	adminToken    string
	trust         *sharedTrust
	verification  verifier.Config
	policyDigest  string

	guard *gateway.Guard
	proxy *gateway.Handler
	mcp   *mcp.Proxy
	// agents and operators are the two listeners' handlers.
	agents, operators http.Handler

	// inUse is held for reading by each request that is served under them.
	inUse sync.RWMutex
}

// prepare does all that has no effect outside the process. running is nil at a
// start. Close the settings' closers when done.
func prepare(c *config.Gateway, logger *slog.Logger, running *settings) (*settings, error) {
	s := &settings{config: c}
	err := s.prepareListeners()
	if err == nil && running == nil {
		err = c.CheckStore()
	}
	if err == nil && running == nil {
		_, err = auditKey(&c.Service, false)
	}
	if err == nil {
		err = s.prepareGuard(logger)
	}
	if err == nil {
		err = s.prepareVerification(logger, running)
	}
	if err != nil {
		_ = s.closers.close()
		return nil, err
	}
	return s, nil
}

func (s *settings) prepareListeners() (err error) {
	c := s.config
	if s.tls, err = c.ServerTLS("", c.Listener); err != nil || c.Admin == nil {
		return err
	}
	if s.adminToken, err = c.Secret("/admin/token_file", c.Admin.TokenFile); err != nil {
		return err
	}
	s.adminTLS, err = c.ServerTLS("/admin", c.Admin.Listener)
	return err
}

func (s *settings) prepareGuard(logger *slog.Logger) error {
	c := s.config
	upstreams, err := c.OpenUpstreams()
	if err != nil {
		return err
	}
	if len(c.Routes) == 0 && len(c.MCP) == 0 && c.Program == nil {
		return c.File.Errorf("/routes", `list at least one route, or an MCP server under mcp; "procura init" writes an example`)
	}
	s.guard = &gateway.Guard{Audience: c.Audience, Logger: logger, Shadow: new(gateway.Shadow)}
	if s.guard.Payees, err = c.OpenPayees(); err != nil {
		return err
	}
	if s.guard.Owners, err = c.OpenOwners(); err != nil {
		return err
	}
	if s.proxy, err = s.guard.Proxy(c.Routes, upstreams); err != nil {
		return c.Locate(err)
	}
	if s.mcp, err = openMCP(c, s.guard, upstreams); err != nil {
		return err
	}
	s.closers.addFunc(s.mcp.Close)
	if s.agents = s.mcp.Handler(s.proxy); c.Program != nil {
		s.agents, err = c.Program(s.guard)
	}
	return err
}

func (s *settings) prepareVerification(logger *slog.Logger, running *settings) (err error) {
	c := s.config
	if digest := c.TrustDigest(); running != nil && running.trust.digest == digest {
		s.trust = running.trust
	} else {
		s.trust = &sharedTrust{digest: digest}
		if s.trust.config, err = c.OpenTrust(logger); err != nil {
			return err
		}
		if c.TrustDigest() != digest {
			// A file changed meanwhile, so no digest says what was loaded.
			clear(s.trust.digest[:])
		}
	}
	s.trust.users.Add(1)
	s.closers.addFunc(s.trust.release)

	s.verification = s.trust.config
	s.verification.Rate = *c.Rate
	if c.Receipts != nil {
		if s.verification.ReceiptKey, err = c.Signer("/receipts/key", c.Receipts.Key); err != nil {
			return err
		}
	}
	if s.verification.Policy, s.policyDigest, err = c.OpenPolicy(); err != nil {
		return err
	}
	if opa, ok := s.verification.Policy.(*policy.OPA); ok {
		s.closers.addFunc(opa.Close)
	}
	return nil
}

// useLedgers gives the guard its verifiers. shadow is nil if no route needs it.
func (s *settings) useLedgers(main, shadow *ledger.Ledger) {
	s.verification.Ledger = main
	s.guard.Verifier = verifier.New(s.verification)
	s.closers.addFunc(s.guard.Verifier.Close)
	if shadow != nil {
		s.guard.Shadow.Verifier = s.guard.Verifier.Shadow(shadow)
		s.closers.addFunc(s.guard.Shadow.Verifier.Close)
	}
}

// drainTime lets the slowest upstream answer, since a call cut short would be
// left unknown.
func (s *settings) drainTime() time.Duration {
	longest := ledger.DefaultTimeout
	for _, upstream := range s.config.Upstreams {
		longest = max(longest, upstream.Timeout)
	}
	return longest + 5*time.Second
}

// A sharedTrust outlives the reloads that do not change it, and so do the status
// lists and trusted lists that it has fetched.
type sharedTrust struct {
	digest [sha256.Size]byte
	config verifier.Config
	users  atomic.Int32
}

func (t *sharedTrust) release() {
	if t.users.Add(-1) == 0 {
		t.config.Issuers.Close()
		t.config.Publishers.Close()
		t.config.Extensions.Close()
	}
}
