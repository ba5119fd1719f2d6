package mcpdraft

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const advice = `
mcp:
  - path: /mcp
    upstream: tools
    # public_methods: ["prompts/*", "resources/*"]
    # Only these tools are offered. Delete those that agents must not use, and for
    # each of the others state all three of:
    #   amount: {value: /cents, unit: minor, currency: EUR}   or none
    #   payee: {host: /payee}                                 or none
    #   owner: {account: /from, check: enrolment}             or none
    # To open a tool to anyone, replace its settings with "public: true".
    tools:
`

// maxNameBytes keeps a name, escaped, within what YAML takes as a key.
const maxNameBytes = 200

func write(source Source, tools []*sdk.Tool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "upstreams:\n  tools:\n%s%s", source.settings(), advice)
	names, actions := map[string]bool{}, map[string]bool{}
	for _, tool := range tools {
		if tool.Name == "*" || len(tool.Name) > maxNameBytes || names[tool.Name] {
			fmt.Fprintf(&text, "      # Left out, since its name cannot be listed: %s\n\n", comment(tool.Name))
			continue
		}
		names[tool.Name] = true
		for _, note := range []string{comment(tool.Description), comment(arguments(tool.InputSchema))} {
			if note != "" {
				fmt.Fprintf(&text, "      # %s\n", note)
			}
		}
		fmt.Fprintf(&text, "      %s:\n        action: %s\n        # amount:\n        # payee:\n        # owner:\n\n", strconv.Quote(tool.Name), action(tool.Name, actions))
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func (s Source) settings() string {
	if len(s.Command) == 0 {
		return "    url: " + strconv.Quote(s.URL) + "\n"
	}
	var words []string
	for _, word := range s.Command {
		words = append(words, strconv.Quote(word))
	}
	text := "    command: [" + strings.Join(words, ", ") + "]\n"
	if s.Dir != "" {
		text += "    dir: " + strconv.Quote(s.Dir) + "\n"
	}
	return text + "    # It inherits only PATH, HOME, LANG, TMPDIR and TZ.\n    # env: {API_KEY: \"${API_KEY}\"}\n"
}

// comment makes one short line of a server's text, in which nothing can end the
// comment or move a terminal's cursor.
func comment(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.200s", strings.Join(words, " "))
}

func arguments(schema any) string {
	object, _ := schema.(map[string]any)
	properties, _ := object["properties"].(map[string]any)
	if len(properties) == 0 {
		return ""
	}
	return "Arguments: " + strings.Join(slices.Sorted(maps.Keys(properties)), ", ")
}

var notInAction = regexp.MustCompile(`[^a-z0-9]+`)

// action gives each tool its own, since a tool's name is not signed.
func action(name string, taken map[string]bool) string {
	word := strings.Trim(fmt.Sprintf("%.40s", notInAction.ReplaceAllString(strings.ToLower(name), "_")), "_")
	if word == "" || word[0] <= '9' {
		word = "tool" + word
	}
	action := "tools." + word
	for n := 2; taken[action]; n++ {
		action = "tools." + word + "_" + strconv.Itoa(n)
	}
	taken[action] = true
	return action
}
