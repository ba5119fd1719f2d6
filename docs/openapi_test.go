//go:build unix

package docs_test

import (
	"encoding/json/jsontext"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/procura/procura/agent"
	"github.com/procura/procura/gateway/admin"
	"github.com/procura/procura/wallet/api"
)

func loadOpenAPI(t *testing.T, name string) *openapi3.T {
	spec, err := openapi3.NewLoader().LoadFromData([]byte(read("docs/" + name + ".openapi.yaml")))
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func wantSame(t *testing.T, what string, described, coded []string) {
	t.Helper()
	slices.Sort(described)
	slices.Sort(coded)
	if described, coded = slices.Compact(described), slices.Compact(coded); !slices.Equal(described, coded) {
		t.Errorf("%s: OpenAPI has\n%q\nand the code\n%q", what, described, coded)
	}
}

// A ServeMux does not list its patterns, so they are read in the source.
var (
	routeInSource = regexp.MustCompile(`"(GET|POST|PUT|PATCH|DELETE)(?: |", ")(/[^"]*)"`)
	queryInSource = regexp.MustCompile(`[qQ]uery(?:\(\))?\.Get\("(\w+)"\)`)
	// reachedByLinks are the platform's routes for wallets and browsers.
	reachedByLinks = regexp.MustCompile(`^/(wallet|requests|mandates|assets)/`)
)

func TestOpenAPIHasEveryRoute(t *testing.T) {
	for name, dir := range map[string]string{"admin": "gateway/admin", "platform": "wallet/platform"} {
		var described, coded []string
		for path, item := range loadOpenAPI(t, name).Paths.Map() {
			for method, operation := range item.Operations() {
				described = append(described, method+" "+path)
				for _, parameter := range operation.Parameters {
					if parameter.Value.In == "query" {
						described = append(described, "?"+parameter.Value.Name)
					}
				}
			}
		}
		for _, path := range slices.DeleteFunc(find(dir+"/*.go"), func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			for _, match := range routeInSource.FindAllStringSubmatch(read(path), -1) {
				if !reachedByLinks.MatchString(match[2]) {
					coded = append(coded, match[1]+" "+match[2])
				}
			}
			for _, match := range queryInSource.FindAllStringSubmatch(read(path), -1) {
				coded = append(coded, "?"+match[1])
			}
		}
		wantSame(t, name, described, coded)
	}
}

func TestOpenAPIHasEveryMember(t *testing.T) {
	for name, bodies := range map[string][]any{
		"admin":    {admin.Page{}, admin.Reconciliation{}, admin.Balances{}, admin.Revocation{}, admin.Enrolment{}, api.Problem{}},
		"platform": {agent.Request{}, api.Ticket{}, api.Result{}, api.Problem{}},
	} {
		schemas := loadOpenAPI(t, name).Components.Schemas
		for _, body := range bodies {
			goType := reflect.TypeOf(body)
			compare(t, name+" "+goType.Name(), schemas[goType.Name()].Value, goType)
		}
	}
}

var jsonTypes = map[reflect.Kind]string{
	reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array",
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
}

func compare(t *testing.T, where string, schema *openapi3.Schema, goType reflect.Type) {
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[jsontext.Value]():
	case goType == reflect.TypeFor[time.Time]():
		compare(t, where, schema, reflect.TypeFor[string]())
	case kind == reflect.Pointer:
		compare(t, where, schema, goType.Elem())
	case !schema.Type.Is(jsonTypes[kind]):
		t.Errorf("%s is %v in OpenAPI, and %s in the code", where, schema.Type, goType)
	case kind == reflect.Slice:
		compare(t, where+"[]", schema.Items.Value, goType.Elem())
	case kind == reflect.Struct:
		var members []string
		for _, field := range reflect.VisibleFields(goType) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" || name == "-" {
				continue
			}
			if members = append(members, name); schema.Properties[name] != nil {
				compare(t, where+"."+name, schema.Properties[name].Value, field.Type)
			}
		}
		wantSame(t, where, slices.Collect(maps.Keys(schema.Properties)), members)
	}
}
