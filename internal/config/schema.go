package config

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/procura/procura/gateway"
	"github.com/procura/procura/gateway/preset"
	"github.com/procura/procura/mandate/binding"
	"github.com/procura/procura/verifier/ledger"
	"github.com/procura/procura/verifier/trust"
)

// GatewaySchema describes a gateway's file for editors: its keys, their types and
// their words. What settings mean together is left to loading the file.
func GatewaySchema() *jsonschema.Schema {
	return fileSchema[Gateway]("procura gateway", "audience", "trust")
}

// PlatformSchema does the same for a platform's file.
func PlatformSchema() *jsonschema.Schema {
	return fileSchema[Platform]("procura platform", "public_url", "signer", "status", "token_file", "trust")
}

func fileSchema[T any](command string, required ...string) *jsonschema.Schema {
	defs := definitions{}
	s := defs.members(reflect.TypeFor[T]())
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "The configuration of "+command
	s.Type, s.Types, s.Required, s.Defs = "object", nil, required, defs
	return s
}

// definitions are the schemas that others refer to by name.
type definitions map[string]*jsonschema.Schema

// words are the only values of a setting of a type.
var words = map[reflect.Type][]any{
	reflect.TypeFor[binding.Format]():   {binding.JSON, binding.Form, binding.XML},
	reflect.TypeFor[binding.Unit]():     {binding.Decimal, binding.Minor},
	reflect.TypeFor[binding.Check]():    {binding.Enrolment, binding.Claim},
	reflect.TypeFor[binding.Presence](): {binding.Present, binding.Absent},
	reflect.TypeFor[ledger.Outcome]():   {ledger.Executed, ledger.NotExecuted, ledger.OutcomeUnknown},
	reflect.TypeFor[trust.Revocation](): {trust.RevocationHardFail, trust.RevocationSoftFail, trust.RevocationOff},
}

func (d definitions) of(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		return d.of(t.Elem())
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.UnmarshalerFrom]()) {
		return d.ofOwnSyntax(t)
	}
	switch kind := t.Kind(); {
	case words[t] != nil:
		return d.orVariable(oneOf(words[t]...))
	case t == reflect.TypeFor[time.Duration]():
		return d.define("duration", d.orVariable(&jsonschema.Schema{Type: "string", Pattern: `^( *[0-9.]+ *(ns|us|µs|ms|s|m|h))+$`}))
	case kind == reflect.String:
		// YAML needs no quotes around an account number.
		return d.define("text", orEmpty("string", "number", "boolean"))
	case kind == reflect.Bool:
		return orEmpty("boolean")
	case kind == reflect.Int, kind == reflect.Int64:
		return d.define("integer", d.orVariable(orEmpty("integer")))
	case t == reflect.TypeFor[[]string]():
		return &jsonschema.Schema{Type: "array", Items: d.of(t.Elem())}
	case t == reflect.TypeFor[map[string][]string]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: d.of(t.Elem())}
	case kind == reflect.Slice:
		s := orEmpty("array")
		s.Items = d.of(t.Elem())
		return s
	case kind == reflect.Map:
		s := orEmpty("object")
		s.AdditionalProperties = d.of(t.Elem())
		return s
	case kind == reflect.Struct && t.Name() == "":
		return d.members(t)
	case kind == reflect.Struct:
		return d.define(t.String(), d.members(t))
	}
	panic(fmt.Sprintf("config: no schema for %s", t))
}

// ofOwnSyntax describes the types that read themselves.
func (d definitions) ofOwnSyntax(t reflect.Type) *jsonschema.Schema {
	text := d.of(reflect.TypeFor[string]())
	switch t {
	case reflect.TypeFor[binding.Amount](), reflect.TypeFor[binding.Payee]():
		return d.define(t.String(), anyOf(oneOf("none"), d.members(t)))
	case reflect.TypeFor[binding.Owner]():
		return d.define(t.String(), anyOf(oneOf("none", "upstream"), d.members(t)))
	case reflect.TypeFor[Secret](), reflect.TypeFor[Payees]():
		return d.define(t.String(), anyOf(text, d.members(t)))
	case reflect.TypeFor[accounts]():
		return anyOf(text, d.of(reflect.TypeFor[[]string]()))
	case reflect.TypeFor[gateway.Statuses]():
		status := d.define("status", anyOf(d.of(reflect.TypeFor[int]()), &jsonschema.Schema{Type: "string", Pattern: `^[1-5][xX][xX]$`}))
		return anyOf(status, &jsonschema.Schema{Type: "array", Items: status.CloneSchemas()})
	}
	if settings, isExtension := t.FieldByName("Settings"); isExtension {
		return d.of(settings.Type)
	}
	panic(fmt.Sprintf("config: no schema for %s", t))
}

func (d definitions) members(t reflect.Type) *jsonschema.Schema {
	s := orEmpty("object")
	s.Properties, s.AdditionalProperties = map[string]*jsonschema.Schema{}, &jsonschema.Schema{Not: &jsonschema.Schema{}}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(s.Properties, d.members(field.Type).Properties)
		case option == "embed":
			s.AdditionalProperties = d.of(field.Type.Elem())
		case name != "" && name != "-":
			s.Properties[name] = d.of(field.Type)
		}
	}
	switch t {
	case reflect.TypeFor[RouteEntry]():
		s.Properties["preset"] = d.orVariable(oneOf(preset.Names()...))
	case reflect.TypeFor[gateway.IdempotencyKey]():
		s.Properties["format"] = d.orVariable(oneOf("id", "uuid"))
	case reflect.TypeFor[Log]():
		s.Properties["format"] = d.orVariable(oneOf("text", "json"))
		s.Properties["level"] = d.orVariable(oneOf("debug", "info", "warn", "error"))
	}
	return s
}

func (d definitions) define(name string, s *jsonschema.Schema) *jsonschema.Schema {
	d[name] = s
	return &jsonschema.Schema{Ref: "#/$defs/" + name}
}

func (d definitions) orVariable(s *jsonschema.Schema) *jsonschema.Schema {
	return anyOf(s, d.define("variable", &jsonschema.Schema{Type: "string", Pattern: `\$\{[A-Za-z_][A-Za-z0-9_]*\}`}))
}

// orEmpty also allows a key with no value, which counts as left out.
func orEmpty(types ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Types: append(types, "null")}
}

func anyOf(choices ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: choices}
}

func oneOf[T any](values ...T) *jsonschema.Schema {
	s := new(jsonschema.Schema)
	for _, value := range values {
		s.Enum = append(s.Enum, fmt.Sprint(value))
	}
	return s
}
