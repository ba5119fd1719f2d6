package binding

import (
	"net/http"
	"strings"

	"github.com/procura/procura/mandate"
)

// A Format is the syntax of a body. The zero Format is JSON.
type Format string

// The formats.
const (
	JSON Format = "json"
	Form Format = "form"
	XML  Format = "xml"
)

// MediaType returns the usual Content-Type of the format.
func (f Format) MediaType() string {
	switch f {
	case Form:
		return "application/x-www-form-urlencoded"
	case XML:
		return "application/xml"
	}
	return "application/json"
}

// FormatOf returns the format that a Content-Type announces, if it is one of
// the three.
func FormatOf(contentType string) (Format, bool) {
	switch bare := bareType(contentType); {
	case bare == "application/json", hasSuffixType(bare, "+json"):
		return JSON, true
	case bare == Form.MediaType():
		return Form, true
	case bare == "application/xml", bare == "text/xml", hasSuffixType(bare, "+xml"):
		return XML, true
	}
	return "", false
}

func bareType(contentType string) string {
	bare, _, _ := strings.Cut(contentType, ";")
	return lowerASCII(strings.Trim(bare, " \t"))
}

func hasSuffixType(bare, suffix string) bool {
	name, isApplication := strings.CutPrefix(bare, "application/")
	name, hasSuffix := strings.CutSuffix(name, suffix)
	return isApplication && hasSuffix && name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789!#$&^_.+-") == ""
}

// mediaTypeOf refuses headers that would have the service decode the body in
// another way than we do.
func mediaTypeOf(header http.Header, want Format) (string, error) {
	types := header["Content-Type"]
	if len(types) != 1 {
		return "", mandate.UnsupportedMediaType.Refuse("send one Content-Type header: %s", want.MediaType())
	}
	if format, _ := FormatOf(types[0]); format != want {
		return "", mandate.UnsupportedMediaType.Refuse("Content-Type must be %s, not %.64q", want.MediaType(), types[0])
	}
	if _, parameters, ok := strings.Cut(types[0], ";"); ok {
		if p := lowerASCII(strings.Trim(parameters, " \t")); p != "charset=utf-8" && p != `charset="utf-8"` {
			return "", mandate.UnsupportedMediaType.Refuse("Content-Type may have no parameter but charset=utf-8")
		}
	}
	for _, encoding := range header["Content-Encoding"] {
		if !strings.EqualFold(encoding, "identity") {
			return "", mandate.UnsupportedMediaType.Refuse("send the body without a Content-Encoding")
		}
	}
	return bareType(types[0]), nil
}
