// Package preset holds ready routes for well-known payment APIs. Each preset is a
// YAML file in the language of a gateway's own file, and nothing else.
package preset

import (
	"cmp"
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/internal/yamlfile"
	"github.com/procura/procura/mandate/binding"
)

//go:embed *.yaml
var files embed.FS

// Names lists the presets.
func Names() (names []string) {
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Text returns a preset as the upstreams, payees and routes of a gateway's file,
// with comments. Only the routes are the preset; the rest is an example.
func Text(name string) (string, error) {
	text, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return "", fmt.Errorf("there is no preset %.40q; choose from %s", name, strings.Join(Names(), ", "))
	}
	return string(text), nil
}

// Routes returns a preset's routes, with prefix before each path, and with the
// settings of base: its upstream and owner, which are needed, and any of audience,
// action, unlimited and a fixed payee. Its headers, fields, require and outcome
// come before the preset's. An owner with only a check takes the preset's account.
//
// A fault is a [*binding.SettingError] with a pointer into base, or to /preset or
// /prefix.
func Routes(name, prefix string, base gateway.Route) ([]gateway.Route, error) {
	text, err := Text(name)
	if err != nil {
		return nil, setting("/preset", err.Error())
	}
	var file struct {
		Upstreams map[string]struct {
			URL string `json:"url"`
		} `json:"upstreams"`
		Payees map[string][]string `json:"payees"`
		Routes []gateway.Route     `json:"routes"`
	}
	if _, err := yamlfile.Parse(name, []byte(text), &file); err != nil {
		return nil, err
	}
	if err := checkBase(base, prefix); err != nil {
		return nil, err
	}
	if base.Payee.Fixed != "" && !slices.ContainsFunc(file.Routes, mayLackPayee) {
		return nil, setting("/payee", "every call of this preset names the account that is paid: list that under payees, and remove this")
	}
	for i, route := range file.Routes {
		route.Match = strings.Replace(route.Match, " ", " "+strings.TrimSuffix(prefix, "/"), 1)
		if file.Routes[i] = route; route.Refuse == "" {
			file.Routes[i] = merge(route, base)
		}
	}
	return file.Routes, nil
}

func checkBase(base gateway.Route, prefix string) error {
	for _, s := range []struct {
		name string
		set  bool
	}{
		{"match", base.Match != ""}, {"public", base.Public}, {"refuse", base.Refuse != ""},
		{"body", base.Body != ""}, {"namespace", base.Namespace != ""}, {"query", base.Query != nil},
		{"amount", !reflect.ValueOf(base.Amount).IsZero()},
	} {
		if s.set {
			return setting("/"+s.name, `the preset decides this: remove it, or write the routes out with "procura init --preset" and change them`)
		}
	}
	switch {
	case prefix != "" && (prefix[0] != '/' || strings.ContainsAny(prefix, " \t")):
		return setting("/prefix", "must be a path, such as /open-banking/v4.0/pisp")
	case base.Payee != binding.Payee{Fixed: base.Payee.Fixed}:
		return setting("/payee", "beside a preset, write only {fixed: HOST}: who is paid when a call names no account")
	case base.Owner == binding.Owner{}:
		return setting("/owner", "say who checks that the paying account is the signer's: upstream, {check: enrolment} or {check: claim}")
	}
	return nil
}

func mayLackPayee(route gateway.Route) bool {
	return route.Payee.Account != "" && !slices.ContainsFunc(route.Require, func(rule binding.Rule) bool {
		return rule.At == route.Payee.Account && rule.Is == binding.Present
	})
}

func merge(preset, base gateway.Route) gateway.Route {
	route := base
	route.Match, route.Body, route.Namespace, route.Query = preset.Match, preset.Body, preset.Namespace, preset.Query
	route.Action, route.Idempotency = cmp.Or(base.Action, preset.Action), cmp.Or(base.Idempotency, preset.Idempotency)
	route.Amount, route.Payee, route.MerchantAPI = preset.Amount, preset.Payee, base.MerchantAPI || preset.MerchantAPI
	route.Payee.Fixed = base.Payee.Fixed
	if base.Owner.Check != "" {
		route.Owner.Account = cmp.Or(base.Owner.Account, preset.Owner.Account)
	}
	route.Headers, route.Fields = slices.Concat(base.Headers, preset.Headers), slices.Concat(base.Fields, preset.Fields)
	route.Require, route.Outcome = slices.Concat(base.Require, preset.Require), slices.Concat(base.Outcome, preset.Outcome)
	return route
}

func setting(pointer, problem string) error {
	return &binding.SettingError{Pointer: pointer, Problem: problem}
}
