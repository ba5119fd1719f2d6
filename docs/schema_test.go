//go:build unix

package docs_test

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/internal/config"
	"github.com/procura/procura/internal/must"
)

func TestSchemasAreCurrent(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"gateway", "platform"} {
		if path := "docs/" + service + ".schema.json"; procura(t, "", "schema", service) != read(path) {
			t.Errorf("%s is out of date; run: go run ./cmd/procura schema %s > %[1]s", path, service)
		}
	}
}

// schemaOf returns a check of a service's whole file, or of some of its settings.
func schemaOf(service string, whole bool) func(text string) error {
	var schema jsonschema.Schema
	must.Get(0, json.Unmarshal([]byte(read("docs/"+service+".schema.json")), &schema))
	if !whole {
		schema.Required = nil
	}
	resolved := must.Get(schema.Resolve(nil))
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			return err
		}
		return resolved.Validate(value)
	}
}

var hereDocument = regexp.MustCompile(`(?s)cat >>? (\S+\.yaml) <<'?END'?\n(.*?\n)END\n`)

func TestConfigurationsFitTheSchemas(t *testing.T) {
	t.Parallel()
	gateway, ofGateway, ofPlatform := schemaOf("gateway", true), schemaOf("gateway", false), schemaOf("platform", false)
	files := map[string]string{}
	for _, path := range find("examples/*/procura.yaml", "examples/*/*/procura.yaml", "examples/*/*/*/procura.yaml") {
		files[path] = read(path)
	}
	for _, name := range append(preset.Names(), "") {
		dir := t.TempDir()
		procura(t, dir, "init", "--preset", name)
		files["init --preset "+name] = string(must.Get(os.ReadFile(filepath.Join(dir, "procura.yaml"))))
	}
	for name, text := range files {
		if err := gateway(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	checked := len(files)
	for _, p := range pages() {
		for _, b := range p.blocks {
			var texts []string
			for _, match := range hereDocument.FindAllStringSubmatch(b.text, -1) {
				texts = append(texts, match[2])
			}
			// One that is indented, or a list, shows settings out of their place.
			if b.language == "yaml" && !strings.ContainsAny(b.text[:1], " -") {
				texts = strings.Split(b.text, "# or\n")
			}
			for _, text := range texts {
				if checked++; ofPlatform(text) != nil && ofGateway(text) != nil {
					t.Errorf("%s fits neither schema; the gateway's says: %v", b.where, ofGateway(text))
				}
			}
		}
	}
	if checked < 15 {
		t.Errorf("only %d configurations were found", checked)
	}
}

func TestTheSchemaAgreesWithTheGateway(t *testing.T) {
	fits, path := schemaOf("gateway", true), filepath.Join(t.TempDir(), "procura.yaml")
	t.Setenv("RATE", "5")
	for setting, valid := range map[string]bool{
		"rate: 5":                                     true,
		"rate: ${RATE}":                               true,
		"routes:":                                     true,
		"payees: payees.csv":                          true,
		"payees: {a.example: 123}":                    true,
		"payees: {a.example: [x, 1]}":                 true,
		"upstreams: {a: {timeout: 1m 30s}}":           true,
		"extensions: {constraints: }":                 true,
		"routes: [{owner: upstream}]":                 true,
		"routes: [{outcome: [{status: 2xx}]}]":        true,
		"routes: [{outcome: [{status: [200, 4xx]}]}]": true,

		"rat: 5":                                                  false,
		"routes: [{fields: }]":                                    false,
		"rate: fast":                                              false,
		"admin: {tokenfile: a}":                                   false,
		"log: {level: verbose}":                                   false,
		"upstreams: {a: {timeout: 30}}":                           false,
		"extensions: {constraint: {}}":                            false,
		"extensions: {constraints: true}":                         false,
		"routes: [{amount: {valu: /a}}]":                          false,
		"routes: [{amount: upstream}]":                            false,
		"routes: [{preset: strip}]":                               false,
		"routes: [{outcome: [{status: ok}]}]":                     false,
		"mcp: [{tools: {pay: {publik: true}}}]":                   false,
		"upstreams: {a: {credentials: {headers: {A: {fil: a}}}}}": false,
	} {
		text := "audience: https://bank.example\ntrust: {pid: [{issuer: https://pid.example, key: pid.jwk}]}\n" + setting
		must.Get(0, os.WriteFile(path, []byte(text), 0o600))
		_, loading := config.LoadGateway(path)
		if fitting := fits(text); (fitting == nil) != valid || (loading == nil) != valid {
			t.Errorf("%s: want valid %t; the schema says %v, and the gateway %v", setting, valid, fitting, loading)
		}
	}
	if fits("rate: 5") == nil || schemaOf("platform", false)("public_uri: https://platform.example") == nil {
		t.Error("a missing or misspelt setting fits")
	}
}
