//go:build unix

package docs_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A command is what "procura help" says of one.
type command struct {
	help     string
	flags    []string
	children map[string]*command
	// takesArguments is set if words may follow that are not commands.
	takesArguments bool
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  (\S+)`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
)

func section(help, title string) string {
	_, text, _ := strings.Cut(help, "\n"+title+":\n")
	text, _, _ = strings.Cut(text, "\n\n")
	return text
}

func readCommand(t *testing.T, path ...string) *command {
	c := &command{help: procura(t, "", append(slices.Clone(path), "--help")...), children: map[string]*command{}}
	for _, match := range listedFlag.FindAllStringSubmatch(section(c.help, "Flags"), -1) {
		c.flags = append(c.flags, match[1], match[2])
	}
	for _, match := range listedCommand.FindAllStringSubmatch(section(c.help, "Available Commands"), -1) {
		c.children[match[1]] = readCommand(t, append(slices.Clone(path), match[1])...)
	}
	c.takesArguments = len(c.children) == 0
	return c
}

var (
	// invocation starts where a shell would start a command.
	invocation = regexp.MustCompile("(?m)(?:^ *(?:\\$ )?|[`(]|(?:[;&|]|do| --) )procura (.*)")
	word       = regexp.MustCompile("(?:\"[^\"]*\"|'[^']*'|[^\\s;)`])+|[;)`]")
)

// check returns what is wrong with the words that follow "procura".
func (c *command) check(line string) error {
	name := "procura"
	for _, w := range word.FindAllString(line, -1) {
		if slices.Contains([]string{";", ")", "`", "|", "||", "&", "&&", ">", "#", "--", "..."}, w) {
			break
		}
		// A synopsis has [--flag] and one|other.
		w, _, _ = strings.Cut(strings.Trim(w, "[]"), "=")
		switch choices := strings.Split(strings.ReplaceAll(w, `\|`, "|"), "|"); {
		case strings.HasPrefix(w, "-"):
			if !slices.Contains(c.flags, w) {
				return fmt.Errorf("%s has no flag %s", name, w)
			}
		case !c.takesArguments:
			for _, choice := range choices {
				if c.children[choice] == nil {
					return fmt.Errorf("%s has no command %s", name, choice)
				}
			}
			c, name = c.children[choices[0]], name+" "+choices[0]
			continue
		}
		// What follows a flag may be its value.
		c = &command{flags: c.flags, takesArguments: true}
	}
	return nil
}

func TestCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	root := readCommand(t)
	for _, wrong := range []string{"gatewy", "ledger lst", "ledger list --stat unknown", "call URL -Z", "keys new|old", "audit verify 'a b' --keys k"} {
		if root.check(wrong) == nil {
			t.Errorf("procura %s passes the check", wrong)
		}
	}

	checked := 0
	check := func(where, text string) {
		for text = strings.ReplaceAll(text, "\\\n", " "); ; checked++ {
			match := invocation.FindStringSubmatchIndex(text)
			if match == nil {
				return
			}
			if err := root.check(text[match[2]:match[3]]); err != nil {
				t.Errorf("%s: %v", where, err)
			}
			text = text[match[2]:]
		}
	}
	for path, p := range pages() {
		for _, span := range codeSpan.FindAllString(strings.Join(p.prose, " "), -1) {
			check(path, span)
		}
		for _, b := range p.blocks {
			if b.language == "sh" || b.language == "console" {
				check(b.where, b.text)
			}
		}
	}
	var checkExamples func(name string, c *command)
	checkExamples = func(name string, c *command) {
		_, examples, _ := strings.Cut(c.help, "\nExamples:\n")
		check("the help of "+name, examples)
		for childName, child := range c.children {
			checkExamples(name+" "+childName, child)
		}
	}
	checkExamples("procura", root)
	if checked < 100 {
		t.Errorf("only %d commands were found", checked)
	}
}
