package config

import (
	_ "embed"
	"strconv"
	"strings"
	"text/template"
)

//go:embed starter.yaml
var starterText string

var starter = template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(starterText))

// The files that a starter configuration names.
const (
	StarterPIDKey     = "test-pid.pem"
	StarterAdminToken = "admin.token"
)

// A Starter is what "procura init" needs to know to write a first file.
type Starter struct {
	Audience, Upstream string
	// Guarded, if set, is YAML that replaces the example upstreams and routes.
	Guarded string
}

// TestIssuer serves the template.
func (Starter) TestIssuer() string { return TestIssuer }

// YAML returns the file's text.
func (s Starter) YAML() (string, error) {
	var text strings.Builder
	err := starter.Execute(&text, s)
	return text.String(), err
}
