package sandbox

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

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
func indent(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}

func (s *Sandbox) render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		s.options.Logger.Error("a page failed", "page", name, "error", err)
		http.Error(w, errInternal.Detail, errInternal.Status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}
