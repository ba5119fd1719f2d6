package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/mcp"
	"github.com/procura/procura/internal/yamlfile"
)

// A Gateway is the file of "procura gateway".
type Gateway struct {
	Service
	Audience string `json:"audience"`
	Admin    *Admin `json:"admin"`
	// Rate is how many calls a second one PID may make; 0 is any.
	Rate         *int                `json:"rate"`
	Upstreams    map[string]Upstream `json:"upstreams"`
	Payees       *Payees             `json:"payees"`
	Owners       *Owners             `json:"owners"`
	RouteEntries []RouteEntry        `json:"routes"`
	MCP          []mcp.Server        `json:"mcp"`
	Policy       *Policy             `json:"policy"`
	Receipts     *Receipts           `json:"receipts"`
	Log          Log                 `json:"log"`
	// ShadowStore is the folder of the ledger that routes in shadow mode spend in.
	ShadowStore string `json:"shadow_store"`

	// Routes are the entries with each preset written out, and entryOf has the
	// index of the entry that each came from.
	Routes  []gateway.Route `json:"-"`
	entryOf []int
	// Program, if set, builds what is served in place of the proxy.
	Program func(*gateway.Guard) (http.Handler, error) `json:"-"`
	// mistyped is a warning about the payees, once they have been opened.
	mistyped string
}

// Admin is the operator's listener.
type Admin struct {
	Listener
	TokenFile string `json:"token_file"`
}

// Receipts names the key that signs them.
type Receipts struct {
	Key string `json:"key"`
}

// An Upstream is a service behind the gateway.
type Upstream struct {
	URL     string        `json:"url"`
	Timeout time.Duration `json:"timeout"`
	// TLSCA holds the only roots that the upstream's certificate may lead to.
	TLSCA       string      `json:"tls_ca"`
	Credentials Credentials `json:"credentials"`
	Assertion   *Assertion  `json:"assertion"`
	Stdio
}

const defaultRate = 100

// LoadGateway reads a gateway's file. It opens nothing that the file names.
func LoadGateway(path string) (*Gateway, error) {
	g := new(Gateway)
	file, err := yamlfile.Read(path, g)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; "procura init" writes one`, err)
	} else if err != nil {
		return nil, err
	}
	defaults := Service{Listen: "127.0.0.1:8080", Store: "data", Audit: Audit{Dir: "audit", Key: "audit.pem"}}
	if err := g.complete(file, defaults); err != nil {
		return nil, err
	}
	if g.Admin != nil {
		g.Admin.Listen = cmp.Or(g.Admin.Listen, "127.0.0.1:8081")
		if err := g.checkAddress("/admin", g.Admin.Listener); err != nil {
			return nil, err
		}
	}
	if err := g.completeLog(); err != nil {
		return nil, err
	}
	if err := g.completeShadow(); err != nil {
		return nil, err
	}
	if g.Rate == nil {
		g.Rate = new(defaultRate)
	}
	switch {
	case *g.Rate < 0:
		return nil, file.Errorf("/rate", "must be a number of calls a second, or 0 for no limit")
	case g.Audience == "":
		return nil, file.Errorf("/audience", "is needed: the name that agents sign for, such as https://bank.example")
	}
	if err := g.expandRoutes(); err != nil {
		return nil, err
	}
	return g, nil
}

// OpenUpstreams loads what the settings of the upstreams on HTTP name.
func (g *Gateway) OpenUpstreams() (map[string]gateway.Upstream, error) {
	upstreams := make(map[string]gateway.Upstream, len(g.Upstreams))
	for name, u := range g.Upstreams {
		if u.Command != nil {
			continue
		}
		upstream, err := g.openUpstream("/upstreams/"+name, u)
		if err != nil {
			return nil, err
		}
		upstreams[name] = upstream
	}
	return upstreams, nil
}
