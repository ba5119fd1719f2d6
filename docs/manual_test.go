//go:build unix

// Package docs_test holds the manual to the product: it runs the guides, and checks
// every command, link, configuration and API description.
package docs_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/procura/procura/internal/must"
	"github.com/procura/procura/internal/process"
)

func inRepository(path string) string { return filepath.Join(process.Root(), path) }

func read(path string) string { return string(must.Get(os.ReadFile(inRepository(path)))) }

// find returns the repository's files that match any of the patterns.
func find(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		for _, path := range must.Get(filepath.Glob(inRepository(pattern))) {
			paths = append(paths, must.Get(filepath.Rel(process.Root(), path)))
		}
	}
	return paths
}

// procura returns what a command of the built binary prints. It must succeed.
func procura(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must.Get(process.Procura()), args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("procura %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func freePort() string {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// A page is a Markdown file.
type page struct {
	// prose has the page's lines, with those of code blocks left empty.
	prose  []string
	blocks []block
}

// A block is fenced code.
type block struct {
	where, language, text string
	// comment is the text of an HTML comment on the line before.
	comment string
}

var pages = sync.OnceValue(func() map[string]page {
	pages := map[string]page{}
	for _, path := range find("*.md", "docs/*.md", "examples/*.md", "examples/*/*.md") {
		pages[path] = readPage(path)
	}
	return pages
})

var comment = regexp.MustCompile(`^\s*<!-- (.*) -->$`)

func readPage(path string) (p page) {
	var open *block
	var indent string
	for i, line := range strings.Split(read(path), "\n") {
		before, language, isFence := strings.Cut(line, "```")
		isFence = isFence && strings.TrimSpace(before) == ""
		switch {
		case open == nil && !isFence:
			p.prose = append(p.prose, line)
			continue
		case open == nil:
			open, indent = &block{where: fmt.Sprintf("%s:%d", path, i+1), language: language}, before
			if match := comment.FindStringSubmatch(p.prose[i-1]); match != nil {
				open.comment = match[1]
			}
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		default:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		}
		p.prose = append(p.prose, "")
	}
	return p
}

var (
	codeSpan = regexp.MustCompile("`[^`]+`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`^#+ (.*)`)
)

// hasAnchor names headings as GitHub does.
func (p page) hasAnchor(anchor string) bool {
	for _, line := range p.prose {
		match := heading.FindStringSubmatch(line)
		if match != nil && anchor == strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, match[1]) {
			return true
		}
	}
	return false
}

func TestLinks(t *testing.T) {
	for path, p := range pages() {
		for i, line := range p.prose {
			for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				if strings.Contains(match[1], ":") {
					continue
				}
				target, anchor, _ := strings.Cut(match[1], "#")
				if target == "" {
					target = filepath.Base(path)
				}
				target = filepath.Join(filepath.Dir(path), target)
				if _, err := os.Stat(inRepository(target)); err != nil || !filepath.IsLocal(target) {
					t.Errorf("%s:%d: there is no %s", path, i+1, target)
				} else if anchor != "" && !pages()[target].hasAnchor(anchor) {
					t.Errorf("%s:%d: %s has no heading #%s", path, i+1, target, anchor)
				}
			}
		}
	}
}
