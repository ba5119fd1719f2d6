package config

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/directory"
)

// A Source is a CSV file or a [directory.Service].
type Source struct {
	File string `json:"file"`

	URL         string        `json:"url"`
	Timeout     time.Duration `json:"timeout"`
	Cache       time.Duration `json:"cache"`
	TLSCA       string        `json:"tls_ca"`
	Credentials Credentials   `json:"credentials"`
}

// Payees is the payee directory: a source, or the accounts of each counterparty.
type Payees struct {
	Source
	Inline map[string]accounts `json:",embed"`
}

// UnmarshalJSONFrom also takes a bare path or URL.
func (p *Payees) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	type members Payees
	switch in.PeekKind() {
	case '{':
		return json.UnmarshalDecode(in, (*members)(p))
	case '"':
		err := json.UnmarshalDecode(in, &p.File)
		if strings.Contains(p.File, "://") {
			p.File, p.URL = "", p.File
		}
		return err
	}
	return errors.New("write {water.example: [ACCOUNT, ...]}, {file: payees.csv} or {url: URL}")
}

type accounts []string

// UnmarshalJSONFrom lets one account do without a list.
func (a *accounts) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '[' {
		return json.UnmarshalDecode(in, (*[]string)(a))
	}
	*a = make(accounts, 1)
	return json.UnmarshalDecode(in, &(*a)[0])
}

// Owners says where "check: claim" looks up account holders.
type Owners struct {
	Claim string `json:"claim"`
	// Issuer is the PID provider of a file's rows that name none.
	Issuer string `json:"issuer"`
	Source
}

// OpenPayees returns nil if there is no directory. It adds to the warnings.
func (g *Gateway) OpenPayees() (gateway.Directory, error) {
	p := g.Payees
	switch {
	case p == nil:
		return nil, nil
	case reflect.ValueOf(p.Source).IsZero():
		return g.inlinePayees()
	case len(p.Inline) > 0:
		return nil, g.File.Errorf(pointerTo("/payees", slices.Min(slices.Collect(maps.Keys(p.Inline)))),
			"beside a file or a url, no payee can be listed, and the keys are file, url, timeout, cache, tls_ca and credentials")
	}
	service, err := g.openSource("/payees", p.Source)
	if err != nil {
		return nil, err
	}
	if service != nil {
		return at(g, "/payees/url", func() (gateway.Directory, error) { return directory.NewPayeeService(*service) })
	}
	payees, err := load(&g.Service, "/payees/file", p.File, g.File.Path, directory.ReadPayees)
	if err != nil {
		return nil, err
	}
	g.noteMistyped(payees, p.File)
	return payees, nil
}

func (g *Gateway) inlinePayees() (gateway.Directory, error) {
	payees, lines := new(directory.Payees), g.File.Lines("/payees")
	byLine := func(a, b string) int {
		return cmp.Or(lines[pointerTo("", a)]-lines[pointerTo("", b)], strings.Compare(a, b))
	}
	for _, host := range slices.SortedFunc(maps.Keys(g.Payees.Inline), byLine) {
		list := pointerTo("", host)
		for i, account := range g.Payees.Inline[host] {
			item := list + "/" + strconv.Itoa(i)
			if lines[item] == 0 {
				item = list
			}
			if err := payees.Add(host, account, lines[item]); err != nil {
				return nil, g.File.Errorf("/payees"+item, "%w", err)
			}
		}
	}
	g.noteMistyped(payees, "this file")
	return payees, nil
}

func (g *Gateway) noteMistyped(payees *directory.Payees, file string) {
	if count, line := payees.Mistyped(); count > 0 {
		g.mistyped = fmt.Sprintf("the IBAN on line %d of %s has wrong check digits (%d in all), so no real payment will match it", line, file, count)
	}
}

// OpenOwners returns nil if there is no register of account holders.
func (g *Gateway) OpenOwners() (gateway.Owners, error) {
	o := g.Owners
	if o == nil {
		return nil, nil
	}
	claim, err := at(g, "/owners/claim", func() (directory.Claim, error) { return directory.ParseClaim(o.Claim) })
	if err != nil {
		return nil, err
	}
	service, err := g.openSource("/owners", o.Source)
	switch {
	case err != nil:
		return nil, err
	case service == nil:
		return load(&g.Service, "/owners/file", o.File, g.File.Path, func(path string) (gateway.Owners, error) {
			return directory.ReadOwners(path, claim, o.Issuer)
		})
	case o.Issuer != "":
		return nil, g.File.Errorf("/owners/issuer", "goes only with file: the url is told each PID's issuer, and must check it")
	}
	return at(g, "/owners/url", func() (gateway.Owners, error) { return directory.NewOwnerService(*service, claim) })
}

// openSource returns nil for a file.
func (g *Gateway) openSource(pointer string, s Source) (*directory.Service, error) {
	switch {
	case s.File != "" && reflect.DeepEqual(s, Source{File: s.File}):
		return nil, nil
	case s.File != "" || s.URL == "":
		return nil, g.File.Errorf(pointer, "write either file, or url with any of timeout, cache, tls_ca and credentials")
	case s.Credentials.OAuth != nil:
		return nil, g.File.Errorf(pointer+"/credentials/oauth", "a look-up takes only tls and headers")
	}
	opened, err := g.openUpstream(pointer, Upstream{TLSCA: s.TLSCA, Credentials: s.Credentials})
	if err != nil {
		return nil, err
	}
	service := &directory.Service{URL: s.URL, Timeout: s.Timeout, Cache: s.Cache, TLS: opened.TLS}
	if certificate := opened.Credentials.Certificate; certificate != nil {
		service.TLS = gateway.WithCertificate(service.TLS, certificate)
	}
	service.Header, err = opened.Credentials.Header()
	return service, g.locateIn(pointer, err)
}

// at shows a failure at the setting that caused it.
func at[T any](g *Gateway, pointer string, open func() (T, error)) (T, error) {
	value, err := open()
	if err != nil {
		var none T
		return none, g.File.Errorf(pointer, "%w", err)
	}
	return value, nil
}

func pointerTo(parent, name string) string { return string(jsontext.Pointer(parent).AppendToken(name)) }
