package sandbox

import (
	"embed"
	"encoding/json/jsontext"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"
	text "text/template"

	"github.com/procura/procura/sandbox/bank"
	"github.com/procura/procura/sandbox/world"
)

//go:embed web
var web embed.FS

// templates are parsed at first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"euros":  world.Euros,
		"person": func() string { return world.Person },
		"payees": func() bank.Directory { return bank.Payees },
		"indent": indent,
		"lower":  func(v world.Verdict) string { return strings.ToLower(string(v)) },
		"share": func(part, total int64) string {
			return strconv.FormatFloat(100*float64(part)/float64(total), 'f', 2, 64) + "%"
		},
	}).ParseFS(web, "web/*.html"))
})

// indent lays JSON out for reading, and leaves other text as it is.
func indent(source string) string {
	value := jsontext.Value(source)
	// Deep nesting would make a short text a thousand times longer.
	if value.Indent(jsontext.WithIndent("  ")) != nil || len(value) > 4*len(source) {
		return source
	}
	return string(value)
}

// render keeps no copy of the page, which can be a megabyte long, for a slow reader.
func (s *Sandbox) render(w http.ResponseWriter, status int, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	s.logPageFault(templates().ExecuteTemplate(w, name, data))
}

// logPageFault passes over the errors of a reader who has left.
func (s *Sandbox) logPageFault(err error) {
	if errors.As(err, new(text.ExecError)) || errors.As(err, new(*template.Error)) {
		s.options.Logger.Error("a page failed", "error", err)
	}
}
