package yamlfile

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

var options = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.JoinUnmarshalers(
	// YAML needs no quotes around an account number.
	json.UnmarshalFromFunc(func(in *jsontext.Decoder, text *string) error {
		if kind := in.PeekKind(); kind != '0' && kind != 't' && kind != 'f' {
			return errors.ErrUnsupported
		}
		raw, err := in.ReadValue()
		*text = string(raw)
		return err
	}),
	json.UnmarshalFromFunc(needsItems[[]string]),
	json.UnmarshalFromFunc(needsItems[map[string][]string]),
	json.UnmarshalFunc(func(raw []byte, duration *time.Duration) (err error) {
		if *duration, err = time.ParseDuration(strings.ReplaceAll(strings.Trim(string(raw), `"`), " ", "")); err != nil || *duration <= 0 {
			return errors.New("must be a positive time with its unit, such as 30s or 2m")
		}
		return nil
	}),
)))

// needsItems refuses a key with no value. Most lists of text narrow what is allowed,
// and allow all if left out; putting a # before the last item must not do that.
func needsItems[T any](in *jsontext.Decoder, _ *T) error {
	if in.PeekKind() == 'n' {
		return errors.New("has no item; list one, or remove the key")
	}
	return errors.ErrUnsupported
}

func decode[T any](f *File, text []byte, value *T) error {
	err := json.Unmarshal(text, value, options)
	fault, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	pointer := string(fault.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return f.Errorf(pointer, "unknown key; %s", suggest(fault.JSONPointer.LastToken(), keysOf(fault.GoType)))
	case fault.Err != nil && fault.JSONValue == nil:
		return f.Errorf(pointer, "%v", fault.Err)
	}
	return f.Errorf(pointer, "must be %s", describe(fault.GoType))
}

func suggest(unknown string, keys []string) string {
	best, distance := "", min(len(unknown)/2, 2)+1
	for _, key := range keys {
		if d := levenshtein.ComputeDistance(strings.ToLower(unknown[:min(len(unknown), 64)]), key); d < distance {
			best, distance = key, d
		}
	}
	switch {
	case best != "":
		return `did you mean "` + best + `"?`
	case len(keys) == 0:
		return "nothing can be set here"
	}
	return "the keys here are " + strings.Join(keys, ", ")
}

func keysOf(t reflect.Type) (keys []string) {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

func describe(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text; put quotes around a value that has braces, brackets or a colon"
	case reflect.Slice:
		return "a list, such as [a, b]"
	case reflect.Map:
		return "a mapping of names to values"
	case reflect.Struct:
		return "a mapping with the keys " + strings.Join(keysOf(t), ", ")
	}
	return "a whole number"
}
