package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/procura/procura/internal/textfile"
	"github.com/procura/procura/mandate/binding"
)

var headerName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// requestFlags describe an HTTP request, much as curl's do.
type requestFlags struct {
	method, data, xml string
	headers, form     []string
}

func (f *requestFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.method, "request", "X", "", "HTTP `method` (default: POST with a body, else GET)")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "add the `header` 'Name: value'; repeatable")
	flags.StringVarP(&f.data, "data", "d", "", "JSON `body`, or @FILE, or @- for standard input")
	flags.StringVar(&f.xml, "xml", "", "XML `body`, or @FILE, or @-")
	flags.StringArrayVarP(&f.form, "form", "F", nil, "add the `field` name=value to a URL-encoded body; repeatable")
	cmd.MarkFlagsMutuallyExclusive("data", "xml", "form")
}

func (f *requestFlags) build(cmd *cobra.Command, address string) (*http.Request, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as https://bank.example/payments", address)
	}
	body, format, err := f.body(cmd)
	if err != nil {
		return nil, err
	}
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	req, err := http.NewRequest(strings.ToUpper(cmp.Or(f.method, method)), address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			// The text may be a credential, so it is not repeated.
			return nil, fmt.Errorf("--header number %d must be 'Name: value', on one line", i+1)
		}
		req.Header.Add(name, strings.TrimSpace(value))
	}
	if len(body) > 0 && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", format.MediaType())
	}
	return req, nil
}

func (f *requestFlags) body(cmd *cobra.Command) ([]byte, binding.Format, error) {
	var pairs []string
	for _, field := range f.form {
		name, value, ok := strings.Cut(field, "=")
		if !ok {
			return nil, "", fmt.Errorf("--form %q must be name=value", field)
		}
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value))
	}
	if pairs != nil {
		return []byte(strings.Join(pairs, "&")), binding.Form, nil
	}
	text, format := f.data, binding.JSON
	if f.xml != "" {
		text, format = f.xml, binding.XML
	}
	path, isFile := strings.CutPrefix(text, "@")
	if !isFile {
		return []byte(text), format, nil
	}
	var body []byte
	var err error
	if path == "-" {
		path = "standard input"
		body, err = textfile.ReadAll(cmd.InOrStdin(), binding.MaxBodyBytes)
	} else {
		body, err = textfile.Read(path, binding.MaxBodyBytes)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	return body, format, nil
}
