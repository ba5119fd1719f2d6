package pkcs11

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/procura/procura/internal/textfile"
)

const (
	scheme      = "pkcs11:"
	pinVariable = "PROCURA_PKCS11_PIN"
)

var (
	pathAttributes  = []string{"token", "serial", "slot-id", "manufacturer", "model", "object", "id", "type"}
	queryAttributes = []string{"module-path", "pin-source", "pin-value"}
)

// A uri is the decoded attributes of an RFC 7512 URI.
type uri map[string]string

// IsURI reports whether ref is meant as a PKCS#11 URI, even a mistyped one, and
// so must not be shown or used as a file name.
func IsURI(ref string) bool {
	ref = strings.ToLower(ref)
	return strings.Contains(ref, scheme) || strings.Contains(ref, "pin-value") || strings.Contains(ref, "module-path=")
}

// Redact returns the part of a URI that names the key, which holds no PIN.
func Redact(ref string) string {
	u, err := parseURI(ref)
	if err != nil {
		return scheme + "(malformed)"
	}
	return scheme + u.join(pathAttributes, ";")
}

// Resolve returns a URI with its relative module-path and pin-source taken to
// start at dir. A malformed one is left for Open to explain.
func Resolve(dir, ref string) string {
	u, err := parseURI(ref)
	if err != nil {
		return ref
	}
	if !filepath.IsAbs(u["module-path"]) {
		u["module-path"] = filepath.Join(dir, u["module-path"])
	}
	if u["pin-source"] != "" && !filepath.IsAbs(u.pinFile()) {
		u["pin-source"] = "file:" + filepath.Join(dir, u.pinFile())
	}
	return scheme + u.join(pathAttributes, ";") + "?" + u.join(queryAttributes, "&")
}

func (u uri) join(names []string, separator string) string {
	var attributes []string
	for _, name := range names {
		if value, ok := u[name]; ok {
			attributes = append(attributes, name+"="+strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
		}
	}
	return strings.Join(attributes, separator)
}

// parseURI quotes nothing of ref in its errors: with one separator mistyped, a
// PIN could be anywhere in it.
func parseURI(ref string) (uri, error) {
	ref = strings.TrimSpace(ref)
	if len(ref) < len(scheme) || !strings.EqualFold(ref[:len(scheme)], scheme) {
		return nil, errors.New(`it must start with "pkcs11:"`)
	}
	path, query, _ := strings.Cut(ref[len(scheme):], "?")
	u := uri{}
	for i, attribute := range slices.Concat(strings.Split(path, ";"), strings.Split(query, "&")) {
		if attribute = strings.TrimSpace(attribute); attribute == "" {
			continue
		}
		if err := u.set(attribute); err != nil {
			return nil, fmt.Errorf("attribute %d: %w", i+1, err)
		}
	}
	return u, u.check()
}

func (u uri) set(attribute string) error {
	name, raw, _ := strings.Cut(attribute, "=")
	name = strings.ToLower(name)
	known := slices.Concat(pathAttributes, queryAttributes)
	if !slices.Contains(known, name) {
		return fmt.Errorf("its name is not one of %s", strings.Join(known, ", "))
	}
	value, err := url.PathUnescape(raw)
	switch {
	case err != nil:
		return fmt.Errorf(`%s has a "%%" that starts no escape; write it as %%25`, name)
	case value == "":
		return fmt.Errorf("%s has no value", name)
	case u[name] != "":
		return fmt.Errorf("%s is repeated", name)
	case name != "pin-value" && (strings.Contains(raw, "=") || strings.Contains(strings.ToLower(value), "pin-value")):
		return fmt.Errorf(`%s runs into another attribute; separate them with ";" before the "?" and "&" after it, and write "=" as %%3D`, name)
	}
	u[name] = value
	return nil
}

func (u uri) check() error {
	if slot, ok := u["slot-id"]; ok {
		n, err := strconv.ParseUint(slot, 10, 63)
		if err != nil {
			return errors.New("slot-id must be a decimal number")
		}
		u["slot-id"] = strconv.FormatUint(n, 10)
	}
	switch {
	case u["module-path"] == "":
		return errors.New(`it names no module; add "?module-path=" and the path of the HSM's library`)
	case u["token"] == "" && u["serial"] == "" && u["slot-id"] == "":
		return errors.New("it names no token; add token, serial or slot-id")
	case u["object"] == "" && u["id"] == "":
		return errors.New("it names no key; add object or id")
	case !slices.Contains([]string{"", "private", "public"}, u["type"]):
		return errors.New("type must be private or public")
	case u["pin-source"] != "" && u["pin-value"] != "":
		return errors.New("it has both pin-source and pin-value; keep one")
	}
	return nil
}

func (u uri) pinFile() string {
	path := u["pin-source"]
	for _, prefix := range []string{"file://", "file:"} {
		path = strings.TrimPrefix(path, prefix)
	}
	return path
}

// pin is read anew for each login, so that a changed PIN needs no restart.
func (u uri) pin() (string, error) {
	switch {
	case u["pin-value"] != "":
		return u["pin-value"], nil
	case u["pin-source"] != "":
		// The path is not shown: it may be a PIN in the wrong attribute.
		text, err := textfile.Read(u.pinFile(), 4<<10)
		if err != nil {
			return "", fmt.Errorf("reading the file that pin-source names: %w", err)
		}
		return strings.TrimSpace(string(text)), nil
	}
	if pin := strings.TrimSpace(os.Getenv(pinVariable)); pin != "" {
		return pin, nil
	}
	return "", errors.New(`there is no PIN; add "&pin-source=file:PATH", or set ` + pinVariable)
}
