package config

import (
	"path/filepath"
	"slices"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/storeurl"
)

// completeShadow puts the shadow ledger beside the audit log by default, since
// that folder too is one gateway's own.
func (g *Gateway) completeShadow() error {
	switch {
	case g.ShadowStore == "":
		g.ShadowStore = filepath.Clean(g.Audit.Dir) + "-shadow"
	case storeurl.Shared(g.ShadowStore):
		return g.File.Errorf("/shadow_store", "must be a folder: each gateway keeps its own shadow ledger")
	default:
		g.ShadowStore = g.File.Path(g.ShadowStore)
	}
	if sameFolder(g.ShadowStore, g.Store) || sameFolder(g.ShadowStore, g.Audit.Dir) {
		return g.File.Errorf("/shadow_store", "must be a folder of its own, apart from the store and the audit log")
	}
	return nil
}

func sameFolder(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}

// HasShadows reports whether any route is in shadow mode.
func (g *Gateway) HasShadows() bool {
	return slices.ContainsFunc(g.Routes, func(r gateway.Route) bool { return r.Shadow })
}
