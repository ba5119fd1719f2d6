package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/mandate/binding"
)

// A RouteEntry is one route, or a preset and the settings for all of its routes.
type RouteEntry struct {
	gateway.Route
	Preset string `json:"preset"`
	Prefix string `json:"prefix"`
}

func (g *Gateway) expandRoutes() (err error) {
	for i, entry := range g.RouteEntries {
		routes, pointer := []gateway.Route{entry.Route}, "/routes/"+strconv.Itoa(i)
		if entry.Preset != "" {
			if routes, err = preset.Routes(entry.Preset, entry.Prefix, entry.Route); err != nil {
				return g.locateIn(pointer, err)
			}
		} else if entry.Prefix != "" {
			return g.File.Errorf(pointer+"/prefix", "goes only with preset: write the whole path in match")
		}
		for _, route := range routes {
			g.Routes, g.entryOf = append(g.Routes, route), append(g.entryOf, i)
		}
	}
	return nil
}

// Locate gives a [*binding.SettingError] its file and line. A fault in one of a
// preset's routes is shown where the preset is named.
func (g *Gateway) Locate(err error) error {
	fault, ok := errors.AsType[*binding.SettingError](err)
	if !ok {
		return err
	}
	number, rest, _ := strings.Cut(strings.TrimPrefix(fault.Pointer, "/routes/"), "/")
	i, notRoute := strconv.Atoi(number)
	if notRoute != nil {
		return g.locateIn("", err)
	}
	problem := fault.Problem
	if name := g.RouteEntries[g.entryOf[i]].Preset; name != "" {
		problem = fmt.Sprintf("in the route %q of %s: %s", g.Routes[i].Match, name, problem)
	}
	return g.File.Errorf(strings.TrimSuffix(fmt.Sprintf("/routes/%d/%s", g.entryOf[i], rest), "/"), "%s", problem)
}
