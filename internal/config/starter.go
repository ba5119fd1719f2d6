package config

import (
	_ "embed"
	"strconv"
	"strings"
	"text/template"

	"github.com/procura/procura/gateway/preset"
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

// UsePreset makes a preset's routes, written out, the guarded ones.
func (s *Starter) UsePreset(name string) error {
	text, err := preset.Text(name)
	s.Guarded = strings.Replace(text, "url: http://127.0.0.1:9000", "url: "+strconv.Quote(s.Upstream), 1)
	return err
}

// TestIssuer serves the template.
func (Starter) TestIssuer() string { return TestIssuer }

// YAML returns the file's text.
func (s Starter) YAML() (string, error) {
	var text strings.Builder
	err := starter.Execute(&text, s)
	return text.String(), err
}
